package tenure

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

// Tenure is one tenure of one partition. It is safe for concurrent use.
type Tenure struct {
	// Each part guards its own state. Locks are taken in this order, and the first
	// two never together.
	linker       *linker
	checkpointer *checkpointer
	buffer       *buffer
	gate         *gate
	env          *env

	began              time.Time
	ready, saved, done chan struct{}
	outcome            Outcome     // written before done is closed
	taken              atomic.Bool // the application has the tenure
	holds              holds
}

// Open starts a tenure. Delivery stops when ctx ends, with its cause as the reason.
func (s *Source) Open(ctx context.Context, config Config) *Tenure {
	e := &env{Source: s, Config: config}
	t := &Tenure{env: e, gate: newGate(ctx, e), began: time.Now(), ready: make(chan struct{}), saved: make(chan struct{}), done: make(chan struct{})}
	t.holds.why = map[int64]error{}
	t.buffer = newBuffer(e, t.gate)
	t.checkpointer = &checkpointer{env: e, gate: t.gate, buffer: t.buffer, writing: semaphore.NewWeighted(1)}
	t.checkpointer.stored.Position = records.Beginning
	t.linker = &linker{env: e, gate: t.gate, buffer: t.buffer, hurry: retry.NewSignal(), saveNow: retry.NewSignal()}
	t.linker.resetTrouble()
	// Tenures that keep being given up are short, so each begins with the reason of the last.
	if why := config.Previous.Reason; errors.Is(why, ErrClosed) && why != ErrClosed { //nolint:errorlint // the bare reason is no failure
		e.report(why)
	} else {
		e.report(nil)
	}
	go t.run()
	return t
}

// Partition returns the partition's id.
func (t *Tenure) Partition() string { return t.env.Partition }

// Epoch returns a number that rises with each tenure of the partition.
func (t *Tenure) Epoch() int64 { return t.env.Epoch }

// Ready is closed when the tenure is worth handing to the application.
func (t *Tenure) Ready() <-chan struct{} { return t.ready }

// Delivering returns a context that ends when delivery stops, with the reason as its cause.
func (t *Tenure) Delivering() context.Context { return t.gate.live }

// Working returns a context that ends when work on delivered events can no longer be saved.
func (t *Tenure) Working() context.Context { return t.gate.work }

// Saved is closed once the tenure has written its last.
func (t *Tenure) Saved() <-chan struct{} { return t.saved }

// Done is closed once its ownership may be released.
func (t *Tenure) Done() <-chan struct{} { return t.done }

// Outcome waits for the tenure to end.
func (t *Tenure) Outcome() Outcome {
	<-t.done
	return t.outcome
}

// Take notes that the application has the tenure.
func (t *Tenure) Take() { t.taken.Store(true) }

// Recheck keeps events back until the store confirms that the partition is still this member's.
func (t *Tenure) Recheck() {
	t.linker.requireCheck()
	t.linker.hurry.Raise()
}

// Lose ends the tenure without a further write.
func (t *Tenure) Lose() { _ = t.gate.lose("its record names another owner") }

// Receive waits for one event, and returns it with those that are ready behind it.
func (t *Tenure) Receive(ctx context.Context, maxEvents int) ([]*broker.Event, error) {
	if maxEvents < 1 {
		return nil, fmt.Errorf("partition %s: the most events to receive must be at least 1, not %d", t.env.Partition, maxEvents)
	}
	return t.receive(ctx, maxEvents, false)
}

// Fill is Receive for the rest of a batch. It fails with [ErrFull] if no event can come before some are finished.
func (t *Tenure) Fill(ctx context.Context, maxEvents int) ([]*broker.Event, error) {
	return t.receive(ctx, maxEvents, true)
}

func (t *Tenure) receive(ctx context.Context, maxEvents int, filling bool) ([]*broker.Event, error) {
	events, err := t.buffer.deliver(ctx, maxEvents, filling)
	if t.env.Delivered != nil {
		t.env.Delivered(events)
	}
	return events, err
}

// Close stops delivery, saves the mark and ends the tenure. It waits for work in hand only if the
// application uses Ack, since the loop that receives events usually ends before they are finished.
func (t *Tenure) Close(ctx context.Context) error {
	ended, patient := t.gate.owned.Err() != nil, ctx.Err() == nil
	t.gate.step(draining, ErrClosed)
	if t.env.acks.Load() && t.buffer.positions().inHand() {
		select {
		case <-t.gate.work.Done():
		case <-ctx.Done():
			if t.gate.work.Err() == nil {
				return fmt.Errorf("%w; the client is closed, and its acknowledgements are still awaited", context.Cause(ctx))
			}
		}
	}
	t.gate.step(saving, context.Cause(t.gate.live))
	if ended {
		return nil
	}
	if patient && ctx.Err() != nil {
		ctx = context.WithoutCancel(ctx) // it descends from Working, which has just ended
	}
	err := t.checkpointer.save(ctx, t.buffer.positions().marked.SequenceNumber)
	if err != nil && !errors.Is(err, ErrDisconnected) {
		err = fmt.Errorf("%w; the client is closed, and what was marked may still be saved", err)
	}
	return err
}

// AwaitLease blocks while delivery is paused or the ownership is being checked, and
// reports whether work on delivered events may go on.
func (t *Tenure) AwaitLease() bool { return t.gate.await(t.gate.work) }

// Report records a failure of the application, for the partition's status.
func (t *Tenure) Report(err error) { t.env.report(err) }

type contextKey struct{}

// Attach returns a context that carries the tenure to a resume source or a [Committer].
func (t *Tenure) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, contextKey{}, t)
}

// From returns the tenure that a context carries, or nil.
func From(ctx context.Context) *Tenure {
	t, _ := ctx.Value(contextKey{}).(*Tenure)
	return t
}

// env is what a tenure's parts share: the configuration, which never changes, and
// the latest failure.
type env struct {
	*Source
	Config
	lastError atomic.Pointer[error]
}

func (e *env) report(err error) { e.lastError.Store(&err) }

// warn logs a fault that may last, at growing intervals.
func (e *env) warn(message string, err error) {
	e.Spacing.Warn(e.Log, e.Partition, message, zap.Error(err))
}

// backoff starts at 50 ms by default, since most failures are blips.
func (e *env) backoff() retry.Backoff {
	return retry.Backoff{First: e.Timings.Heartbeat / 100, Max: e.Timings.Heartbeat}
}

func (e *env) refusal(cause error, detail string) *CheckpointError {
	return &CheckpointError{Partition: e.Partition, Cause: cause, detail: detail}
}

// previousRefusal is the last tenure's CheckpointError, if it had one.
func (e *env) previousRefusal() error {
	if refusal, refused := errors.AsType[*CheckpointError](e.Previous.Reason); refused {
		return refusal
	}
	return nil
}

func (e *env) notSaved(cause error) error {
	return fmt.Errorf("partition %s: checkpoint not saved: %w", e.Partition, cause)
}
