// Package ownership keeps one instance's place in a consumer group: its lease,
// its claims on partitions, and its judgement of who else is alive.
//
// It serves package processor. Applications have no need to call it.
package ownership

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/timing"
)

// conflictRounds bounds how often a write is repeated after a conflict that
// turned out to be with an earlier write of our own.
const conflictRounds = 4

var (
	errExpelled  = errors.New("the lease ran out and a peer expelled this member")
	errContended = errors.New("the record kept changing under the write")
)

// Config is what a [Member] needs. Every field must be set, but for the last.
type Config struct {
	Group         *records.Group
	Heartbeat     time.Duration
	Lease         time.Duration
	ForeignExpiry time.Duration
	Logger        *zap.Logger
	// Changed is raised when the member has a reason to look at the group.
	Changed retry.Signal
	Spacing *retry.Spacing
	// Record has the features, the capacity and the first state that its record lists.
	Record *records.Member
}

// Member is one joining of a group, under an owner id that is never used again.
// Its ownerships last for as long as its member record exists.
type Member struct {
	id         string
	config     Config
	timings    timing.Timings
	log        *zap.Logger
	born       time.Time
	alive      context.Context
	end        context.CancelCauseFunc
	beatNow    retry.Signal
	hintNow    retry.Signal
	stop       context.CancelFunc // ends the goroutines
	goroutines sync.WaitGroup
	// The sender of hints is waited for apart, so that it never delays the record's deletion.
	hinter   sync.WaitGroup
	endHints context.CancelFunc

	// deliverUntil is when delivery must pause, as time since born; zero while
	// paused. It is written under mu and read on the path of every event.
	deliverUntil atomic.Int64
	// joined is set once delivery has been allowed.
	joined atomic.Bool
	yields atomic.Bool

	record records.Member // the heartbeat goroutine's, then Leave's
	roster roster         // Look's
	listed string         // Look's: the hint's ETag
	heard  string         // listen's
	guests guests         // Look's

	mu       sync.Mutex
	state    records.State
	inviting bool // it asks the group to yield
	beatErr  error
	seen     *neighbours
	lease    lease
	outage   outage
	epochs   map[string]int64 // the highest seen or tried, by partition
	unsure   map[string]bool  // partitions with a claim or release of unknown outcome
}

// Join starts to create and renew the member record. The member is paused until
// its first [Member.Resume]. End it with [Member.Leave].
func Join(id string, config Config) *Member {
	timings := timing.Timings{Heartbeat: config.Heartbeat, Lease: config.Lease, ForeignExpiry: config.ForeignExpiry}
	first := cmp.Or(config.Record, &records.Member{})
	m := &Member{
		id: id, config: config, timings: timings, log: config.Logger, born: time.Now(),
		beatNow: retry.NewSignal(), hintNow: retry.NewSignal(), seen: &neighbours{},
		record: records.Member{ID: id, Lease: config.Lease, Features: first.Features, Capacity: first.Capacity},
		roster: roster{self: id, timings: timings},
		state:  cmp.Or(first.State, records.Active),
		epochs: map[string]int64{}, unsure: map[string]bool{},
		guests: guests{ours: map[string]time.Time{}},
	}
	m.alive, m.end = context.WithCancelCause(context.Background())
	m.lease = pausedLease()
	var beating context.Context
	beating, m.stop = context.WithCancel(m.alive)
	m.goroutines.Go(func() { m.heartbeat(beating) })
	var hinting context.Context
	hinting, m.endHints = context.WithCancel(context.Background())
	m.hinter.Go(func() { m.sendHints(beating, hinting) })
	m.goroutines.Go(func() { m.listen(beating) })
	return m
}

// ID returns the owner id.
func (m *Member) ID() string { return m.id }

// Alive returns a context that ends when the member is expelled or has left.
func (m *Member) Alive() context.Context { return m.alive }

// Err returns the error of the latest heartbeat.
func (m *Member) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.beatErr
}

// Say publishes the member's state, at once if it changed.
func (m *Member) Say(state records.State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.state != state {
		m.state = state
		m.beatNow.Raise()
	}
}

func (m *Member) heartbeat(ctx context.Context) {
	var hinted records.Member
	for attempt := int64(1); ; attempt++ {
		sent := time.Now()
		written, err := m.beat(ctx, attempt)
		next := m.config.Heartbeat
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errExpelled):
			m.log.Warn("expelled from the group; its partitions are lost")
			m.finish(errExpelled)
			m.config.Changed.Raise()
			return
		case err != nil:
			m.beatFailed(sent, err)
			next = m.timings.Retry()
		case written:
			m.renewed(sent)
			// Nobody acts on a member that has stopped waiting.
			if now := m.record; now.Yields != hinted.Yields || now.State != hinted.State && (hinted.State != records.Waiting || now.State != records.Active) {
				m.Hint()
			}
			hinted = m.record
		default:
			continue
		}
		if !retry.SleepOrWake(ctx, next-time.Since(sent), m.beatNow) {
			return
		}
	}
}

// beat writes the member record once. It reports false with no error where an
// earlier attempt turns out to have landed, and the write should be repeated.
func (m *Member) beat(ctx context.Context, attempt int64) (bool, error) {
	next := m.record
	next.Beat = attempt
	m.mu.Lock()
	next.State, next.Yields = m.state, m.inviting
	m.mu.Unlock()

	writing := ctx
	if !m.record.Exists() {
		// A create abandoned in flight could land after Leave.
		writing = context.WithoutCancel(ctx)
	}
	next, written, err := m.config.Group.PutMember(writing, next)
	if err != nil {
		return false, err
	}
	if written {
		m.record = next
		return true, nil
	}
	stored, err := m.config.Group.Member(ctx, m.id)
	if err != nil {
		return false, err
	}
	// Only this member writes its record, so a later beat is a write of ours
	// whose reply was lost. An earlier one is a delayed create that landed after
	// an expulsion, and must not bring the member back.
	if !stored.Exists() || stored.Beat <= m.record.Beat {
		return false, errExpelled
	}
	m.record.Version, m.record.Beat, m.record.State, m.record.Yields = stored.Version, stored.Beat, stored.State, stored.Yields
	return stored.Beat == attempt, nil
}

func (m *Member) beatFailed(sent time.Time, err error) {
	m.mu.Lock()
	first := m.beatErr == nil
	m.beatErr = err
	m.outage.note(sent, time.Now(), m.timings)
	m.mu.Unlock()
	m.config.Spacing.Warn(m.log, "", "a heartbeat failed; delivery pauses if the lease runs out", zap.Error(err))
	if first {
		m.config.Changed.Raise()
	}
}

func (m *Member) finish(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lease.ends = time.Time{}
	m.pause()
	m.end(cause)
}

// Leave ends the lease and deletes the member record, which frees whatever still
// names this member. Delivery must have stopped.
func (m *Member) Leave(ctx context.Context) (err error) {
	defer m.endHints()
	defer context.AfterFunc(ctx, m.endHints)()
	defer m.hinter.Wait()
	m.stop()
	m.goroutines.Wait()
	expelled := m.alive.Err() != nil
	m.finish(context.Canceled)
	if expelled {
		return nil
	}
	err = m.deleteRecord(ctx)
	if err == nil && m.record.Exists() {
		_ = m.config.Group.Touch(ctx) // its watchers would notice too
	}
	return err
}

func (m *Member) deleteRecord(ctx context.Context) (err error) {
	record := m.record
	for range conflictRounds {
		if record, err = m.settle(ctx, record); err != nil || !record.Exists() {
			return err
		}
	}
	return errContended
}
