package processor

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

// watchHub keeps the partition list and the broker's health current, and wakes
// the loop when either changes. It is apart from the loop so that a broker that
// hangs never delays a look.
func (p *Processor) watchHub() {
	known, _ := p.broker.Known()
	lost := false
	for wait := p.timings.PartitionRefresh; retry.SleepOrWake(p.life, wait, p.broker.Trouble); {
		hub, err := p.broker.Hub(p.life)
		if p.life.Err() != nil {
			return
		}
		if !slices.Equal(hub.Partitions, known.Partitions) {
			p.log.Info("the hub's partitions changed", zap.Int("partitions", len(hub.Partitions)))
			p.wake.Raise()
		}
		known = hub
		if _, health := p.broker.Known(); lost != unreachable(health, p.timings) {
			if lost = !lost; lost {
				p.log.Error("cannot reach the event hub; peers that can will take this instance's partitions", zap.Error(err))
			} else {
				p.log.Info("the event hub is reachable again")
			}
			p.wake.Raise()
		}
		if wait = p.timings.PartitionRefresh; err != nil {
			wait = 0
		}
		retry.Sleep(p.life, p.timings.Retry())
		wait -= p.timings.Retry()
	}
}

// watchProgress observes every keeper until the processor stops. It is apart from
// the loop and the tenures, so that it goes on whichever of them is stuck.
func (p *Processor) watchProgress() {
	spacing := &retry.Spacing{First: p.timings.Stall()}
	for was := newAside(p.timings); retry.Sleep(p.life, p.timings.Observation()); {
		seen, now := p.observeKeepers(spacing), time.Now()
		next := was.observe(seen, p.timings, now)
		p.board.post(func(n *notes) { n.aside = next })
		if was.cutOff != next.cutOff {
			p.wake.Raise()
		}
		if was.stands(now) != next.stands(now) {
			if p.wake.Raise(); next.stands(now) {
				p.log.Error("none of this instance's partitions can be read; peers that can will take them", zap.Duration("for", next.wait))
			}
		}
		was = next
	}
}

// observeKeepers reports the stalled partitions.
func (p *Processor) observeKeepers(spacing *retry.Spacing) sighting {
	hub, health := p.broker.Known()
	n := p.board.read()
	seen := sighting{hubFails: health.Err != nil, storeFails: n.trouble != nil, looped: n.looped}
	for _, k := range p.keepers.all() {
		s := k.read().tenureStatus()
		seen.cutOff, seen.working = seen.cutOff || s.CutOff, seen.working || s.State == tenure.Receiving || s.State == tenure.Held
		k.post(func(state *kept) {
			now := time.Now()
			state.meter.observe(s.End, p.timings.LoadSample(), &k.weights)
			state.progress.observe(s, p.timings.Stall(), hub.ProbeRound(), now)
			if state.trouble.observe(state.progress.judged(s, p.timings.Stall(), now), state.progress.since, p.timings, now) {
				k.troubled.Raise()
			}
		})
		if progress := k.read().progress; progress.stalled && spacing.Due(k.partition) {
			state, message := progress.explain(s)
			k.log.Warn(message, zap.String("state", string(state)), zap.Int64("sequence", s.Next),
				zap.Duration("for", time.Since(progress.since).Round(time.Second)), zap.Error(s.LastError))
		}
	}
	return seen
}
