package processor_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
)

// inject starts one fault.
func (s *scenario) inject() {
	serving := s.workers(&s.serving)
	if len(serving) == 0 {
		s.join()
		return
	}
	if s.mixed && s.dice.chance(0.3) {
		s.changeOfficial()
	}
	w := serving[s.dice.intN(len(serving))]
	length, partition := s.dice.between(time.Second, longestFault), s.dice.intN(s.partitions)
	if s.operated && s.dice.chance(0.4) {
		s.operate(partition, length)
	}
	if s.byLoad && s.dice.chance(0.3) {
		s.shiftLoad()
	}
	if s.large {
		length /= 2
	}

	const others = 16
	switch roll := s.dice.intN(others + len(outages)); roll {
	case 0, 1, 2, 3:
		s.join()
	case 4, 5:
		s.remove(w, "drain and shut down").retire(true)
	case 6:
		s.remove(w, "shut down").retire(false)
	case 7, 8:
		s.remove(w, "crash").crash()
	case 9, 10:
		s.lasting([]*worker{w}, w.Name+": frozen", length, 0, true, (*worker).Freeze, (*worker).Thaw)
	case 11:
		s.ledger.Note(fmt.Sprintf("FAULT %s: one call takes %s", w.Name, length))
		w.stall.Store(int64(length))
	case 12:
		next := (partition + 1) % s.partitions
		s.ledger.Note(fmt.Sprintf("FAULT partition %d: link mute; partition %d: link dropped", partition, next))
		s.watch.Disturb(partition)
		s.watch.Disturb(next)
		if level, _ := s.hub.Level(partition); level > 0 { // an official processor would never notice
			s.hub.Mute(partition)
			s.muted.Store(partition, true)
		}
		s.hub.Detach(next)
	case 13:
		s.ledger.Note("FAULT a partition is added")
		s.hub.AddPartitions(1)
		s.partitions++
	case 14:
		if !s.large {
			s.crashLoop(s.longFault())
		}
	case 15:
		w.diesAtHint.Store(true)
		s.join()
	default:
		s.beginOutage(outage(roll-others), w, length)
	}
}

// shiftLoad chooses anew which partitions get ten times the others' events.
func (s *scenario) shiftLoad() {
	var cold uint32
	for partition := range 32 {
		if s.dice.chance(0.75) {
			cold |= 1 << partition
		}
	}
	s.cold.Store(cold)
	s.ledger.Note(fmt.Sprintf("FAULT the load shifts: the cold partitions are %b", cold))
}

func (s *scenario) rate(partition int) float64 {
	if s.cold.Load()>>partition&1 == 1 {
		return 0.1
	}
	return 1
}

// longFault returns a length that may exceed every bound of the watch.
func (s *scenario) longFault() time.Duration {
	return s.dice.between(time.Second, max(time.Until(s.faultsEnd), time.Second))
}

func (s *scenario) remove(w *worker, how string) *worker {
	s.ledger.Note("FAULT " + w.Name + ": " + how)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serving = slices.DeleteFunc(s.serving, func(other *worker) bool { return other == w })
	return w
}

func (s *scenario) beginOutage(o outage, w *worker, length time.Duration) {
	kind, victims, who := outages[o], []*worker{w}, w.Name
	if !s.large && s.dice.chance(0.4) {
		victims, who = s.workers(&s.all), "everyone"
	}
	if !s.large && kind.narrow {
		length = s.longFault()
	}
	s.lasting(victims, who+": "+kind.name, length, kind.lingers, !kind.sighted,
		func(w *worker) { w.suffer(o, 1) }, func(w *worker) { w.suffer(o, -1) })
}

func (s *scenario) lasting(victims []*worker, what string, length, lingers time.Duration, blinding bool, begin, end func(*worker)) {
	s.ledger.Note(fmt.Sprintf("FAULT %s for %s", what, length))
	var excuses []func()
	for _, w := range victims {
		excuses = append(excuses, s.watch.Fault(w.Name, blinding))
		w.suffered.Store(true)
		begin(w)
	}
	s.pending.Go(func() {
		time.Sleep(length)
		s.ledger.Note("HEALED " + what)
		for _, w := range victims {
			end(w)
		}
		time.Sleep(lingers)
		for _, endExcuse := range excuses {
			endExcuse()
		}
	})
}

// crashLoop kills an instance every few seconds and restarts it at once under the
// same name. The last one may live.
func (s *scenario) crashLoop(length time.Duration) {
	dice, end := s.dice.fork(), time.Now().Add(length)
	name := fmt.Sprint("loop", dice.intN(2))
	s.ledger.Note(fmt.Sprintf("FAULT %s: crash loop for %s", name, length))
	s.pending.Go(func() {
		for time.Now().Before(end) {
			w := s.start(name, dice.fork())
			time.Sleep(dice.between(2*time.Second, 7*time.Second))
			s.remove(w, "crash").crash()
		}
		if s.ledger.Note("HEALED " + name + ": crash loop"); dice.chance(0.5) {
			s.serve(s.start(name, dice.fork()))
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

// changeOfficial starts an official processor, or sometimes ends the one that runs.
func (s *scenario) changeOfficial() {
	switch o := s.official; {
	case o == nil:
		machine := simulation.NewMachine(fmt.Sprint("official", s.officials), s.hub, s.store)
		machine.Broker.SetRoundTrip(s.roundTrip)
		o = &official{Official: simulation.NewOfficial(machine, s.ledger, groupPath)}
		o.Releases = s.dice.chance(0.5)
		s.ledger.Note(fmt.Sprintf("FAULT %s starts; it releases when refused: %t", o.Name, o.Releases))
		var ctx context.Context
		ctx, o.cancel = withCancel()
		o.running.Go(func() { o.Run(ctx) })
		s.official = o
		s.officials++
	case s.dice.chance(0.3):
		how := "stops"
		if s.dice.chance(0.3) {
			how = "crashes"
			o.Crash()
		}
		s.ledger.Note("FAULT " + o.Name + " " + how)
		s.pending.Go(o.stop)
		s.official = nil
	}
}
