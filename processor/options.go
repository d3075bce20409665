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
	// ConnectionString is an Event Hubs connection string. One with no key signs in with
	// Credential. With no connection string, set Namespace and Credential.
	//
	// With TransportType=AmqpWebSockets in it, the hub is reached on port 443, through the
	// proxy that HTTPS_PROXY and NO_PROXY choose. Plain AMQP needs port 5671 and cannot use a
	// proxy.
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
	// ClientOptions sets TLS, WebSockets, the links' names, or a CustomEndpoint, which is HOST
	// or HOST:PORT. Its RetryOptions are not used, since the processor does its own retrying.
	// Nil means the defaults.
	ClientOptions *azeventhubs.ConsumerClientOptions
}

// Options configures a [Processor]. A zero field means its default.
type Options struct {
	// Name starts the owner id, which ends in a random suffix, so instances may share a
	// name. It has up to 128 letters, digits, periods, hyphens and underscores. The default
	// is the host name.
	Name string
	// Logger receives the processor's log. By default, warnings and errors go to slog.Default,
	// and zap.NewNop silences them. A logger that blocks for a lease fails liveness.
	Logger *zap.Logger
	// Slog takes the place of Logger, and receives every level that it enables. Set at most one
	// of the two.
	Slog *slog.Logger
	// DescribeError returns what others may read of an error from a handler, a hook or the
	// ResumeSource. Its first line, up to 400 bytes, is stored for `baton status` and served by
	// Readiness. The default gives only the error's type, since its text may hold a secret or
	// an event's content. To show it all, set this to error.Error. The log, Status, spans and
	// DeadLetter always get the error itself.
	DescribeError func(err error) string
	// MeterProvider receives the metrics that the package's documentation lists. The default is
	// none.
	MeterProvider metric.MeterProvider
	// TracerProvider receives a span for each handler call of [Processor.Process],
	// linked to the traces that sent its events. The default is none.
	TracerProvider trace.TracerProvider

	// Start is where a partition with no checkpoint is read from. The default is
	// [Earliest].
	Start StartPosition
	// PartitionStarts overrides Start for the partitions that it names, such as "0". The
	// default is Start for all.
	PartitionStarts map[string]StartPosition
	// Until makes the run a job that ends by itself. Nothing at or after that place is
	// delivered, and sinks and partial batches are flushed as they reach it. Run and Process
	// return nil once the whole group's checkpoints are there, and an error that matches
	// [ErrUnfinished] if the run stops short. The default is to run until stopped. In each
	// partition:
	//
	//   - new(Latest()) ends after the events that exist as this instance starts.
	//   - new(AtTime(t)) ends before the first event enqueued at or after t. A quiet partition
	//     waits until 10 to 15 s after t, in case the hub's clock is behind.
	//   - new(AtSequence(n)) ends before event n, and waits until all before it are sent.
	//
	// The next run goes on from the checkpoints. The first reads all that the hub retains,
	// unless Start is set. With a Start of Latest it handles nothing and only saves where the
	// second run begins, so leave Start alone in a test.
	//
	// Several instances share the work, and take over from one that crashes. Under Latest each
	// has its own end, and the group goes on to the last of them. Beside a worker that has no
	// Until, the run waits for that worker's checkpoints. With a ResumeSource a checkpoint
	// counts only once it has moved, so a quiet partition that such a worker owns keeps the run
	// waiting.
	//
	// A reset during the run puts its partition back in the run. Events that expire unread are
	// reported, and do not keep it from ending. A Kafka commit marker at a partition's end adds
	// about 20 s, or more after a handoff, since only the hub's silence shows that it is not an
	// event.
	Until *StartPosition
	// ResumeSource chooses where each tenure starts, for a program that keeps positions in its
	// own database. The default is to start after the checkpoint.
	ResumeSource partitionclient.ResumeSource
	// FailOnExpiredEvents stops a partition whose unread events have expired, with
	// [partitionclient.ErrEventsExpired]. The default is to report how many were missed and go
	// on from the oldest event.
	FailOnExpiredEvents bool
	// RestartRecreatedHub reads a partition from its earliest event if its checkpoint is from
	// an earlier hub of the same name, or lies beyond the end. The default is to stop the
	// partition with [partitionclient.ErrHubRecreated].
	RestartRecreatedHub bool
	// DisplaceReaders lets the processor start when another is reading the consumer group
	// although the store has no trace of the group. The default is to fail, since that is how a
	// mistyped container looks: going on would take every partition from the other processor
	// and repeat its events.
	DisplaceReaders bool

	// Prefetch is how many events each partition reads ahead of the application, as far as
	// MemoryBudget allows. It falls by up to a quarter while the handler has over 512 KiB of
	// events. At most twice as many are asked for or wait in memory. It is from 1 to 5000, and
	// the default is 300.
	Prefetch int
	// MemoryBudget is how many bytes of events the processor has on their way, in its buffers
	// and with the handler. Its partitions get equal shares. It does not bound the process,
	// which should be allowed 100 MB plus four times as much: see Memory in the package's
	// documentation. It is at least 1 MiB, and the default is 96 MiB.
	MemoryBudget int64
	// OwnerLevel fixes the owner level with which every partition is read. The hub disconnects
	// a reader when one with a higher level comes, so a fixed level gives up that protection
	// from former owners. It must not be negative. The default is each tenure's epoch, or 0
	// while an official processor needs that to join.
	OwnerLevel *int64
	// GroupPath is "namespace/hub/group" in the letter case to use in the store. Set it where
	// two spellings have state, or for a new group that official Go processors may join. The
	// default is the spelling that already has state, or else lower case.
	GroupPath string

	// Balance says how partitions are shared. The default is by count.
	Balance Balance

	// Timings tunes the protocol. Each of its fields gives its default.
	Timings Timings
}

// Balance says how the instances share partitions. The zero value gives each as many as the
// next. If a few keys carry most of the traffic, one instance can then have several times the
// work of another, and ByLoad evens that out.
//
// A partition's load is the events that arrive in a second, whoever reads them and whatever the
// backlog. Loads are measured either way, so look at LOAD in `baton status` first: if the
// members' loads are close, ByLoad gains nothing.
//
// The busiest instance hands over or swaps partitions while its load is more than 15% above
// both the mean and the heaviest partition. Every move is a handoff, so nothing repeats, and
// under a steady load the moves come to an end. A change in load counts once it has lasted
// 70 s, and partitions move within about two minutes. One burst of up to 20 s moves nothing,
// however large. Above 200 partitions these times stretch with [Timings.Probe].
//
// Sharing by load has limits:
//
//   - It does not see a backlog, a slow handler or a slow machine. Weight can tell it of costly
//     events, and Capacity of a slow machine.
//   - It cannot split a partition. If one is too much for an instance, use
//     [ProcessOptions.Concurrency] or spread its keys.
//   - Partitions with under about one event a second are in effect shared by count.
type Balance struct {
	// ByLoad evens out the load, and not the number of partitions. It takes effect only while
	// every member sets it and no official processor is present. Until then the group shares by
	// count and warns of that, so a rolling deploy can turn it on or off. The default is off.
	ByLoad bool
	// Capacity is how much load this instance can carry, compared with its peers: at 2 it gets
	// twice as much. It needs ByLoad. It is from 0.001 to 1000, and the default is 1.
	Capacity float64
	// Weight returns what an event costs, such as its size in kilobytes. A partition's load is
	// then its rate times the mean weight of its recent events. Weight is called for each event
	// delivered, so it must be quick, and it must be the same on every instance. A panic, or a
	// result that is negative or not finite, leaves the event out of the mean. The default is 1
	// for every event.
	Weight func(event *azeventhubs.ReceivedEventData) float64
}

// Timings are the intervals of the protocol. A zero field means its default, and any other is
// from 1 ms to 24 hours. The instances of a group may differ, as they do during a deploy.
type Timings struct {
	// Heartbeat is how often the lease is renewed. The group's records are listed as often, or
	// every twelfth time once the group is at rest. A longer Heartbeat and Lease mean fewer
	// requests to the store, but slower joins and slower recovery from a crash. It is at most
	// half the Lease. The default is 5 s.
	Heartbeat time.Duration
	// Lease is how long an instance may be silent before its partitions are taken. A call to
	// the store times out after a third of it. The default is 15 s.
	Lease time.Duration
	// HandoffPoll is how often the group's records are listed while partitions move. It slows
	// after a lease in which none has moved, and in proportion above 400 partitions. It is at
	// most Heartbeat. The default is 250 ms, or Heartbeat if that is shorter.
	HandoffPoll time.Duration
	// OwnershipRefresh is how often an instance rewrites the ownership record of each of its
	// partitions. That publishes the partition's load, and shows official processors that it is
	// still owned. It is at most half of ForeignExpiry. The default is 20 s.
	OwnershipRefresh time.Duration
	// ForeignExpiry is how long an official processor may leave an ownership record unrenewed
	// before its partition is taken. The default is 120 s.
	ForeignExpiry time.Duration
	// Checkpoint is how often a partition's progress is saved, if it has made any. A crash
	// repeats about this much work. The default is 5 s.
	Checkpoint time.Duration
	// DrainTimeout is how long a handoff or a shutdown waits for work in hand. The handler's
	// context then ends, and the next owner gets the unfinished events again. The default is
	// 15 s.
	DrainTimeout time.Duration
	// PartitionRefresh is how often the hub is asked for added partitions. The
	// default is 30 s.
	PartitionRefresh time.Duration
	// Probe is how often the hub is asked where each partition ends. That gives the lag and the
	// load, and shows a link that has fallen silent. It stretches to 50 ms for each of the
	// hub's partitions, since the service limits such requests. A partition that does not move
	// is reported after three times Probe, or DrainTimeout if that is longer. The default is
	// 10 s.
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
