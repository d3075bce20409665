package ownership

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/timing"
)

// watchers is how many members watch each one's lease, so that a death is noticed in
// time even if one of them has just died too.
const watchers = 2

// hintPoll is how often the hint is read: 1.25 s by default. A read costs a twelfth of a listing.
func hintPoll(t timing.Timings) time.Duration { return t.Heartbeat / 4 }

// hint asks the members that rest to list the group. It does not wait.
func (m *member) hint() { m.hintNow.Raise() }

// sendHints runs until ctx ends. A touch in flight then has until calls does, so that
// none lands after the member has left.
func (m *member) sendHints(ctx, calls context.Context) {
	for retry.SleepOrWake(ctx, math.MaxInt64, m.hintNow) {
		if err := m.group.Touch(calls); err != nil && retry.Sleep(ctx, m.timings.Retry()) {
			m.spacing.Warn(m.log, "", "could not tell the group of a change; peers may take a minute to see it", zap.Error(err))
			m.hint()
		}
	}
}

// listen stands in for listings while the group rests. It asks for a listing when the hint
// has changed or cannot be read, and when a neighbour is not as the last listing saw it.
// A command's member never rests, but it takes a turn among the watchers like any other.
func (m *member) listen(ctx context.Context) {
	var asked time.Time
	for retry.Sleep(ctx, hintPoll(m.timings)) {
		m.mu.Lock()
		seen := m.seen
		m.mu.Unlock()
		etag, err := m.group.Changed(ctx)
		// A listing may have read the hint last, so what it saw of that does not count.
		news := err == nil && etag != m.heard
		if err == nil {
			m.heard = etag
		}
		alarm := false
		if !news && err == nil {
			alarm, err = m.checkNeighbours(ctx, seen)
		}
		if news || (err != nil || alarm) && time.Since(asked) >= m.timings.Heartbeat {
			asked = time.Now()
			if m.wake.Raise(); alarm {
				m.hint() // this member's own listing may fail
			}
		}
	}
}

func (m *member) checkNeighbours(ctx context.Context, seen *neighbours) (alarm bool, err error) {
	for i, before := range seen.members {
		if !seen.due(before, m.timings, time.Now()) {
			continue
		}
		stored, err := m.group.Member(ctx, before.ID)
		if err != nil {
			return false, err
		}
		alarm = alarm || !stored.Exists() || stored.State != before.State || seen.due(stored, m.timings, time.Now())
		seen.members[i] = stored
	}
	return alarm, nil
}

// neighbours are the members whose leases this one watches: those that follow it in
// order of id. Once a listing has made them, only listen touches them.
type neighbours struct {
	members []records.Member
	clock   storeClock
}

func neighboursOf(self string, s records.Snapshot, now time.Time) *neighbours {
	n := &neighbours{clock: storeClock{store: s.Time, own: now}}
	ids := slices.Sorted(maps.Keys(s.Members))
	next, _ := slices.BinarySearch(ids, self)
	for i := range min(watchers, len(ids)) {
		n.members = append(n.members, s.Members[ids[(next+i)%len(ids)]])
	}
	return n
}

// due reports whether a record is so near its expiry that it must be read now: there is just
// time to notice, to hint, and for the others to hear that.
func (n *neighbours) due(member records.Member, t timing.Timings, now time.Time) bool {
	life := member.Life(n.clock.at(now), t)
	return life.Late && life.Remaining < 3*hintPoll(t)
}
