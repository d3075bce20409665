package tenure

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/budget"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/timing"
)

// Settings are the same for all of a processor's tenures. Most come from
// processor.Options, which documents them.
type Settings struct {
	Broker *broker.Monitor
	Budget *budget.Pool

	Start           place.Place
	PartitionStarts map[string]place.Place
	// Resume, if set, overrules the checkpoint.
	Resume func(ctx context.Context, partition string, checkpoint records.Position) (records.Position, error)
	// Committer is the handler, if its writes commit with the checkpoint.
	Committer Committer

	// Shutdown is closed when the processor stops, which limits the attempts at a
	// final checkpoint. Hurry is closed when work in hand is no longer waited for.
	Shutdown, Hurry <-chan struct{}

	OwnerLevel       *int64
	Prefetch         int
	FailOnExpired    bool
	RestartRecreated bool

	Timings timing.Timings
	Logger  *zap.Logger
	Metrics *telemetry.Instruments
	Spacing *retry.Spacing
}

// Source opens a processor's tenures, and remembers what must outlast them.
type Source struct {
	Settings
	group *records.Group
	// refused is told when attaches keep failing in a way that points at a wrong setting.
	// Once any link has brought an event, the settings are proven right.
	refused func(err error)
	proven  atomic.Bool
	// marksEach says that the application marks every event, in any order.
	marksEach atomic.Bool
	// acks says that it has called Ack, so it owes one for every event of every tenure.
	acks atomic.Bool

	known knownCheckpoints
	pins  pins
}

// NewSource returns the source of a group's tenures.
func NewSource(settings Settings, group *records.Group, refused func(err error)) *Source {
	return &Source{
		Settings: settings, group: group, refused: refused,
		known: knownCheckpoints{all: map[string]records.Checkpoint{}}, pins: pins{running: semaphore.NewWeighted(1)},
	}
}

// Lease says when events may be handed out. Package ownership keeps it.
type Lease interface {
	// Valid reports whether events may be handed out at this instant.
	Valid() bool
	// Term returns a context that ends when delivery pauses, and a channel that is
	// closed once delivery may go on. During a pause the context has already ended;
	// otherwise the channel is already closed.
	Term() (term context.Context, resumed <-chan struct{})
	// Alive returns a context that ends when the member is expelled or has left.
	Alive() context.Context
	// Yields reports whether links should attach at owner level 0, to let an official processor in.
	Yields() bool
}

// Config describes one tenure.
type Config struct {
	Partition string
	Epoch     int64
	Lease     Lease
	// Confirm asks the store whether the partition is still this member's.
	Confirm func(ctx context.Context) (bool, error)
	// Previous is how the last tenure under the same ownership ended, if any.
	Previous Outcome
	Log      *zap.Logger
	// Delivered, if set, is shown the events as they are delivered.
	Delivered func(events []*broker.Event)
	// Until, if set, returns where the run ends. It must not block, or call the tenure.
	Until func() Cutoff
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
	// Unmarked counts this and the tenures just before it that ended with no event marked.
	Unmarked int
	// Finished says that every event delivered is marked and saved.
	Finished bool
}

// Handler is what a tenure needs to know of the handler that reads it.
type Handler struct {
	// BatchWait is how long events may rightly wait before they are handled.
	BatchWait time.Duration
	// Window is how far delivery may run ahead of the lowest unfinished event, for [Tenure.AwaitRoom].
	// It is zero for a handler that finishes events in order.
	Window int
	// Flushes says that it writes to a sink, whose events finish together.
	Flushes bool
	// Exited is closed when the handler and its hooks have all returned. The release waits for that.
	Exited <-chan struct{}
}
