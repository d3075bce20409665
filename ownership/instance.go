package ownership

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

// Config describes an [Instance].
type Config struct {
	// Name starts the instance's owner ids.
	Name  string
	Store checkpointstore.Store
	// Path is "namespace/hub/group". Spelling, if set, is its letter case in the store.
	Path, Spelling string
	// DisplaceReaders skips the check for readers that keep their state in another store.
	DisplaceReaders bool

	// ByLoad asks to share by load, with this Capacity. Weight, if set, is what an event costs.
	ByLoad   bool
	Capacity float64
	Weight   func(*broker.Event) float64

	// Tenures has the hub, the timings and all else that reading a partition needs.
	// It must not change once Run is called.
	Tenures *tenure.Settings
	// Issue is given each tenure that is ready to be read. It must not block.
	Issue func(*tenure.Tenure)
	// Fail is told of a wrong setting that shows at start. It must end Run's context.
	Fail func(error)

	// Until, if set, is where the run ends. End is told when the group has got there, with nil,
	// or why it cannot. It must end Run's context.
	Until *place.Place
	End   func(obstacle error)
}

// Instance is one processor's part in a consumer group. It claims its share of the partitions,
// runs a tenure on each, and gives them up to peers that are owed them. If it is expelled, it
// joins again as a new member. It is safe for concurrent use.
type Instance struct {
	config Config
	memberConfig
	broker  *broker.Monitor
	tenures *tenure.Source // set, as group is, before the first member joins

	// leaving ends when Drain is called, and drained when it has nothing to wait for.
	leaving, drained context.Context
	leave, endDrain  context.CancelFunc

	goals goals // empty unless the run has an end

	mu      sync.Mutex
	state   state
	keepers map[string]*keeper // by partition; only the loop adds and removes
}

// state is what an instance's goroutines tell each other, and Status.
type state struct {
	began, joined time.Time // when Run was called, and when it first joined
	ownerID       string
	member        *member

	turned       time.Time // when the loop last did
	decision     decision  // of that turn
	trouble      error     // what keeps the loop from its work
	troubleSince time.Time

	backlogs map[string]Backlog // replaced, never changed
	unsaved  []error            // final checkpoints that the stop path could not save
}

// NewInstance returns an instance that has not joined yet. It makes no request.
func NewInstance(config Config) *Instance {
	t := config.Tenures
	i := &Instance{
		config: config, broker: t.Broker, keepers: map[string]*keeper{}, goals: goals{all: map[string]*goal{}}, state: state{ownerID: newID(config.Name)},
		memberConfig: memberConfig{timings: t.Timings, log: t.Logger, spacing: t.Spacing, wake: retry.NewSignal()},
	}
	i.leaving, i.leave = context.WithCancel(context.Background())
	i.drained, i.endDrain = context.WithCancel(context.Background())
	return i
}

// Run takes part in the group until ctx ends, whose cause is then the reason that stops every
// tenure. It returns once the partitions are released, with the final checkpoints that could
// not be saved. Call it once.
func (i *Instance) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, i.endDrain)()
	defer i.endDrain()
	i.update(func(s *state) { s.began, s.turned = time.Now(), time.Now() })
	if i.connect(ctx); ctx.Err() != nil {
		return nil
	}
	i.tenures = tenure.NewSource(*i.config.Tenures, i.group, i.linkRefused)
	var watches sync.WaitGroup
	i.findEnds(ctx, &watches)
	watches.Go(func() { i.watchHub(ctx) })
	watches.Go(func() { i.watchPartitions(ctx) })
	watches.Go(func() { i.watchSuspended(ctx) })
	planner := newPlanner(i.config.ByLoad, i.config.Capacity, i.timings)
	for first := true; ctx.Err() == nil; first = false {
		l := loop{Instance: i, life: ctx, member: i.join(first), planner: planner, proven: !first}
		l.run()
	}
	watches.Wait()
	return errors.Join(i.read().unsaved...)
}

func (i *Instance) join(first bool) (m *member) {
	record := records.Member{State: records.Active, Features: []records.Feature{records.Suspends, records.Hints}, Capacity: i.config.Capacity}
	if i.config.ByLoad {
		record.Features = append(record.Features, records.Loads)
	}
	if i.config.Tenures.Resume == nil {
		record.Features = append(record.Features, records.Seeks)
	}
	i.update(func(s *state) {
		if first {
			s.joined = time.Now()
		} else {
			s.ownerID = newID(i.config.Name)
		}
		config := i.memberConfig
		record.ID, config.log = s.ownerID, i.log.With(zap.String("owner", s.ownerID))
		m = join(record, config)
		s.member = m
	})
	return m
}

// Drain gives each partition up as soon as a peer is waiting for it, and claims no more. It
// returns nil when all are given up, when no peer would take them, or when time is up.
func (i *Instance) Drain(ctx context.Context) error {
	i.leave()
	i.wake.Raise()
	if i.read().member == nil || i.drained.Err() != nil {
		return nil
	}
	select {
	case <-i.drained.Done():
	case <-time.After(i.timings.Lease + i.timings.DrainTimeout): // a peer may have to join, and then work must finish
		i.log.Warn("gave up waiting for peers to take the remaining partitions")
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// Draining reports whether Drain has been called.
func (i *Instance) Draining() bool { return i.leaving.Err() != nil }

func (i *Instance) read() state {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.state
}

func (i *Instance) update(change func(*state)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change(&i.state)
}

// noteTurn records that the loop is alive, and what troubles it.
func (i *Instance) noteTurn(trouble error) {
	i.update(func(s *state) {
		if s.trouble == nil {
			s.troubleSince = time.Now()
		}
		s.turned, s.trouble = time.Now(), trouble
	})
}

// warn logs a fault of the whole instance, at growing intervals.
func (i *Instance) warn(message string, fields ...zap.Field) {
	i.spacing.Warn(i.log, "", message, fields...)
}
