package ownership

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/loadbalancer"
)

// loop is one member's life: it gathers facts, and carries out what the planner makes of
// them. It only starts and stops keepers and never waits for one, so no partition can
// delay it.
type loop struct {
	*Instance
	life    context.Context // Run's
	member  *member
	planner *planner
	running sync.WaitGroup // the keepers

	// proven says that the store has taken a heartbeat and answered a listing, so its settings are right.
	proven      bool
	writeFailed time.Time
}

func (l *loop) run() {
	l.log.Info("joining the consumer group", zap.String("owner", l.member.id), zap.String("group", l.group.Path()))
	for l.member.alive.Err() == nil {
		began := time.Now()
		wait := l.turn()
		// The short sleep merges the wake-ups of keepers that end together.
		if !retry.Sleep(l.life, l.timings.HandoffPoll/10) || !retry.SleepOrWake(l.life, wait-time.Since(began), l.wake) {
			break
		}
	}
	l.depart()
}

// turn lists the group once and acts, and returns how soon to list again.
func (l *loop) turn() time.Duration {
	f := facts{self: l.member.id, leaving: l.Draining(), claimed: l.reap()}
	if f.leaving {
		l.member.say(records.Leaving) // peers need not wait for the listing
	}
	hub, _ := l.broker.Known()
	began := time.Now()
	view, err := l.member.list(l.life, hub.Partitions)
	if l.life.Err() != nil {
		return 0
	}
	trouble := errors.Join(err, l.member.heartbeatErr(), view.Trouble)
	f.view, f.unlisted, f.storeFails, f.took, f.known = view, err != nil, trouble != nil, time.Since(began), hub.Partitions
	// The instance remembers the checkpoints of each listing, to put them back if the store loses them.
	l.tenures.Review(l.life, view.Checkpoints)
	if l.noteTurn(trouble); !l.proven && l.isSetup(trouble) {
		l.fail(trouble)
		return 0
	}
	if err != nil {
		l.warn("could not list the consumer group; retrying", zap.Error(err))
	}

	l.repair(reconcile(l.gather(f)), view)
	f = l.gather(f)
	l.proven = l.proven || f.leaseValid && !f.unlisted
	d := l.decide(f)
	l.carryOut(d)
	return d.again
}

// gather adds the facts that change without a listing.
func (l *loop) gather(f facts) facts {
	f.now, f.writeFailed = time.Now(), l.writeFailed
	_, f.hub = l.broker.Known()
	f.leaseValid, f.yields = l.member.Valid(), l.member.Yields()
	f.leaseBack = !f.leaseValid && l.member.joined.Load() && l.member.heartbeatErr() == nil
	f.keepers, f.heirs, f.starting, f.links = map[string]bool{}, map[string]string{}, nil, links{}
	for id, k := range l.allKeepers() {
		c := k.condition()
		f.links.add(c)
		if f.keepers[id] = k.stopping(); f.keepers[id] {
			f.heirs[id] = k.get().heir
		} else if c.State == records.Starting && f.now.Sub(k.launched) < l.timings.Retry() { // a link that takes longer may never open
			f.starting = append(f.starting, id)
		}
	}
	return f
}

// reap forgets the keepers that have ended, and returns the partitions that are claimed.
func (l *loop) reap() (claimed []string) {
	for id, k := range l.allKeepers() {
		switch k.get().phase {
		case failed:
			l.writeFailed = time.Now()
			fallthrough
		case ended:
			l.update(func(*state) { delete(l.keepers, id) })
		case owning:
			claimed = append(claimed, id)
		case claiming:
		}
	}
	slices.SortFunc(claimed, records.ComparePartitions)
	return claimed
}

func (l *loop) repair(r repairs, view groupView) {
	keepers := l.allKeepers()
	for _, id := range r.recheck {
		if t := keepers[id].get().tenure; t != nil {
			t.Recheck()
		}
	}
	for _, id := range r.gone {
		keepers[id].stop(fmt.Errorf("%w: the hub no longer has it", tenure.ErrOwnershipLost))
	}
	for _, id := range r.suspend {
		keepers[id].stop(tenure.ErrSuspended)
	}
	l.releaseStrays(r.strays)
	if r.resume {
		l.member.resume(view)
	}
}

func (l *loop) carryOut(d decision) {
	keepers := l.allKeepers()
	for _, id := range d.give {
		keepers[id].set(func(s *kept) { s.heir = d.heirs[id] })
		keepers[id].stop(tenure.ErrHandedOver)
	}
	for _, p := range d.claim {
		l.launch(p.ID, p.record.Load, func(k *keeper) { k.keep(p) })
	}
	if l.member.say(d.say); d.hint {
		l.member.hint()
	}
	if d.askHub {
		l.broker.Trouble.Raise()
	}
	if d.drained {
		l.endDrain()
	}
	l.update(func(s *state) { s.decision = d })

	if d.obstacle != "" {
		l.warn("partitions are shared by count, since a peer does not share by load", zap.String("member", d.obstacle))
	}
	l.warnOf(d.idle.unowned, "partitions have no live owner")
	l.warnOf(d.idle.standing, "partitions are suspended; nobody reads them until `baton resume`")
	for _, id := range slices.Sorted(maps.Keys(d.imposed)) {
		w := d.imposed[id]
		l.warn(w.reason.Error(), zap.String("member", id), zap.Duration("for", time.Until(w.until).Round(time.Second)))
	}
}

func (l *loop) warnOf(partitions []string, message string) {
	if count := len(partitions); count > 0 {
		l.warn(message, zap.Int("count", count), zap.Strings("partitions", partitions[:min(count, 32)]))
	}
}

// launch starts a keeper, for a partition whose last owner measured a load.
func (l *loop) launch(partition string, load float64, work func(*keeper)) *keeper {
	k := &keeper{
		loop: l, partition: partition, launched: time.Now(), done: make(chan struct{}), troubled: retry.NewSignal(),
		log: l.member.log.With(zap.String("partition", partition)), meter: loadbalancer.NewMeter(load, l.timings.Probe),
	}
	k.ctx, k.stop = context.WithCancelCause(l.life)
	l.update(func(*state) { l.keepers[partition] = k })
	l.running.Go(func() {
		defer close(k.done)
		work(k)
	})
	return k
}

// releaseStrays is the one way out for a partition that names this member but has no
// keeper: a claim landed late, or a release failed.
func (l *loop) releaseStrays(partitions []string) {
	for _, id := range partitions {
		l.launch(id, 0, func(k *keeper) { k.release(nil) }).stop(tenure.ErrHandedOver)
	}
}

// depart ends the membership. On a shutdown the keepers stop by themselves, since
// their contexts descend from Run's; stopping them here could overtake
// that with another reason. The lease is renewed until the last has released.
func (l *loop) depart() {
	keepers := l.allKeepers()
	if l.member.alive.Err() == nil {
		l.member.say(records.Leaving)
	} else {
		for _, k := range keepers {
			k.stop(tenure.ErrOwnershipLost)
		}
	}
	// Deleting the member record frees a stray for Baton, but an official processor would wait for it
	// to expire. No listing follows, so the strays are those that the member knows of. A claim or a
	// release that is in flight may yet leave one. Each partition gets one try at a release after the
	// stop, so that a store which hangs delays a shutdown only once.
	l.releaseStrays(slices.DeleteFunc(l.member.strays(), func(id string) bool { return keepers[id] != nil }))
	for id, k := range keepers {
		l.running.Go(func() {
			if <-k.done; !k.get().releasedLast && slices.Contains(l.member.strays(), id) {
				l.releaseStrays([]string{id})
			}
		})
	}
	l.running.Wait()
	l.reap()

	ctx, cancel := releaseContext(l.timings)
	defer cancel()
	if err := l.member.leave(ctx); err != nil {
		l.log.Warn("could not delete the member record; peers will expel it after a lease", zap.Error(err))
	}
}
