package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/loadbalancer"
	"github.com/ehbaton/baton/ownership"
	"github.com/ehbaton/baton/partitionclient"
)

// loop is one membership of the group: look, decide, act. It only starts and
// stops holdings and never waits for one, so no partition can delay it.
type loop struct {
	*Processor
	settings tenure.Settings
	member   *ownership.Member
	workers  sync.WaitGroup

	standings   *standings
	everLooked  bool
	claimFailed time.Time
	// impairedSince is when each impaired peer was first seen so.
	impairedSince map[string]time.Time
	// unownedSince is when each partition was first seen with no live owner.
	unownedSince map[string]time.Time
	// last is the previous view, and moved is when it last differed.
	last  loadbalancer.View
	moved time.Time
}

func (l *loop) serve() {
	timings := l.timings
	l.log.Info("joining the consumer group", zap.String("owner", l.member.ID()), zap.String("group", l.settings.Group.Path()))
	for l.member.Alive().Err() == nil {
		began := time.Now()
		wait := l.turn()
		// The short pause merges the wake-ups of holdings that end together.
		if !retry.Sleep(l.life, timings.HandoffPoll/10) || !retry.SleepOrWake(l.life, wait-time.Since(began), l.wake) {
			break
		}
	}
	l.depart()
}

// turn looks once and acts, and returns how soon to look again.
func (l *loop) turn() time.Duration {
	timings := l.timings
	leaving := l.leaving.Err() != nil
	if leaving {
		l.member.Say(records.Leaving)
	}
	// A listing says nothing about a write that ends after it began. So holdings
	// are forgotten only here, and only claims already made are checked against it.
	claimed := l.reap()
	hub, _ := l.broker.Known()
	began := time.Now()
	view, err := l.member.Look(l.life, hub.Partitions)
	if l.life.Err() != nil {
		return 0
	}
	took := time.Since(began)
	trouble := errors.Join(err, l.member.Err(), view.Trouble)
	l.turned(trouble)
	if !l.everLooked && l.isSetup(trouble) {
		l.stop(fmt.Errorf("cannot read %s: %w", l.path, trouble))
		return 0
	}
	if err != nil {
		l.spacing.Warn(l.log, "", "could not list the consumer group; retrying", zap.Error(err))
		l.carryOnBlind(view, claimed, leaving)
		return timings.Retry()
	}

	l.reconcile(view, claimed, hub.Partitions)
	l.standings.update(view)
	l.watchUnowned(view)
	l.member.Resume(view)
	if !l.member.Held() {
		return timings.Heartbeat // the member wakes the loop when its lease is back
	}
	l.everLooked = true
	moving := l.act(view, hub.Partitions, leaving, took)
	if leaving && (len(l.holdings) == 0 || view.Takers == 0) {
		l.endDrain()
	}
	return l.pace(view, moving)
}

// carryOnBlind is a turn without a listing. The member could take nothing, so it
// stops asking. What it has it can still read: after a pause, each tenure confirms
// its own ownership.
func (l *loop) carryOnBlind(view ownership.View, claimed map[string]*holding, leaving bool) {
	_, state := l.state(leaving)
	l.member.Say(state)
	if l.member.Joined() && !l.member.Held() && l.member.Err() == nil {
		for _, h := range claimed {
			h.doubt()
		}
		l.member.Resume(view)
	}
}

// reap forgets the holdings that have ended, and returns those that hold a claim.
func (l *loop) reap() map[string]*holding {
	claimed := map[string]*holding{}
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, h := range l.holdings {
		switch h.phase() {
		case ended:
			delete(l.holdings, id)
		case failed:
			delete(l.holdings, id)
			l.claimFailed = time.Now()
		case holdingClaim:
			claimed[id] = h
		case claiming:
		}
	}
	return claimed
}

// reconcile puts right whatever differs between the store and the holdings.
func (l *loop) reconcile(view ownership.View, claimed map[string]*holding, known []string) {
	for _, p := range view.Partitions {
		mine := p.Owner == l.member.ID()
		if h := claimed[p.ID]; h != nil && !mine {
			h.doubt()
		}
		if mine && l.holdings[p.ID] == nil {
			l.launch(p.ID, (*holding).releaseStray).stop(partitionclient.ErrHandedOver)
		}
	}
	for id, h := range l.holdings {
		if !hasPartition(known, id) {
			h.stop(fmt.Errorf("%w: the hub no longer has it", partitionclient.ErrOwnershipLost))
		}
	}
	if len(view.Partitions) > len(known) {
		l.broker.Trouble.Raise() // a peer knows of partitions that were added
	}
}

func hasPartition(sorted []string, id string) bool {
	_, found := slices.BinarySearchFunc(sorted, id, records.ComparePartitions)
	return found
}

// state returns this instance's part in the group, for the balancer and for peers.
func (l *loop) state(leaving bool) (loadbalancer.State, records.State) {
	switch {
	case leaving:
		return loadbalancer.Leaving, records.Leaving
	case l.standings.onProbation() || l.impaired() || l.standsAside():
		return loadbalancer.Impaired, records.Impaired
	}
	return loadbalancer.Active, records.Active
}

// act carries out the plan for a view, and reports whether partitions are moving.
func (l *loop) act(view ownership.View, known []string, leaving bool, took time.Duration) bool {
	self, state := l.state(leaving)
	group := l.standings.exclude(l.describe(view, self))
	if !slices.Equal(group.Instances, l.last.Instances) || !slices.Equal(group.Partitions, l.last.Partitions) {
		l.last, l.moved = group, time.Now()
	}
	probation := l.standings.onProbation()
	if !l.canJudge(view) && self == loadbalancer.Active || probation {
		l.member.Say(state)
		return true
	}

	plan := loadbalancer.Decide(group)
	free := slices.ContainsFunc(group.Partitions, func(p loadbalancer.Partition) bool { return p.Owner == "" })
	var short []string
	if free || len(plan.Give) > 0 {
		short = loadbalancer.Short(group)
	}
	l.standings.charge(view, short, free, took)
	for _, id := range l.standings.ration(plan.Give, short, free) {
		l.holdings[id].stop(partitionclient.ErrHandedOver)
	}
	if !l.impaired() {
		for _, p := range view.Partitions {
			if slices.Contains(plan.Claim, p.ID) && hasPartition(known, p.ID) {
				l.launch(p.ID, func(h *holding) { h.hold(p) })
			}
		}
	}
	// A peer stops a partition for a waiting member, so one that could not read it
	// does not ask.
	if state == records.Active && plan.Balance < 0 && !l.cutOff.Load() && time.Since(l.claimFailed) > l.timings.Heartbeat {
		state = records.Waiting
	}
	l.member.Say(state)
	return plan.Balance != 0 || free || slices.ContainsFunc(group.Partitions, func(p loadbalancer.Partition) bool { return p.Stopping })
}

// describe is the view with this instance in it. For its own partitions the
// holdings are newer than any listing.
func (l *loop) describe(view ownership.View, self loadbalancer.State) loadbalancer.View {
	id := l.member.ID()
	group := loadbalancer.View{
		Self:       id,
		Instances:  append(slices.Clip(view.Peers), loadbalancer.Instance{ID: id, State: self}),
		Partitions: make([]loadbalancer.Partition, len(view.Partitions)),
	}
	for i, p := range view.Partitions {
		group.Partitions[i] = p.Partition
		if h := l.holdings[p.ID]; h != nil {
			group.Partitions[i] = loadbalancer.Partition{ID: p.ID, Owner: id, Stopping: h.stopping()}
		}
	}
	return group
}

// canJudge reports whether this instance knows that it could read more
// partitions. When the broker fails for all, instances notice at different times,
// and again when it returns. To take an impaired peer's share, an instance must
// have reached the broker since, and have had no failure of its own for a while.
func (l *loop) canJudge(view ownership.View) bool {
	_, health := l.broker.Known()
	sure := health.Err == nil
	since := map[string]time.Time{}
	for _, peer := range view.Peers {
		if peer.State != loadbalancer.Impaired {
			continue
		}
		seen, before := l.impairedSince[peer.ID]
		if !before {
			seen = time.Now()
		}
		since[peer.ID] = seen
		if !health.LastSuccess.After(seen) {
			l.broker.Trouble.Raise()
			sure = false
		}
		sure = sure && time.Since(health.LastFailure) > 2*l.timings.Call()
	}
	l.impairedSince = since
	return sure
}

// pollPartitions is the size above which the handoff poll stretches, so that the
// bytes listed each second stop growing with the hub.
const pollPartitions = 400

// pace returns how soon to look again.
func (l *loop) pace(view ownership.View, moving bool) time.Duration {
	timings := l.timings
	wait := view.Again
	if slices.ContainsFunc(view.Peers, func(i loadbalancer.Instance) bool { return i.State == loadbalancer.Foreign }) {
		// One that takes a partition cannot attach until we see that and let go.
		wait = min(wait, timings.Retry())
	}
	if l.standings.expectsNewcomer() {
		wait = min(wait, timings.Retry())
	}
	if moving {
		stuck := max(0, time.Since(l.moved)-timings.Lease)
		poll := timings.HandoffPoll * time.Duration(max(len(view.Partitions), pollPartitions)) / pollPartitions
		wait = min(wait, poll+stuck/10)
	}
	return max(wait, timings.HandoffPoll)
}

func (l *loop) launch(partition string, work func(*holding)) *holding {
	h := newHolding(l, partition)
	l.mu.Lock()
	l.holdings[partition] = h
	l.mu.Unlock()
	l.workers.Go(func() {
		defer close(h.done)
		work(h)
	})
	return h
}

// depart ends the membership. On a shutdown the holdings stop by themselves, since
// their contexts descend from the processor's; stopping them here could overtake
// that with another reason. The lease is renewed until the last has been released.
func (l *loop) depart() {
	if l.member.Alive().Err() == nil {
		l.member.Say(records.Leaving)
		l.releaseStrays()
	} else {
		for _, h := range l.holdings {
			h.stop(partitionclient.ErrOwnershipLost)
		}
	}
	l.workers.Wait()
	l.reap()

	ctx, cancel := l.releaseContext()
	defer cancel()
	if err := l.member.Leave(ctx); err != nil {
		l.log.Warn("could not delete the member record; peers will expel it after a lease", zap.Error(err))
	}
}

// releaseStrays gives one last release to each partition that a failed claim or
// release may have left in this member's name. A holding may be in the middle of
// such a failure, so it is judged only once it has ended.
func (l *loop) releaseStrays() {
	for id, h := range l.holdings {
		l.workers.Go(func() {
			<-h.done
			if !h.releasedLast && slices.Contains(l.member.Strays(), id) {
				newHolding(l, id).releaseStray()
			}
		})
	}
	for _, id := range l.member.Strays() {
		if l.holdings[id] == nil {
			l.launch(id, (*holding).releaseStray)
		}
	}
}

// releaseContext is short, and independent of every caller's context.
func (p *Processor) releaseContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), p.timings.Lease/5)
}

// turned notes that the loop is alive, and what troubles it.
func (p *Processor) turned(trouble error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lastErr == nil {
		p.failingSince = time.Now()
	}
	p.looped, p.lastErr = time.Now(), trouble
}
