package processor_test

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// setting is what holds for a whole run.
type setting struct {
	instances, partitions int // at the start
	// Faults begin faultGap apart on average, until faulty has passed.
	faulty, faultGap time.Duration
	gap              time.Duration // the mean time between bursts of events
	clockOffset      time.Duration // the store's
	// large keeps the faults short and the traffic light, since every listing of
	// every instance lists thousands of records.
	large bool
	// roundTrip and firstDelay are the hub's all along. They are no faults, and excuse
	// no warning.
	roundTrip, firstDelay time.Duration
	latest                bool // the group starts at the latest event of a hub that has some
	byLoad                bool // most instances share by load, which is skewed
	operated              bool // operators run commands
	mixed                 bool // an official processor comes and goes
}

func drawSetting(seed uint64) setting {
	d := newDice(seed).of("setting")
	s := setting{
		instances:   1 + d.of("instances").intN(5),
		partitions:  pick(d.of("partitions"), 1, 2, 3, 4, 7, 8, 12, 16),
		faulty:      faultyPhase,
		faultGap:    d.of("fault gap").between(2*time.Second, 15*time.Second),
		gap:         d.of("gap").between(200*time.Millisecond, 2*time.Second),
		clockOffset: d.of("clock").between(-10*time.Minute, 10*time.Minute),
		byLoad:      d.of("by load").chance(0.25),
		mixed:       d.of("mixed").chance(0.15),
	}
	if d.of("distant").chance(0.4) {
		s.roundTrip = d.of("round trip").between(10*time.Millisecond, 300*time.Millisecond)
	}
	if d.of("slow to start").chance(0.15) {
		s.firstDelay = d.of("first delay").between(time.Second, 12*time.Second)
	}
	// An official processor knows nothing of a start that Baton has yet to save.
	s.latest = !s.mixed && d.of("latest").chance(0.25)
	s.operated = !s.latest && d.of("operated").chance(0.4)
	return s
}

// action is what a step does, in the words of the trace.
type action string

const (
	doStart          action = "starts"
	doDrain          action = "drains and shuts down"
	doShutDown       action = "shuts down"
	doCrash          action = "crashes"
	doDieAtHint      action = "will crash between its next change and the hint"
	doFreeze         action = "is frozen"
	doStall          action = "has one slow call"
	doOutage         action = "has an outage:"
	doBreakLinks     action = "has a mute link, and the next a dropped one"
	doAddPartition   action = "is added"
	doShiftLoad      action = "the load shifts, and the cold partitions are"
	doStartOfficial  action = "starts, and keeps its claim when refused"
	doStartReleasing action = "starts, and releases when refused"
	doStopOfficial   action = "stops"
	doCrashOfficial  action = "is killed"
	doSuspend        action = "suspends and resumes"
	doReplay         action = "replays"
	doSkip           action = "skips a bad event in"
	everyone                = "everyone"
)

// step is one change to the fleet, or one fault. Its action says which fields it uses.
type step struct {
	at        time.Duration // since the run began
	action    action
	machine   string
	partition int
	length    time.Duration
	outage    outage
	cold      uint32 // a bit for each partition
	style     style
}

func (s step) String() string {
	switch s.action {
	case doStart:
		return fmt.Sprintf("%s %s, with %+v", s.machine, s.action, s.style)
	case doFreeze, doStall:
		return fmt.Sprintf("%s %s for %s", s.machine, s.action, s.length)
	case doOutage:
		return fmt.Sprintf("%s %s %s for %s", s.machine, s.action, outages[s.outage].name, s.length)
	case doBreakLinks, doAddPartition:
		return fmt.Sprintf("partition %d %s", s.partition, s.action)
	case doShiftLoad:
		return fmt.Sprintf("%s %b", s.action, s.cold)
	case doSuspend, doReplay, doSkip:
		return fmt.Sprintf("%s %s partition %d, with %s to take", s.machine, s.action, s.partition, s.length)
	default:
		return fmt.Sprintf("%s %s", s.machine, s.action)
	}
}

// plan is what a run does to the fleet. It is drawn before anything runs, so it cannot
// depend on how the run goes.
type plan struct {
	steps     []step        // in order of time
	calmAt    time.Duration // later steps only finish a fault that has begun
	officials int
}

// planner draws a plan, and follows the fleet that its steps will bring about.
type planner struct {
	plan
	setting
	dice               dice
	now                time.Duration
	workers, operators int
	victims            []step // the starts of the workers that no step ends
	official           string // the one that runs, if any
}

func drawPlan(seed uint64, s setting) plan {
	p := planner{setting: s, dice: newDice(seed).of("plan")}
	if p.byLoad {
		p.shiftLoad(p.dice.of("first load"))
	}
	for range p.instances {
		p.join()
	}
	for n := 0; p.now < p.faulty; n++ {
		d := p.dice.nth(n)
		p.now += d.of("pause").between(0, 2*p.faultGap)
		p.inject(d)
	}
	if len(p.present()) == 0 {
		p.join()
	}
	p.calmAt = p.now
	slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return p.plan
}

// add plans a step, whose time counts from now.
func (p *planner) add(s step) step {
	s.at += p.now
	p.steps = append(p.steps, s)
	return s
}

// present returns the victims that have started by now.
func (p *planner) present() []step {
	return slices.DeleteFunc(slices.Clone(p.victims), func(s step) bool { return s.at > p.now })
}

// start plans a worker on a new machine, whose name it takes unless given one.
func (p *planner) start(name string, after time.Duration) step {
	machine := fmt.Sprint("w", p.workers)
	p.workers++
	return p.add(step{at: after, action: doStart, machine: machine, style: drawStyle(p.dice.of(machine), cmp.Or(name, machine), p.setting)})
}

func (p *planner) join() { p.victims = append(p.victims, p.start("", 0)) }

func (p *planner) end(machine string, how action) {
	p.add(step{action: how, machine: machine})
	p.victims = slices.DeleteFunc(p.victims, func(s step) bool { return s.machine == machine })
}

// inject plans one fault.
func (p *planner) inject(d dice) {
	present := p.present()
	if len(present) == 0 {
		p.join()
		return
	}
	if p.mixed && d.of("changes official").chance(0.3) {
		p.changeOfficial(d.of("official"))
	}
	victim, partition := pick(d.of("victim"), present...).machine, d.of("partition").intN(p.partitions)
	length := d.of("length").between(time.Second, longestFault)
	// A long fault may exceed every bound of the watch.
	long := d.of("long").between(time.Second, max(p.faulty+longestFault-p.now, time.Second))
	if p.operated && d.of("operates").chance(0.4) {
		p.operate(d.of("operators"), partition, length)
	}
	if p.byLoad && d.of("shifts load").chance(0.3) {
		p.shiftLoad(d.of("load"))
	}
	if p.large {
		length /= 2
	}

	const others = 16
	switch kind := d.of("kind").intN(others + len(outages)); kind {
	case 0, 1, 2, 3:
		p.join()
	case 4, 5:
		p.end(victim, doDrain)
	case 6:
		p.end(victim, doShutDown)
	case 7, 8:
		p.end(victim, doCrash)
	case 9, 10:
		p.add(step{action: doFreeze, machine: victim, length: length})
	case 11:
		p.add(step{action: doStall, machine: victim, length: length})
	case 12:
		p.add(step{action: doBreakLinks, partition: partition})
	case 13:
		p.add(step{action: doAddPartition, partition: p.partitions})
		p.partitions++
	case 14:
		if !p.large {
			p.crashLoop(d.of("crash loop"), long)
		}
	case 15:
		// Only the run can tell when it dies, if at all, so the plan counts on it no more.
		p.end(victim, doDieAtHint)
		p.join()
	default:
		o := outage(kind - others)
		if !p.large && d.of(everyone).chance(0.4) {
			victim = everyone
		}
		if !p.large && outages[o].narrow {
			length = long
		}
		p.add(step{action: doOutage, machine: victim, outage: o, length: length})
	}
}

// shiftLoad chooses anew which partitions get ten times the others' events.
func (p *planner) shiftLoad(d dice) {
	var cold uint32
	for partition := range 32 {
		if d.nth(partition).chance(0.75) {
			cold |= 1 << partition
		}
	}
	p.add(step{action: doShiftLoad, cold: cold})
}

// crashLoop kills an instance every few seconds and restarts it at once under the
// same name. The last one may live.
func (p *planner) crashLoop(d dice, length time.Duration) {
	name := pick(d.of("name"), "loop0", "loop1")
	var after time.Duration
	for n := 0; after < length; n++ {
		machine := p.start(name, after).machine
		after += d.nth(n).between(2*time.Second, 7*time.Second)
		p.add(step{at: after, action: doCrash, machine: machine})
	}
	if d.of("lives").chance(0.5) {
		p.victims = append(p.victims, p.start(name, after))
	}
}

// changeOfficial starts an official processor, or sometimes ends the one that runs.
func (p *planner) changeOfficial(d dice) {
	switch {
	case p.official == "":
		p.official = fmt.Sprint("official", p.officials)
		p.officials++
		p.add(step{action: pick(d.of("manner"), doStartOfficial, doStartReleasing), machine: p.official})
	case d.of("ends").chance(0.3):
		how := doStopOfficial
		if d.of("crashes").chance(0.3) {
			how = doCrashOfficial
		}
		p.add(step{action: how, machine: p.official})
		p.official = ""
	}
}

// operate plans what an operator might do, and sometimes a rival on the same partition.
func (p *planner) operate(d dice, partition int, length time.Duration) {
	for n := 0; n == 0 || d.nth(n).of("rival").chance(0.3); n++ {
		p.add(step{
			at: d.nth(n).of("pause").between(0, time.Second), action: pick(d.nth(n).of("action"), doSuspend, doReplay, doSkip),
			machine: fmt.Sprint("operator", p.operators), partition: partition, length: length,
		})
		p.operators++
	}
}

// style is a worker's application and options. Its fields are exported so that the trace
// prints the durations with their units.
type style struct {
	Name     string
	Pace     time.Duration // the longest ordinary handler call
	Prefetch int
	ByLoad   bool
	// Clients takes partition clients, and marks events unless it Checkpoints at once or Acks each.
	Clients, Checkpoints, Acks bool
	Late                       time.Duration // the longest ordinary wait for an Ack or a done

	// The rest is for an application that calls Process instead.
	Batches, Keyed, Async, Sink, DeadLetters, OnlyPermanent bool
	Window                                                  int
	HandlerTimeout, BatchWait, FlushInterval                time.Duration
	FlushBytes                                              int64
	RefusesInFlush                                          bool // and not in Write
}

func drawStyle(d dice, name string, in setting) style {
	s := style{
		Name: name,
		// Even the slowest application catches up in the healed phase.
		Pace:     pick(d.of("pace"), 0, 20*time.Millisecond, min(300*time.Millisecond, in.gap/3)),
		Prefetch: pick(d.of("prefetch"), 1, 5, 300),
		ByLoad:   in.byLoad && d.of("by load").chance(0.9),
		Clients:  d.of("clients").chance(1.0 / 3),
	}
	late := pick(d.of("late"), 0, 100*time.Millisecond, time.Second)
	if s.Clients {
		if s.Acks = d.of("acks").chance(0.4); s.Acks {
			s.Late = late
		} else {
			s.Checkpoints = d.of("checkpoints").chance(0.5)
		}
		return s
	}
	switch d.of("handler").intN(4) {
	case 0:
		s.Async, s.Late, s.Window = true, late, pick(d.of("window"), 0, 20)
	case 1:
		s.Sink, s.RefusesInFlush = true, d.of("refuses in flush").chance(0.5)
		if s.FlushBytes = bodySize * pick[int64](d.of("flush bytes"), 0, 0, 5, 40); s.FlushBytes == 0 || d.of("both").chance(0.5) {
			s.FlushInterval = d.of("flush interval").between(500*time.Millisecond, 10*time.Second)
		}
	default:
		if s.Batches = d.of("batches").chance(0.5); s.Batches {
			s.BatchWait = d.of("batch wait").between(0, 300*time.Millisecond)
		}
		if s.Keyed = d.of("keyed").chance(0.5); s.Keyed {
			s.Window = pick(d.of("window"), 0, 10)
		}
	}
	s.DeadLetters = d.of("dead letters").chance(0.4)
	s.OnlyPermanent = s.DeadLetters && d.of("only permanent").chance(0.5)
	if timed := d.of("times out"); timed.chance(0.3) || s.Async && timed.chance(0.6) {
		// A failure must have a chance to come in time, or a poisoned event would never be told from a slow one.
		s.HandlerTimeout = d.of("timeout").between(time.Millisecond+s.Late/2, time.Second)
	}
	return s
}
