package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"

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
}

func (h *handler) CommitsTo() checkpointstore.Store { return h.store }

func (h *handler) call(ctx context.Context, from processor.Partition, events []*azeventhubs.ReceivedEventData) error {
	joint := tenure.JointOf(ctx)
	t, err := h.begin(ctx, joint, from.Epoch)
	switch {
	case err != nil && ctx.Err() != nil:
		return err
	case err != nil:
		// This says nothing about the events, so it must not lead to a dead letter.
		return joint.Abandon(fmt.Errorf("could not begin a transaction: %w", explain(err)))
	}
	defer func() {
		if ended := t.end(ctx); !ended {
			h.cleared.Delete(joint.Record())
		}
	}()
	span := []*azeventhubs.ReceivedEventData{events[0], events[len(events)-1]} // the handler may reorder its slice
	if err := t.lend(func(tx pgx.Tx) error { return h.apply(ctx, tx, from, events) }); err != nil {
		return err
	}
	return joint.Commit(span, t.commit)
}

// begin first ends whatever transaction the partition has open, since its locks would
// block this one. That is a former owner's, or this tenure's on a broken connection.
func (h *handler) begin(ctx context.Context, joint tenure.Joint, epoch int64) (*transaction, error) {
	name := joint.Record()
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
