package processor_test

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
)

// planned marks the lines of a trace that are the same in every run of a seed.
const planned = "PLAN "

// play takes each step at its time, and returns those that come after limit.
func (s *scenario) play(steps []step, limit time.Duration) []step {
	for ; len(steps) > 0 && steps[0].at <= limit; steps = steps[1:] {
		time.Sleep(time.Until(s.began.Add(steps[0].at)))
		s.take(steps[0])
	}
	return steps
}

func (s *scenario) take(st step) {
	s.ledger.Note(planned + st.String())
	victims := slices.DeleteFunc(s.workers(&s.all), func(w *worker) bool { return st.machine != everyone && st.machine != w.Name })
	switch st.action {
	case doStart:
		s.start(st.machine, st.style)
	case doDrain, doShutDown:
		s.remove(victims[0]).retire(st.action == doDrain)
	case doCrash:
		s.remove(victims[0]).crash()
	case doDieAtHint:
		victims[0].diesAtHint.Store(true)
	case doFreeze:
		s.lasting(st, victims, 0, true, (*worker).Freeze, (*worker).Thaw)
	case doStall:
		victims[0].stall.Store(int64(st.length))
	case doOutage:
		s.lasting(st, victims, outages[st.outage].lingers, !outages[st.outage].sighted,
			func(w *worker) { w.suffer(st.outage, 1) }, func(w *worker) { w.suffer(st.outage, -1) })
	case doBreakLinks:
		s.breakLinks(st.partition, (st.partition+1)%s.partitions)
	case doAddPartition:
		s.hub.AddPartitions(1)
		s.partitions++
	case doShiftLoad:
		s.cold.Store(st.cold)
	case doStartOfficial, doStartReleasing:
		s.startOfficial(st.machine, st.action == doStartReleasing)
	case doCrashOfficial:
		s.official.Crash()
		fallthrough
	case doStopOfficial:
		s.pending.Go(s.official.stop)
		s.official = nil
	case doSuspend:
		s.operate(st, operator.suspendAndResume)
	case doReplay:
		s.operate(st, operator.replay)
	case doSkip:
		s.operate(st, operator.skipBadEvent)
	}
}

func (s *scenario) breakLinks(mute, dropped int) {
	s.watch.Disturb(mute)
	s.watch.Disturb(dropped)
	if level, _ := s.hub.Level(mute); level > 0 { // an official processor would never notice
		s.hub.Mute(mute)
		s.muted.Store(mute, true)
	}
	s.hub.Detach(dropped)
}

func (s *scenario) rate(partition int) float64 {
	if s.cold.Load()>>partition&1 == 1 {
		return 0.1
	}
	return 1
}

func (s *scenario) start(machine string, st style) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := startWorker(s, machine, st)
	s.all, s.serving = append(s.all, w), append(s.serving, w)
}

func (s *scenario) remove(w *worker) *worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serving = slices.DeleteFunc(s.serving, func(other *worker) bool { return other == w })
	return w
}

func (s *scenario) lasting(st step, victims []*worker, lingers time.Duration, blinding bool, begin, end func(*worker)) {
	var excuses []func()
	for _, w := range victims {
		excuses = append(excuses, s.watch.Fault(w.Name, blinding))
		w.suffered.Store(true)
		begin(w)
	}
	s.pending.Go(func() {
		time.Sleep(st.length)
		s.ledger.Note(planned + "over: " + st.String())
		for _, w := range victims {
			end(w)
		}
		time.Sleep(lingers)
		for _, endExcuse := range excuses {
			endExcuse()
		}
	})
}

// official is a running official processor.
type official struct {
	*simulation.Official
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (o *official) stop() {
	o.cancel()
	o.running.Wait()
}

func (s *scenario) startOfficial(name string, releases bool) {
	machine := simulation.NewMachine(name, s.hub, s.store)
	machine.Broker.SetRoundTrip(s.roundTrip)
	ctx, cancel := withCancel()
	o := &official{Official: simulation.NewOfficial(machine, s.ledger, groupPath), cancel: cancel}
	o.Releases = releases
	o.running.Go(func() { o.Run(ctx) })
	s.official = o
}
