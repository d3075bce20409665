package processor

import (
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
	"github.com/ehbaton/baton/ownership"
	"github.com/ehbaton/baton/partitionclient"
)

// loop is one member's life: it gathers facts, and carries out what decide.go makes of
// them. It only starts and stops keepers and never waits for one, so no partition can
// delay it.
type loop struct {
	p        *Processor
	settings tenure.Settings
	member   *ownership.Member
	planner  *planner
	running  sync.WaitGroup // the keepers

	everLooked  bool
	claimFailed time.Time
}

func (l *loop) serve() {
	p := l.p
	p.log.Info("joining the consumer group", zap.String("owner", l.member.ID()), zap.String("group", l.settings.Group.Path()))
	for l.member.Alive().Err() == nil {
		began := time.Now()
		wait := l.turn()
		if !retry.Sleep(p.life, p.timings.TurnGap()) || !retry.SleepOrWake(p.life, wait-time.Since(began), p.wake) {
			break
		}
	}
	l.depart()
}

// turn looks once and acts, and returns how soon to look again.
func (l *loop) turn() time.Duration {
	p := l.p
	f := facts{self: l.member.ID(), leaving: p.leaving.Err() != nil, claimed: l.reap()}
	if f.leaving {
		l.member.Say(records.Leaving) // peers need not wait for the listing
	}
	hub, _ := p.broker.Known()
	began := time.Now()
	view, err := l.member.Look(p.life, hub.Partitions)
	if p.life.Err() != nil {
		return 0
	}
	f.view, f.blind, f.took, f.known = view, err != nil, time.Since(began), hub.Partitions
	l.checkPositions(view, hub)

	trouble := errors.Join(err, l.member.Err(), view.Trouble)
	p.board.turned(trouble)
	if !l.everLooked && p.isSetup(trouble) {
		p.stop(fmt.Errorf("cannot read %s: %w", p.path, trouble))
		return 0
	}
	if err != nil {
		p.spacing.Warn(p.log, "", "could not list the consumer group; retrying", zap.Error(err))
	}

	l.repair(reconcile(l.gather(f)), view)
	f = l.gather(f)
	l.everLooked = l.everLooked || f.valid && !f.blind
	d := l.planner.decide(f)
	l.carryOut(d)
	return d.again
}

// gather adds the facts that change without a look.
func (l *loop) gather(f facts) facts {
	f.now, f.claimFailed, f.aside = time.Now(), l.claimFailed, l.p.board.read().aside
	_, f.hub = l.p.broker.Known()
	f.valid, f.yields = l.member.Held(), l.member.Yields()
	f.mended = !f.valid && l.member.Joined() && l.member.Err() == nil
	f.stopping, f.heirs, f.starting = map[string]bool{}, map[string]string{}, nil
	for id, k := range l.p.keepers.all() {
		if f.stopping[id] = k.stopping(); f.stopping[id] {
			f.heirs[id] = k.read().heir
		} else if k.starting() {
			f.starting = append(f.starting, id)
		}
	}
	return f
}

// reap forgets the keepers that have ended, and returns the partitions that are claimed.
func (l *loop) reap() []string {
	keepers := l.p.keepers.all()
	for id, k := range keepers {
		switch phase := k.read().phase; phase {
		case ended, failed:
			if l.p.keepers.remove(id); phase == failed {
				l.claimFailed = time.Now()
			}
			fallthrough
		case claiming:
			delete(keepers, id)
		case owning:
		}
	}
	return slices.SortedFunc(maps.Keys(keepers), records.ComparePartitions)
}

func (l *loop) repair(r repairs, view ownership.View) {
	keepers := l.p.keepers.all()
	for _, id := range r.doubt {
		keepers[id].doubt()
	}
	for _, id := range r.gone {
		keepers[id].stop(fmt.Errorf("%w: the hub no longer has it", partitionclient.ErrOwnershipLost))
	}
	for _, id := range r.suspend {
		keepers[id].stop(partitionclient.ErrSuspended)
	}
	l.releaseStrays(r.strays)
	if r.resume {
		l.member.Resume(view)
	}
}

func (l *loop) carryOut(d decision) {
	p, keepers := l.p, l.p.keepers.all()
	for _, id := range d.give {
		keepers[id].post(func(s *kept) { s.heir = d.heirs[id] })
		keepers[id].stop(partitionclient.ErrHandedOver)
	}
	for _, partition := range d.claim {
		l.launch(partition.ID, func(k *keeper) { k.keep(partition) })
	}
	l.member.Say(d.say)
	if d.hint {
		l.member.Hint()
	}
	if d.askHub {
		p.broker.Trouble.Raise()
	}
	if d.drained {
		p.endDrain()
	}

	p.board.post(func(n *notes) { n.idle, n.byLoad, n.rest = d.idle, d.byLoad, d.again })
	if d.obstacle != "" {
		p.spacing.Warn(p.log, "", "partitions are shared by count, since a peer does not share by load", zap.String("member", d.obstacle))
	}
	l.warnOf(d.idle.unowned, "partitions have no live owner")
	l.warnOf(d.idle.forgettable, "partitions are suspended; nobody reads them until `baton resume`")
	for _, b := range d.benched {
		p.spacing.Warn(p.log, "", b.why, zap.String("member", b.member), zap.Duration("for", b.wait))
	}
}

func (l *loop) warnOf(partitions []string, message string) {
	if count := len(partitions); count > 0 {
		l.p.spacing.Warn(l.p.log, "", message, zap.Int("count", count), zap.Strings("partitions", partitions[:min(count, 32)]))
	}
}

func (l *loop) launch(partition string, work func(*keeper)) *keeper {
	k := l.newKeeper(partition)
	l.p.keepers.add(k)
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
		l.launch(id, func(k *keeper) { k.release(nil) }).stop(partitionclient.ErrHandedOver)
	}
}

// depart ends the membership. On a shutdown the keepers stop by themselves, since
// their contexts descend from the processor's; stopping them here could overtake
// that with another reason. The lease is renewed until the last has released.
func (l *loop) depart() {
	keepers := l.p.keepers.all()
	if l.member.Alive().Err() == nil {
		l.member.Say(records.Leaving)
	} else {
		for _, k := range keepers {
			k.stop(partitionclient.ErrOwnershipLost)
		}
	}
	// No look follows, so the strays are those that the member knows of. A keeper may yet
	// leave one, but one release after the stop is enough.
	l.releaseStrays(slices.DeleteFunc(l.member.Strays(), func(id string) bool { return keepers[id] != nil }))
	for id, k := range keepers {
		l.running.Go(func() {
			if <-k.done; !k.read().releasedLast && slices.Contains(l.member.Strays(), id) {
				l.releaseStrays([]string{id})
			}
		})
	}
	l.running.Wait()
	l.reap()

	ctx, cancel := releaseContext(l.p.timings)
	defer cancel()
	if err := l.member.Leave(ctx); err != nil {
		l.p.log.Warn("could not delete the member record; peers will expel it after a lease", zap.Error(err))
	}
}
