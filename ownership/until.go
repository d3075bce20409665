package ownership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

// A run that ends at a place has a goal in each partition. A goal is reached when a listed checkpoint
// shows it, or when a tenure of this instance has finished and saved all before the cutoff. The
// instance gives up each partition whose goal is reached, and shares only the others.
//
// So instances need not agree on the end. One that has a later cutoff, or cannot tell from the
// checkpoint that the next event is too late, finds the partition free and reads it itself.

// endRequests bounds the requests for partitions' ends that are made at once.
const endRequests = 16

// goals has the goal of each partition whose end has been asked for.
type goals struct {
	mu  sync.Mutex
	all map[string]*goal
}

// with calls do under the lock, if the partition has a goal.
func (s *goals) with(partition string, do func(*goal)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.all[partition]; g != nil {
		do(g)
	}
}

// Progress is how far a run has got. Package processor documents the fields.
type Progress struct {
	Done, Left int64
	Unfinished []string
}

// Progress returns nil unless the run has an end, and the group has been listed.
func (i *Instance) Progress() *Progress {
	if i.config.Until == nil {
		return nil
	}
	hub, _ := i.broker.Known()
	progress, listed, keepers := &Progress{}, false, i.allKeepers()
	for _, id := range hub.Partitions {
		next, reached := int64(-1), false
		if k := keepers[id]; k != nil {
			next = k.condition().Next
		}
		i.goals.with(id, func(g *goal) {
			done, left := g.progress(next)
			progress.Done, progress.Left = progress.Done+done, progress.Left+left
			listed, reached = listed || g.listed, g.reached
		})
		if !reached {
			progress.Unfinished = append(progress.Unfinished, id)
		}
	}
	if !listed {
		return nil
	}
	return progress
}

// findEnds sets the goals before anything is read, and has a watch keep them current.
func (i *Instance) findEnds(ctx context.Context, watches *sync.WaitGroup) {
	if i.config.Until == nil {
		return
	}
	if err := i.reach(ctx, "the ends of the event hub's partitions", func(ctx context.Context) error { return i.askEnds(ctx, *i.config.Until) }); err != nil {
		i.fail(err)
	}
	later := *i.config.Until
	if later.Kind == place.Latest {
		later = place.Place{Kind: place.AtSequence} // a partition that is added from now on had no events at the start
	}
	watches.Go(func() {
		for {
			if hub, _ := i.broker.Known(); !retry.Sleep(ctx, max(i.timings.Probe/2, hub.ProbeRound())) {
				return
			}
			if err := i.askEnds(ctx, later); err != nil && ctx.Err() == nil {
				i.warn("cannot read a partition's end, so the run cannot finish; retrying", zap.Error(err))
			}
		}
	})
}

// askEnds aims each goal that is missing, or whose cutoff lies beyond the partition's end.
func (i *Instance) askEnds(ctx context.Context, until place.Place) error {
	hub, _ := i.broker.Known()
	var requests errgroup.Group
	requests.SetLimit(endRequests)
	for _, id := range hub.Partitions {
		open := true
		if i.goals.with(id, func(g *goal) { open = !g.reached && g.awaitsEvents() }); !open {
			continue
		}
		requests.Go(func() error {
			surelyPast := time.Now().Add(-i.timings.Probe) // the hub's clock may be behind this one
			end, err := i.broker.Partition(ctx, id)
			if err != nil {
				return err
			}
			i.goals.mu.Lock()
			defer i.goals.mu.Unlock()
			if i.goals.all[id] == nil {
				i.goals.all[id] = &goal{}
			}
			i.goals.all[id].aim(until, end, surelyPast)
			return nil
		})
	}
	return requests.Wait()
}

// cutoff returns the function that gives a tenure its cutoff, or nil if the run has no end.
func (k *keeper) cutoff() func() tenure.Cutoff {
	if k.config.Until == nil {
		return nil
	}
	return func() (cutoff tenure.Cutoff) {
		k.goals.with(k.partition, func(g *goal) { cutoff = g.cutoff })
		return cutoff
	}
}

// noteCutoff takes the outcome of an ownership's last tenure, once the partition is released.
func (k *keeper) noteCutoff(outcome tenure.Outcome) {
	if !errors.Is(outcome.Reason, tenure.ErrAtCutoff) {
		return
	}
	switch {
	case outcome.Finished:
		k.goals.with(k.partition, func(g *goal) { g.saved = &outcome.Checkpoint.Position })
	case outcome.Unsaved == nil && outcome.Unmarked > 0 && k.member.Valid():
		// Another tenure would deliver the same events to the same effect.
		k.config.End(fmt.Errorf("partition %s: the application did not mark its last events, from sequence number %d: mark them when delivery stops, at the latest",
			k.partition, outcome.Checkpoint.SequenceNumber+1))
	}
	k.wake.Raise()
}

// decide is the planner's decision, on the partitions that the run has yet to finish.
func (l *loop) decide(f facts) decision {
	if l.config.Until == nil || f.unlisted {
		return l.planner.decide(f)
	}
	open := l.reviewGoals(f)
	if l.judgeRun(open, f); l.life.Err() != nil {
		return decision{say: records.Leaving}
	}
	f.view.Partitions = slices.DeleteFunc(slices.Clone(f.view.Partitions), func(p partitionView) bool {
		_, kept := f.keepers[p.ID]
		_, wanted := open[p.ID]
		return !kept && !wanted
	})
	d := l.planner.decide(f)
	for _, p := range f.view.Partitions {
		// The planner may be leaving it to a peer that has no more need of it.
		free := open[p.ID].freeSince
		_, kept := f.keepers[p.ID]
		able := f.leaseValid && !f.leaving && d.say != records.Impaired
		if able && !kept && !free.IsZero() && f.now.Sub(free) >= l.timings.Retry() && !slices.ContainsFunc(d.claim, func(c partitionView) bool { return c.ID == p.ID }) {
			d.claim = append(d.claim, p)
		}
	}
	// A peer's checkpoint comes with no hint, so the group cannot rest.
	if d.again = min(d.again, l.timings.Heartbeat); len(f.keepers) == 0 {
		d.again = min(d.again, l.timings.Retry())
	}
	return d
}

// reviewGoals takes a listing, and returns copies of the goals that are not reached.
func (l *loop) reviewGoals(f facts) map[string]goal {
	hub, _ := l.broker.Known()
	open, keepers := map[string]goal{}, l.allKeepers()
	for _, p := range f.view.Partitions {
		checkpoint, condition := f.view.Checkpoints[p.ID], tenure.Condition{}
		if k := keepers[p.ID]; k != nil {
			condition = k.condition()
		}
		if !checkpoint.Exists() {
			checkpoint.Position = records.Beginning
		}
		l.goals.with(p.ID, func(g *goal) {
			if g.note(checkpoint, hub, l.config.Tenures.Resume != nil); !checkpoint.Exists() {
				g.reached = g.needsNoTenure(l.tenures.StartOf(p.ID), p.Owner != "" && p.record.Epoch == 0)
			}
			g.obstacle = obstacleOf(p, condition, g)
			g.blockedSince = since(g.blockedSince, g.obstacle != nil, f.now)
			if g.freeSince = since(g.freeSince, p.Owner == "" && !p.Suspension.Exists(), f.now); !g.reached {
				open[p.ID] = *g
			}
		})
	}
	return open
}

// obstacleOf says why a partition may need a person before it moves. Its condition is zero unless it is kept here.
func obstacleOf(p partitionView, c tenure.Condition, g *goal) error {
	trouble := p.record.Trouble
	switch {
	case p.Suspension.Exists() && p.Suspension.Holder == "": // any other ends with the command that holds it
		return fmt.Errorf("partition %s is suspended: run `baton resume`", p.ID)
	case p.Owner != "" && (trouble.State == records.Held || trouble.State == records.Failed):
		if c.Err != nil {
			return fmt.Errorf("partition %s is %s: %w", p.ID, trouble.State, c.Err)
		}
		return fmt.Errorf("partition %s is %s on %s: %s", p.ID, trouble.State, p.Owner, trouble.Error)
	case !c.Probed.IsZero() && c.Lag == 0 && c.End < g.cutoff.Sequence-1 && !g.awaitsEvents():
		return fmt.Errorf("partition %s now ends at sequence number %d, before the run does, as after a forced geo failover: run again", p.ID, c.End)
	}
	return nil
}

// judgeRun ends the run if every goal is reached, or if an obstacle has outlasted the retries that
// might heal it. The partitions that can finish do so first, unless they wait for events to be sent.
func (l *loop) judgeRun(open map[string]goal, f facts) {
	var obstacles []error
	lasting := false
	for _, id := range f.known {
		aimed := false
		l.goals.with(id, func(g *goal) { aimed = g.listed })
		switch g, unfinished := open[id]; {
		case g.obstacle != nil:
			obstacles = append(obstacles, g.obstacle)
			lasting = lasting || f.now.Sub(g.blockedSince) >= l.timings.Stall()
		case !aimed, unfinished && !g.awaitsEvents():
			return
		}
	}
	if len(open) == 0 || lasting {
		l.config.End(errors.Join(obstacles...))
	} else if len(obstacles) > 0 {
		l.warn("the run cannot reach its end, and will fail if that lasts "+l.timings.Stall().String(), zap.Error(errors.Join(obstacles...)))
	}
}
