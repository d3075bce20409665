package ownership

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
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

// memberConfig is what a member needs.
type memberConfig struct {
	group   *records.Group
	timings timing.Timings
	log     *zap.Logger
	spacing *retry.Spacing
	// wake is raised when the member has a reason to list the group.
	wake retry.Signal
}

// member is one joining of a group, under an owner id that is never used again.
// Its ownerships last for as long as its member record exists.
type member struct {
	memberConfig
	id         string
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

	// Each of these belongs to one goroutine.
	record records.Member // heartbeat's, then leave's
	roster roster         // list's
	guests guests         // list's
	listed string         // list's: the hint's ETag
	heard  string         // listen's: the same

	mu          sync.Mutex
	state       records.State
	asksToYield bool // it asks the group to yield
	beatErr     error
	seen        *neighbours
	lease       lease
	outage      outage
	epochs      map[string]int64 // the highest seen or tried, by partition
	unsure      map[string]bool  // partitions with a claim or release of unknown outcome
}

// newID gives each joining an id of its own, so that an expelled member's records stay void.
func newID(name string) string { return name + "-" + strings.ToLower(rand.Text()[:10]) }

// join starts to create and renew a member record. The member is paused until its first
// resume. End it with leave.
func join(record records.Member, config memberConfig) *member {
	record.Lease = config.timings.Lease
	m := &member{
		memberConfig: config, id: record.ID, born: time.Now(), record: record, state: record.State, lease: pausedLease(),
		beatNow: retry.NewSignal(), hintNow: retry.NewSignal(), seen: &neighbours{},
		roster: roster{self: record.ID, timings: config.timings}, guests: guests{ours: map[string]time.Time{}},
		epochs: map[string]int64{}, unsure: map[string]bool{},
	}
	var beating, hinting context.Context
	m.alive, m.end = context.WithCancelCause(context.Background())
	beating, m.stop = context.WithCancel(m.alive)
	hinting, m.endHints = context.WithCancel(context.Background())
	m.goroutines.Go(func() { m.heartbeat(beating) })
	m.goroutines.Go(func() { m.listen(beating) })
	m.hinter.Go(func() { m.sendHints(beating, hinting) })
	return m
}

// heartbeatErr returns the error of the latest heartbeat.
func (m *member) heartbeatErr() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.beatErr
}

// say publishes the member's state, at once if it changed.
func (m *member) say(state records.State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.state != state {
		m.state = state
		m.beatNow.Raise()
	}
}

func (m *member) heartbeat(ctx context.Context) {
	var hinted records.Member
	for attempt := int64(1); ; attempt++ {
		sent := time.Now()
		written, err := m.beat(ctx, attempt)
		next := m.timings.Heartbeat
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errExpelled):
			m.log.Warn("expelled from the group; its partitions are lost")
			m.finish(errExpelled)
			m.wake.Raise()
			return
		case err != nil:
			m.beatFailed(sent, err)
			next = m.timings.Retry()
		case written:
			m.renewed(sent)
			// Peers must hear of each change, but for that from waiting to active, which asks nothing of them.
			if now := m.record; now.Yields != hinted.Yields || now.State != hinted.State && (hinted.State != records.Waiting || now.State != records.Active) {
				m.hint()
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
func (m *member) beat(ctx context.Context, attempt int64) (bool, error) {
	next := m.record
	next.Beat = attempt
	m.mu.Lock()
	next.State, next.Yields = m.state, m.asksToYield
	m.mu.Unlock()

	writing := ctx
	if !m.record.Exists() {
		// A create abandoned in flight could land after leave.
		writing = context.WithoutCancel(ctx)
	}
	next, written, err := m.group.PutMember(writing, next)
	if err != nil {
		return false, err
	}
	if written {
		m.record = next
		return true, nil
	}
	stored, err := m.group.Member(ctx, m.id)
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

func (m *member) beatFailed(sent time.Time, err error) {
	m.mu.Lock()
	first := m.beatErr == nil
	m.beatErr = err
	m.outage.note(sent, time.Now(), m.timings)
	m.mu.Unlock()
	m.spacing.Warn(m.log, "", "a heartbeat failed; delivery pauses if the lease runs out", zap.Error(err))
	if first {
		m.wake.Raise()
	}
}

func (m *member) finish(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lease.ends = time.Time{}
	m.pause()
	m.end(cause)
}

// leave ends the lease and deletes the member record, which frees whatever still
// names this member. Delivery must have stopped.
func (m *member) leave(ctx context.Context) (err error) {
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
		_ = m.group.Touch(ctx) // its watchers would notice too
	}
	return err
}

func (m *member) deleteRecord(ctx context.Context) (err error) {
	record := m.record
	for range conflictRounds {
		if record, err = m.expelOrRead(ctx, record); err != nil || !record.Exists() {
			return err
		}
	}
	return errContended
}
