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
// event. Returning nil commits them together with the partition's checkpoint, and
// returning an error rolls them back. Batches, retries, halving and dead letters work
// as for a [processor.BatchHandler].
//
// [processor.Processor.Process] refuses the handler unless the processor has this very
// store, no ResumeSource, and a Concurrency of 1.
//
// # Using the transaction
//
//   - Do not commit or roll back tx, whether in a defer or as SQL, and do not set
//     application_name, by which Baton finds the transaction. A handler that does commits
//     nothing, and the processor stops with an error. The exception is a script with a
//     ROLLBACK part-way through: the statements after it are outside Baton's transaction,
//     and can take effect.
//   - Do not send CLOSE ALL. It would close the cursor with which Baton makes a handler's
//     COMMIT fail.
//   - Savepoints through tx.Begin are allowed. Use one around a statement whose failure
//     you mean to ignore.
//   - SET TRANSACTION and LOCK are allowed as the first statements, before any call of
//     tx.Conn.
//   - SET LOCAL ROLE is allowed, and is undone before the checkpoint is updated. That role
//     needs USAGE on the schema of baton_records.
//   - Close rows and batch results before you return. Do not keep tx, tx.Conn() or
//     tx.LargeObjects() beyond the call.
//   - If several partitions update the same rows, update them in one order, such as by
//     key. Otherwise they deadlock, and PostgreSQL takes a second to notice each time.
//
// # Time limits
//
// A handler may take as long as it needs, unless HandlerTimeout is set. That starts once
// the transaction has begun. Baton notices a dead connection without a timeout: while a
// statement has no reply, it asks the server every 2 s whether it is still at work.
//
// Deferred constraints and triggers run with the commit, which may take 30 s by default:
// the longer of the drain timeout and three times the probe interval in [processor.Timings].
// If they outlast that, the partition starts again and runs them within the handler's time.
//
// # Failures that are not the events' fault
//
// These do not count towards MaxAttempts, so they never lead to a dead letter, even if
// one event causes them every time:
//
//   - The transaction cannot begin, or its connection is lost, falls silent or has not
//     kept a prepared statement. Whatever the handler returns, the partition starts again
//     from its stored checkpoint.
//   - The commit finds that the checkpoint has moved, or its outcome is unknown. The
//     partition starts again in the same way, unless it has a new owner.
//   - The commit meets a serialization failure or a deadlock. The handler is called
//     again, and after ten of these in a row the partition starts again.
//
// A serialization failure or deadlock that the handler itself returns does count as an
// attempt. So does a connection that pgx closes because a context ended during a slow statement.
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

// history is what a partition's next transaction needs to know about its earlier ones.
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

// begin first ends any transaction that the partition still has open, since its locks would
// block the new one. A former owner may have begun one just before the fence, and this
// tenure may have left one behind on a broken connection.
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
