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
// A handler that commits or rolls back tx itself, be it in SQL, commits nothing and stops
// the processor with an error. It may use savepoints, through tx.Begin. There is no limit
// on how long a healthy handler takes: a connection that falls silent is noticed, and a
// partition's next owner ends a transaction that is still open.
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

// quickChecks is how long deferred checks may take and still be sent with the commit.
const quickChecks = 500 * time.Millisecond

// handler is a tenure.Committer.
type handler struct {
	processor.BatchHandler
	store *Store
	apply func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*azeventhubs.ReceivedEventData) error
	// histories has a history for each checkpoint's name.
	histories sync.Map
}

// history is what a partition's last transaction means for its next.
type history struct {
	cleared     int64 // the epoch up to which no transaction is left open
	slowChecks  bool  // deferred checks may outlast a commit's deadline
	hasPreamble bool  // the guard should not be sent with BEGIN
	strikes     int64 // the watch's limit
}

func (h *handler) CommitsTo() checkpointstore.Store { return h.store }

func (h *handler) Evict(ctx context.Context, record string, epoch int64) error {
	return h.store.evict(ctx, record, epoch)
}

func (h *handler) call(ctx context.Context, from processor.Partition, events []*azeventhubs.ReceivedEventData) error {
	owner := tenure.From(ctx)
	stored, _ := h.histories.LoadOrStore(owner.Record(), history{strikes: fewestStrikes})
	past := new(stored.(history))
	defer func() { h.histories.Store(owner.Record(), *past) }()
	t, err := h.begin(ctx, owner, past, from.Epoch)
	switch {
	case err != nil && ctx.Err() != nil: // the tenure's work is over
		return err
	case err != nil:
		// This says nothing about the events, so it must not lead to a dead letter.
		return owner.Abandon(fmt.Errorf("could not begin a transaction: %w", explain(err)))
	}
	stopWatch := t.startWatch(ctx, past.strikes)
	defer func() {
		stopWatch()
		past.strikes, past.hasPreamble = t.watch.nextLimit(), t.hasPreamble
		if ended := t.end(ctx); !ended {
			past.cleared = 0
		}
	}()
	// The handler may reorder its slice, and change its events.
	span := []*azeventhubs.ReceivedEventData{new(*events[0]), new(*events[len(events)-1])}
	err = work(ctx, owner, t, func(ctx context.Context) error {
		if err := t.lend(ctx, func(tx pgx.Tx) error { return h.apply(ctx, tx, from, events) }); err != nil {
			return err
		}
		return checkIfSlow(ctx, t, past)
	})
	if err != nil {
		return err
	}
	if err = owner.Commit(span, t.commit); errors.Is(err, context.DeadlineExceeded) {
		past.slowChecks = true
	}
	return err
}

// work makes a call under the HandlerTimeout. A fault of the connection ends the tenure, whether
// the handler returned an error, panicked or returned nil. If it counted as a failed attempt,
// an outage could send sound events to DeadLetter.
func work(ctx context.Context, owner *tenure.Tenure, t *transaction, call func(context.Context) error) (err error) {
	defer func() {
		if fault := t.connectionFault(ctx, err); fault != nil {
			err = owner.Abandon(fault)
		}
	}()
	return tenure.LimitOf(ctx)(call)
}

// checkIfSlow runs the deferred checks in the handler's time. That costs a round trip, so
// it starts with a commit that ran out of time, and ends with checks that pass quickly.
func checkIfSlow(ctx context.Context, t *transaction, past *history) error {
	if !past.slowChecks {
		return nil
	}
	began := time.Now()
	if err := t.exec(ctx, checkDeferred); err != nil {
		return refusedCommit(err)
	}
	past.slowChecks = time.Since(began) >= quickChecks
	return nil
}

// begin first ends whatever transaction the partition has open, since its locks would
// block this one. That is one that a former owner began before the fence, or
// this tenure's on a broken connection.
func (h *handler) begin(ctx context.Context, owner *tenure.Tenure, past *history, epoch int64) (*transaction, error) {
	if err := owner.SaveMark(); err != nil {
		return nil, err
	}
	if past.cleared != epoch {
		err := h.store.evict(ctx, owner.Record(), epoch)
		if errors.Is(err, checkpointstore.ErrAccessDenied) {
			owner.Warn("a former owner's open transaction cannot be ended, and may block the partition: let all instances log in as one role, or grant theirs pg_signal_backend", err)
		} else if err != nil {
			return nil, err
		}
		past.cleared = epoch
	}
	return h.store.begin(ctx, h.store.label(owner.Record(), epoch), !past.hasPreamble)
}
