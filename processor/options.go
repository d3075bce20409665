package processor

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/clean"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/partitionclient"
)

// Hub names the event hub and consumer group to read.
type Hub struct {
	// ConnectionString is an Event Hubs connection string. One with no key signs in
	// with Credential. Without one, set Namespace and Credential.
	ConnectionString string
	// Namespace is a host name such as "example.servicebus.windows.net".
	Namespace string
	// Credential signs in to Namespace; see package azidentity.
	Credential azcore.TokenCredential
	// Name is the event hub's name. It may be empty if the connection string has
	// an EntityPath.
	Name string
	// ConsumerGroup defaults to the connection string's ConsumerGroup, or else "$Default".
	ConsumerGroup string
	// ClientOptions sets TLS, WebSockets, a custom endpoint or the links' names. Its RetryOptions
	// are not used: the processor does its own retrying.
	ClientOptions *azeventhubs.ConsumerClientOptions
}

// Options configures a [Processor]. A zero field means its default.
type Options struct {
	// Name starts the owner id, which ends in a random suffix, so instances may
	// share a name. The default is the host name.
	Name string
	// Logger receives the processor's logs. Without one, warnings and errors go to
	// slog.Default; zap.NewNop silences them. A logger that blocks fails liveness.
	Logger *zap.Logger
	// Slog takes the place of Logger, and receives every level that it enables.
	Slog *slog.Logger
	// DescribeError returns what others may read of an error from a handler, a hook or the
	// ResumeSource: it is stored for `baton status`, up to 400 bytes, and served by
	// Readiness. The default gives only the error's type, since its text may hold a secret
	// or an event's content. The log and Status always have the whole error.
	DescribeError func(err error) string
	// MeterProvider receives its metrics. The default is none.
	MeterProvider metric.MeterProvider
	// TracerProvider receives a span for each handler call of [Processor.Process],
	// linked to the traces that sent its events. The default is none.
	TracerProvider trace.TracerProvider

	// Start is where a partition with no checkpoint is read from. The default is
	// [Earliest].
	Start StartPosition
	// PartitionStarts overrides Start by partition id.
	PartitionStarts map[string]StartPosition
	// Until, if set, ends the run at a place: [Latest] for each partition's end as the run
	// starts, [AtTime] or [AtSequence]. Nothing at or after it is delivered. Run and Process
	// return nil once the whole group's checkpoints have got there, and [ErrUnfinished] if
	// they are stopped sooner, or a partition stays held, failed or suspended for 30 s.
	// The default is to run until stopped.
	Until *StartPosition
	// ResumeSource, if set, chooses where each tenure starts.
	ResumeSource partitionclient.ResumeSource
	// FailOnExpiredEvents stops a partition whose unread events have expired. The
	// default is to report them and go on from the oldest event.
	FailOnExpiredEvents bool
	// RestartRecreatedHub reads a partition from its earliest event if its
	// checkpoint is from an earlier hub of the same name. The default is to stop
	// the partition.
	RestartRecreatedHub bool
	// DisplaceReaders lets a group that the store has no trace of start although another
	// processor is reading the consumer group. The default is to fail at start, since
	// that is how a mistyped container looks, and the other would lose every partition.
	DisplaceReaders bool

	// Prefetch is how many events each link stays ahead of the application, as far as
	// MemoryBudget allows, from 1 to 5000. At most twice as many are asked for or wait
	// in a partition's memory. The default is 300.
	Prefetch int
	// MemoryBudget is how many bytes of events the processor keeps, on their way, in
	// its buffers and with the handler, in equal shares for its partitions. Each
	// partition may have an event, however large. Allow the process three times as
	// much. It is at least 1 MiB, and the default is 96 MiB.
	MemoryBudget int64
	// OwnerLevel pins the owner level of every link, which gives up fencing at
	// the broker. The default is each tenure's epoch, or 0 while an official
	// processor needs that to join.
	OwnerLevel *int64
	// GroupPath is "namespace/hub/group" in the letter case to use in the store.
	// The default is the spelling that already has state, or else lower case.
	GroupPath string

	// Balance says how partitions are shared. The default is by count.
	Balance Balance

	// Timings tunes the protocol.
	Timings Timings
}

// Balance says how a fleet shares partitions. The zero value shares them by count.
type Balance struct {
	// ByLoad evens out the rate at which events arrive, and not the number of
	// partitions. It takes effect only while every member sets it and no official
	// processor is present; until then the fleet shares by count, and warns of that.
	ByLoad bool
	// Capacity is how much load this instance can carry, compared with its peers, from
	// 0.001 to 1000. The default is 1.
	Capacity float64
	// Weight, if set, is what an event costs, where 1 is an ordinary one. A partition's
	// load is its rate times the mean weight of its recent events. It is called for each
	// event delivered, so it must be quick, and the same on every instance. A panic, or a
	// result that is negative or not finite, leaves the event out of the mean.
	Weight func(event *azeventhubs.ReceivedEventData) float64
}

// Timings are the intervals of the protocol. A zero field means its default. The
// instances of a fleet may differ, as they do during a deploy.
type Timings struct {
	// Heartbeat is how often the lease is renewed, and the group listed unless it is
	// at rest. It is at most half the Lease. The default is 5 s.
	Heartbeat time.Duration
	// Lease is how long an instance may be silent before its partitions are
	// taken. A store call gets a third of it. The default is 15 s.
	Lease time.Duration
	// HandoffPoll is how often the group is listed while partitions move. It
	// stretches in proportion above 400 partitions. The default is 250 ms, or
	// Heartbeat if that is shorter.
	HandoffPoll time.Duration
	// OwnershipRefresh is how often ownerships are rewritten for official
	// processors to see. It is at most half of ForeignExpiry. The default is 20 s.
	OwnershipRefresh time.Duration
	// ForeignExpiry is the age at which an official processor's ownership is
	// void. The default is 120 s.
	ForeignExpiry time.Duration
	// Checkpoint is how often a mark that has moved is saved. The default is 5 s.
	Checkpoint time.Duration
	// DrainTimeout is how long a handoff or shutdown waits for work in hand. The
	// default is 15 s.
	DrainTimeout time.Duration
	// PartitionRefresh is how often the hub is asked for added partitions. The
	// default is 30 s.
	PartitionRefresh time.Duration
	// Probe is how often each partition's end is read, for lag and to notice a
	// mute link. It stretches to 50 ms for each of the hub's partitions. The
	// default is 10 s.
	Probe time.Duration
}

const (
	defaultPrefetch     = 300
	maxPrefetch         = 5000
	defaultMemoryBudget = 96 << 20
	minMemoryBudget     = 1 << 20
	maxNameLength       = 128
)

// resolve returns the options with their defaults, or everything that is wrong
// with them. path is the group's "namespace/hub/group".
func (o Options) resolve(path string) (Options, error) {
	var errs []error
	if o.Slog != nil {
		if o.Logger != nil {
			errs = append(errs, errors.New("both Logger and Slog are set: give one of them"))
		}
		o.Logger = telemetry.SlogLogger(o.Slog)
	}
	if o.Name = strings.TrimSpace(o.Name); o.Name == "" {
		host, _ := os.Hostname()
		o.Name = cmp.Or(clean.Name(host[:min(len(host), maxNameLength)]), "baton")
	} else if clean.Name(o.Name) != o.Name || len(o.Name) > maxNameLength {
		errs = append(errs, fmt.Errorf("the name %q may hold only letters, digits, periods, hyphens and underscores, %d at most", o.Name, maxNameLength))
	}
	o.Logger = cmp.Or(o.Logger, telemetry.SlogLogger(nil))
	if o.Prefetch = cmp.Or(o.Prefetch, defaultPrefetch); o.Prefetch < 1 || o.Prefetch > maxPrefetch {
		errs = append(errs, fmt.Errorf("the prefetch must be from 1 to %d, not %d", maxPrefetch, o.Prefetch))
	}
	if o.MemoryBudget = cmp.Or(o.MemoryBudget, defaultMemoryBudget); o.MemoryBudget < minMemoryBudget {
		errs = append(errs, fmt.Errorf("the memory budget must be at least 1 MiB, not %d bytes", o.MemoryBudget))
	}
	if o.OwnerLevel != nil {
		if o.OwnerLevel = new(*o.OwnerLevel); *o.OwnerLevel < 0 {
			errs = append(errs, fmt.Errorf("the owner level must not be negative, but is %d", *o.OwnerLevel))
		}
	}
	if o.GroupPath = strings.TrimSpace(o.GroupPath); o.GroupPath != "" {
		var err error
		o.GroupPath, err = records.CheckSpelling(o.GroupPath, path)
		errs = append(errs, err)
	}
	if c := cmp.Or(o.Balance.Capacity, 1); !(c >= 0.001 && c <= 1000) {
		errs = append(errs, fmt.Errorf("the capacity must be from 0.001 to 1000, not %g", c))
	} else if c != 1 && !o.Balance.ByLoad {
		errs = append(errs, errors.New("a capacity counts only when partitions are shared by load"))
	}
	errs = append(errs, o.Start.check(), checkUntil(o.Until))
	if o.Until != nil {
		o.Until = new(StartPosition(o.Until.place()))
	}
	o.PartitionStarts = maps.Clone(o.PartitionStarts)
	for id, start := range o.PartitionStarts {
		if n, err := strconv.ParseUint(id, 10, 16); err != nil || strconv.FormatUint(n, 10) != id {
			errs = append(errs, fmt.Errorf(`PartitionStarts names %.40q, which no partition is called: their ids are "0", "1" and so on`, id))
		} else if err := start.check(); err != nil {
			errs = append(errs, fmt.Errorf("partition %s: %w", id, err))
		}
	}
	timings, err := timing.Timings(o.Timings).Resolve()
	o.Timings = Timings(timings)
	return o, errors.Join(append(errs, err)...)
}
