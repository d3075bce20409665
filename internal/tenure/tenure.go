// Package tenure is the contract between the processor and a partition client:
// what a client is given, and the controls that its processor keeps. It is
// internal so that applications see neither.
package tenure

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/budget"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/timing"
)

// Lease says when events may be handed out. ownership.Member implements it.
type Lease interface {
	Held() bool
	Term() (term context.Context, resumed <-chan struct{})
	Alive() context.Context
	// Yields reports whether links should let an official processor in.
	Yields() bool
}

// Settings are the same for all of a processor's tenures.
type Settings struct {
	Group  *records.Group
	Broker *broker.Monitor
	Budget *budget.Pool

	// Prepare must succeed before a tenure reads anything.
	Prepare func(ctx context.Context) error
	// Evict, if set, ends former owners' transactions, whose locks could block the fence or OnStart.
	Evict func(ctx context.Context, record string, epoch int64) error
	// Start returns the checkpoint to begin from where the store has none.
	Start func(ctx context.Context, partition string) (records.Checkpoint, error)
	// Resume, if set, overrules the checkpoint.
	Resume func(ctx context.Context, partition string, checkpoint records.Position) (records.Position, error)
	// Use is what the checkpoint means to this processor.
	Use records.Use
	// Proven is told when a link brings its first event. Refused is told when
	// attaches keep failing in a way that points at a wrong setting.
	Proven  func()
	Refused func(err error)

	// Shutdown is closed when the processor stops, which limits the attempts at a
	// final checkpoint. Hurry is closed when work in hand is no longer waited for.
	Shutdown, Hurry <-chan struct{}

	OwnerLevel       *int64
	Prefetch         int
	FailOnExpired    bool
	RestartRecreated bool

	Timings timing.Timings
	Metrics *telemetry.Instruments
	Spacing *retry.Spacing
}

// Config describes one tenure.
type Config struct {
	Settings
	Partition string
	Epoch     int64
	Lease     Lease
	// Confirm asks the store whether the partition is still this member's.
	Confirm func(ctx context.Context) (bool, error)
	// Previous is how the last tenure under the same ownership ended, if any.
	Previous Outcome
	Logger   *zap.Logger
	// Weigh, if set, is shown the events as they are delivered.
	Weigh func(events []*broker.Event)
}

// Outcome is how a tenure ended.
type Outcome struct {
	// Reason is why delivery stopped.
	Reason error
	// Checkpoint is the last version known to be stored.
	Checkpoint records.Checkpoint
	// Unsaved is set if a final checkpoint was due and could not be saved.
	Unsaved error
	// Repeat is what the next tenure does again, after Unsaved or work that was cut short.
	Repeat records.Repeat
	// Progressed reports whether any event was marked processed.
	Progressed bool
}

// State is a word for what a tenure is doing. Package processor documents them.
type State string

// The states of a tenure.
const (
	Starting   State = "starting"
	Receiving  State = "receiving"
	Recovering State = "recovering"
	Paused     State = "paused"
	Unread     State = "unread"
	Stalled    State = "stalled"
	Held       State = "held"
	Stopping   State = "stopping"
	Failed     State = "failed"
)

// Status is a tenure at one moment.
type Status struct {
	State                 State
	Healthy               bool
	Epoch                 int64
	Delivered, Checkpoint records.Position
	Lag                   int64
	LagTime               time.Duration
	LastError             error
	// Hold is that of the lowest event, or nil.
	Hold *Hold
	Activity
}

// NoEvent is the sequence number of a hold that no event is at fault for.
const NoEvent = -1

// Hold is a failure that the partition cannot get past.
type Hold struct {
	Sequence int64
	Err      error
}

// Activity is what the processor needs to judge whether a partition is moving.
type Activity struct {
	// Next is the first unprocessed event, or else the number that it would have.
	Marked, Next int64
	// Taken says that the application has the client. Handler is nil unless Process does.
	Taken   bool
	Handler *Handler
	// End is zero until the first probe.
	End End
	// Undelivered says that events wait, Buffered that some have been received, and
	// InHand that the application has some that it has not marked.
	Undelivered, Buffered, InHand bool
	// CutOff says that the tenure has trouble that another instance might not have.
	CutOff bool
}

// End is a partition's last sequence number, and when a probe found it.
type End struct {
	Sequence int64
	At       time.Time
}

// Handler is what a tenure needs to know of the handler that reads it.
type Handler struct {
	// BatchWait is how long events may rightly wait before they are handled.
	BatchWait time.Duration
	// Flushes says that the last marks count only if the client is closed in time.
	Flushes bool
	// Commits says that it is a [Committer].
	Commits bool
}

// Control is the processor's side of a client.
type Control interface {
	// Ready is closed when the client is worth handing to the application.
	Ready() <-chan struct{}
	// Done is closed once the tenure has written its last and may be released.
	Done() <-chan struct{}
	// Outcome is valid after Done.
	Outcome() Outcome
	Status() Status

	// Taken says that the application has the client.
	Taken()
	// Doubt stops delivery until the store confirms the ownership.
	Doubt()
	// Lose ends the tenure without a further write.
	Lose()

	// Stopped returns a context that ends when delivery stops, with the reason as
	// its cause.
	Stopped() context.Context
	// Attend says that a handler reads the client, so the stop path waits for its
	// Close and not for its marks. It reports false if delivery has already stopped.
	Attend(handler Handler) bool
	// AwaitLease blocks while delivery is paused or in doubt, and reports whether
	// work on delivered events may go on.
	AwaitLease() bool
	// Again returns an event as it arrived. A handler must have been given it, and not marked it.
	Again(sequence int64) *broker.Event
	// Report records a failure of the application.
	Report(err error)
	// Hold says why the partition cannot get past an event, or [NoEvent], until Lift.
	Hold(sequence int64, why error)
	Lift(sequence int64)
	// Unmark gives up the marks that are not yet saved, and reports them as unsaved.
	Unmark(why error)
	// Joint is for a handler that commits with the checkpoint.
	Joint() Joint
}
