package ownership

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/records"
)

// roster is what one look remembers for the next.
type roster struct {
	gone    map[string]bool      // owners known to have no member record
	pardons map[string]time.Time // by ETag of an expired member record: not expelled before
	unowned map[string]time.Time // when a free record was first seen
	guests  guests
}

// callRoll makes snapshot.Members true: it expels the expired, and reads directly
// each owner that the listing lacks, since a listing is no atomic snapshot. It
// returns how soon to look again, and why some member could not be settled.
func (m *Member) callRoll(ctx context.Context, snapshot records.Snapshot) (again time.Duration, trouble error) {
	again = m.config.Heartbeat
	patientUntil, sound := m.patientUntil()
	pardons := map[string]time.Time{}
	doubtful := map[string]records.Member{}
	for id, member := range snapshot.Members {
		// Both times are the store's. Our own wall clock is never consulted.
		if remaining := member.Remaining(snapshot.Time, m.config.Lease); remaining > 0 {
			again = min(again, remaining-records.ClockGrain)
			continue
		}
		// One version of a record is pardoned once, so that a flaky store cannot
		// keep a dead member alive.
		until, pardoned := m.roster.pardons[member.ETag]
		if !pardoned {
			if !sound {
				continue
			}
			until = patientUntil
		}
		pardons[member.ETag] = until
		again = min(again, time.Until(until))
		if sound && !time.Now().Before(until) {
			doubtful[id] = member
		}
	}
	gone := map[string]bool{}
	for _, o := range snapshot.Ownerships {
		if _, listed := snapshot.Members[o.Owner]; listed || o.Owner == "" || o.Owner == m.id || o.Foreign() {
			continue
		}
		if m.roster.gone[o.Owner] {
			gone[o.Owner] = true
		} else {
			doubtful[o.Owner] = records.Member{ID: o.Owner}
		}
	}

	var mu sync.Mutex
	var calls sync.WaitGroup
	for id, member := range doubtful {
		calls.Go(func() {
			stored, err := m.settle(ctx, member)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err != nil:
				again, trouble = min(again, m.config.Heartbeat/5), fmt.Errorf("cannot take over from silent member %s: %w", id, err)
			case stored.Exists():
				snapshot.Members[id] = stored
			default:
				delete(snapshot.Members, id)
				gone[id] = true
			}
		})
	}
	calls.Wait()
	m.roster.gone, m.roster.pardons = gone, pardons
	if trouble != nil && ctx.Err() == nil {
		m.config.Spacing.Warn(m.log, "", "could not check or expel a silent member", zap.Error(trouble))
	}
	return again, trouble
}

// settle expels a member if given a version of its record, and returns what the
// store holds afterwards. A heartbeat that lands first changes the ETag and wins.
func (m *Member) settle(ctx context.Context, member records.Member) (records.Member, error) {
	if member.Exists() {
		deleted, err := m.config.Group.DeleteMember(ctx, member)
		if deleted {
			m.log.Info("expelled a member whose lease ran out", zap.String("member", member.ID))
		}
		if deleted || err != nil {
			return records.Member{}, err
		}
	}
	return m.config.Group.Member(ctx, member.ID)
}

// rememberEpochs keeps epochs rising even after an official SDK erases them.
func (m *Member) rememberEpochs(ownerships iter.Seq[records.Ownership]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for o := range ownerships {
		if o.Epoch > m.epochs[o.Partition] {
			m.epochs[o.Partition] = o.Epoch
		}
	}
}
