package tenure

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/records"
)

// In these tests the lease is valid and the ownership is confirmed, as they can be for a
// process that froze just after it had checked them. Only the checkpoint's epoch stops it.

func TestATenureThatStartsLateLeavesItsSuccessorsCheckpointAlone(t *testing.T) {
	withTenure(t, func(r *rig) {
		r.stop(ErrHandedOver)
		<-r.tenure.Done()
		successors := r.stampSuccessor()

		r.config.Epoch++
		r.config.Confirm = func(context.Context) (bool, error) { return true, nil }
		r.open()
		r.wantLostTo(successors)
	})
}

func TestASaveLeavesASuccessorsCheckpointAlone(t *testing.T) {
	withTenure(t, func(r *rig) {
		event := r.receive(0, 1)
		successors := r.stampSuccessor()
		go func() {
			select {
			case r.owned <- true:
			case <-r.tenure.Done():
			}
		}()

		if err := r.tenure.Save(r.Context(), event); !errors.Is(err, ErrOwnershipLost) {
			r.Errorf("the save gave %v; want %v", err, ErrOwnershipLost)
		}
		r.wantLostTo(successors)
	})
}

// stampSuccessor fences the checkpoint as a much later tenure does.
func (r *rig) stampSuccessor() records.Checkpoint {
	r.Helper()
	checkpoint, err := r.source.group.Checkpoint(r.Context(), "0")
	checkpoint.Epoch += 10
	checkpoint, written, putErr := r.source.group.PutCheckpoint(r.Context(), checkpoint)
	if err := errors.Join(err, putErr); err != nil || !written {
		r.Fatalf("the successor's stamp was not written: %v", err)
	}
	return checkpoint
}

func (r *rig) wantLostTo(successors records.Checkpoint) {
	r.Helper()
	time.Sleep(time.Minute)
	stored, err := r.source.group.Checkpoint(r.Context(), "0")
	if err != nil || stored.ETag != successors.ETag {
		r.Fatalf("the checkpoint of epoch %d was written over by epoch %d (%v)", successors.Epoch, stored.Epoch, err)
	}
	if events, err := r.tenure.Receive(r.Context(), 1); len(events) > 0 || !errors.Is(err, ErrOwnershipLost) {
		r.Errorf("got %d events and %v; want none and %v", len(events), err, ErrOwnershipLost)
	}
}
