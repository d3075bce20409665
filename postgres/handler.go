package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/jackc/pgx/v5"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/processor"
)

// Handler returns a batch handler whose writes in tx take effect exactly once for each
// event. Returning nil commits them together with the partition's checkpoint. An error
// rolls them back, and is retried as for a [processor.BatchHandler].
//
// A handler that commits or rolls back tx itself stops the processor with an error. It
// may use savepoints, through tx.Begin. A partition's next owner ends a transaction that
// is still open, so there is no limit on how long a healthy handler takes.
//
// Process refuses the handler unless the processor has this very store, no ResumeSource,
// and a Concurrency of 1.
func (s *Store) Handler(handle func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*azeventhubs.ReceivedEventData) error) processor.Handler {
	if handle == nil {
		return nil
	}
	h := &handler{store: s, apply: handle}
	h.BatchHandler = h.call
	return h
}

// handler is a tenure.Committer.
type handler struct {
	processor.BatchHandler
	store *Store
	apply func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*azeventhubs.ReceivedEventData) error
	// cleared has, by checkpoint name, the epoch up to which no transaction is left open.
	cleared sync.Map
	// slow has the names of the checkpoints whose deferred checks may outlast a commit's deadline.
	slow sync.Map
}

func (h *handler) CommitsTo() checkpointstore.Store { return h.store }

func (h *handler) Evict(ctx context.Context, record string, epoch int64) error {
	return h.store.evict(ctx, record, epoch)
}

func (h *handler) call(ctx context.Context, from processor.Partition, events []*azeventhubs.ReceivedEventData) error {
	joint := tenure.JointOf(ctx)
	name := joint.Record()
	t, err := h.begin(ctx, joint, name, from.Epoch)
	switch {
	case err != nil && ctx.Err() != nil: // the tenure's work is over
		return err
	case err != nil:
		// This says nothing about the events, so it must not lead to a dead letter.
		return joint.Abandon(fmt.Errorf("could not begin a transaction: %w", explain(err)))
	}
	defer func() {
		if ended := t.end(ctx); !ended {
			h.cleared.Delete(name)
		}
	}()
	// The handler may reorder its slice, and change its events.
	span := []*azeventhubs.ReceivedEventData{new(*events[0]), new(*events[len(events)-1])}
	err = tenure.LimitOf(ctx)(func(ctx context.Context) error {
		err := t.lend(func(tx pgx.Tx) error { return h.apply(ctx, tx, from, events) })
		if err == nil {
			err = h.checkIfSlow(ctx, t, name)
		}
		if t.severed(ctx, err) {
			return joint.Abandon(fmt.Errorf("the database connection was lost in the handler: %w", err))
		}
		return err
	})
	if err != nil {
		return err
	}
	if err = joint.Commit(span, t.commit); errors.Is(err, context.DeadlineExceeded) {
		h.slow.Store(name, true)
	}
	return err
}

// checkIfSlow runs the deferred checks in the handler's time. That costs a round trip, so
// it starts with a commit that ran out of time, and ends with checks that pass quickly.
func (h *handler) checkIfSlow(ctx context.Context, t *transaction, name string) error {
	if _, slow := h.slow.Load(name); !slow {
		return nil
	}
	began := time.Now()
	if _, err := t.tx.Exec(ctx, checkDeferred); err != nil {
		return refusedCommit(err)
	}
	if time.Since(began) < quickChecks {
		h.slow.Delete(name)
	}
	return nil
}

// begin first ends whatever transaction the partition has open, since its locks would
// block this one. That is one that a former owner began before the fence, or
// this tenure's on a broken connection.
func (h *handler) begin(ctx context.Context, joint tenure.Joint, name string, epoch int64) (*transaction, error) {
	if err := joint.Settle(); err != nil {
		return nil, err
	}
	if cleared, _ := h.cleared.Load(name); cleared != epoch {
		err := h.store.evict(ctx, name, epoch)
		if errors.Is(err, checkpointstore.ErrAccessDenied) {
			joint.Warn("a former owner's open transaction cannot be ended, and may block the partition: give all instances one role, or grant pg_signal_backend", err)
		} else if err != nil {
			return nil, err
		}
		h.cleared.Store(name, epoch)
	}
	return h.store.begin(ctx, name, epoch)
}
