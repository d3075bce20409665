package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Bounds are the times that a [Watch] allows.
type Bounds struct {
	// Settle is how long after its last fault an instance counts as sound, and a
	// partition as undisturbed.
	Settle time.Duration
	// Progress is how long events may wait while an instance is sound and the
	// partition's owner has no fault.
	Progress time.Duration
	// Report is how long events may wait, whatever the faults, without a report from
	// an instance that can see the group. A new owner knows nothing of the wait before
	// it, so across a change of owner the bound is Relayed.
	Report, Relayed time.Duration
	// Discovery is how long an added partition may be unknown to the instances.
	Discovery time.Duration
	// ForeignExpiry is how long an official processor's claims outlast it.
	ForeignExpiry time.Duration
}

// Instance is what an operator can ask of a processor.
type Instance interface {
	// Readiness returns nil while the readiness probe passes.
	Readiness() error
	// Unhealthy and Unowned report what its status says of a partition.
	Unhealthy(partition string) bool
	Unowned(partition string) bool
}

// Watch checks progress and honest reporting while faults last. Like the ledger
// that takes its violations, it sees the instances only from outside.
type Watch struct {
	ledger *Ledger
	hub    *Hub
	bounds Bounds

	stalls []stall // by partition; Check's

	mu        sync.Mutex // never held while an instance is asked anything
	instances map[string]*watched
	disturbed map[string]time.Time // by partition
	operated  map[string]int       // by partition: the operators at work
}

// watched is one instance and its faults.
type watched struct {
	Instance
	machine *Machine
	// blindness is the faults that keep it from seeing the store or the hub.
	faults, blindness    spell
	leaving              bool
	warned, unreadyUntil time.Time
}

// spell counts the faults of a kind, and remembers when one last began or ended.
type spell struct {
	active  int
	changed time.Time
}

func (s *spell) add(delta int) { s.active, s.changed = s.active+delta, time.Now() }

// over returns the time since the last fault, which is zero during one.
func (s spell) over() time.Duration {
	if s.active > 0 {
		return 0
	}
	return time.Since(s.changed)
}

// stall has the start of each of a partition's clocks.
type stall struct {
	waiting   time.Time // events wait, and none is finished
	unexcused time.Time // and no fault explains it
	silent    time.Time // and nobody says so
	known     time.Time // the instances must know of the partition
	// owner is the latest machine to own it, which may have died between two checks.
	owner string
	live  bool
	moved time.Time // when either last changed
}

// NewWatch starts to watch the hub's partitions.
func NewWatch(ledger *Ledger, hub *Hub, bounds Bounds) *Watch {
	w := &Watch{
		ledger: ledger, hub: hub, bounds: bounds,
		instances: map[string]*watched{}, disturbed: map[string]time.Time{}, operated: map[string]int{},
	}
	for range hub.Sent() {
		w.stalls = append(w.stalls, stall{waiting: time.Now()})
	}
	return w
}

func (w *Watch) update(machine string, change func(*watched)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(w.instances[machine])
}

// Join adds an instance, which is sound once it has had time to settle.
func (w *Watch) Join(machine *Machine, instance Instance) {
	w.mu.Lock()
	defer w.mu.Unlock()
	start := spell{changed: time.Now()}
	w.instances[machine.Name] = &watched{Instance: instance, machine: machine, faults: start, blindness: start}
}

// Leave says that an instance has crashed or was told to stop. That counts as a
// fault of an instant, since its partitions must go on without it.
func (w *Watch) Leave(machine string) {
	w.update(machine, func(i *watched) {
		i.leaving = true
		i.faults.add(0)
	})
}

// Fault begins a fault of an instance. It is blinding if the instance cannot then
// tell what goes on in the store or the hub.
func (w *Watch) Fault(machine string, blinding bool) (end func()) {
	add := func(delta int) {
		w.update(machine, func(i *watched) {
			if i.faults.add(delta); blinding {
				i.blindness.add(delta)
			}
		})
	}
	add(1)
	return func() { add(-1) }
}

// AllowUnready lets an instance fail its readiness probe for a while, and excuses
// nothing else.
func (w *Watch) AllowUnready(machine string, d time.Duration) {
	w.update(machine, func(i *watched) { i.unreadyUntil = later(i.unreadyUntil, time.Now().Add(d)) })
}

func (w *Watch) mayBeUnready(machine string) (may bool) {
	w.update(machine, func(i *watched) { may = time.Now().Before(i.unreadyUntil) })
	return may
}

// Disturb records a fault of a partition's link.
func (w *Watch) Disturb(partition int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.disturbed[strconv.Itoa(partition)] = time.Now()
}

// sound reports whether an instance has had no fault for a while, and is staying.
func (w *Watch) sound(i watched) bool { return !i.leaving && i.faults.over() >= w.bounds.Settle }

// Warned takes an instance's warning, and the partition that it names, if any.
func (w *Watch) Warned(machine, partition, message string) {
	var sound bool
	w.update(machine, func(i *watched) { i.warned, sound = time.Now(), w.sound(*i) })
	if partition == "" || !sound {
		return
	}
	if p := w.observe(partition); p.machine == machine && w.undisturbed(p) {
		w.violate(FalseAlarm, fmt.Sprintf("%s has had no fault, but warns of partition %s: %s", machine, partition, message))
	}
}

// sight is a partition as the ledger has it.
type sight struct {
	id string
	// machine is the owner's, even if it has crashed. It is empty for none.
	machine            string
	robbed             string
	official, operated bool
	finished           int64
	unstarted          bool // a start at "latest" is not saved, so nothing is owed yet
	advanced, meddled  time.Time
	setback            time.Time
	disturbed          time.Time
}

func (w *Watch) observe(partition string) sight {
	p := sight{id: partition}
	w.mu.Lock()
	if p.disturbed, p.operated = w.disturbed[partition], w.operated[partition] > 0; p.operated {
		p.disturbed = time.Now()
	}
	w.mu.Unlock()
	l := w.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.history(partition)
	if !l.departed[h.owner] {
		p.machine = l.members[h.owner]
	}
	p.official, p.robbed = l.officials[p.machine], h.robbed
	p.finished, p.unstarted, p.advanced, p.meddled = h.finishes.FirstMissing(), l.latest != nil && !h.started, h.advanced, h.meddled
	if t := h.tenures[h.epoch]; t != nil && t.machine == p.machine && t.ended.IsZero() {
		p.finished = max(p.finished, t.sink.holds())
	}
	p.setback = h.setback
	return p
}

// undisturbed allows for a mute link, which shows only once an event is sent.
func (w *Watch) undisturbed(p sight) bool {
	return time.Since(p.meddled) >= w.bounds.Settle &&
		(p.disturbed.IsZero() || time.Since(p.disturbed) >= w.bounds.Settle+w.bounds.Progress)
}

func (w *Watch) violate(promise, detail string) {
	w.ledger.mu.Lock()
	defer w.ledger.mu.Unlock()
	w.ledger.violate(promise, detail)
}

// fleet is the instances at one check.
type fleet struct {
	instances map[string]watched
	anySound  bool
	// witnessed is the longest that any instance has been able to see the group.
	witnessed time.Duration
}

// Check looks at every partition and instance. Call it every few seconds, from one
// goroutine.
func (w *Watch) Check() {
	f := fleet{instances: map[string]watched{}}
	w.mu.Lock()
	for name, i := range w.instances {
		f.instances[name] = *i
		f.anySound = f.anySound || w.sound(*i)
		if !i.leaving {
			f.witnessed = max(f.witnessed, i.blindness.over())
		}
	}
	w.mu.Unlock()

	disturbed := map[string]bool{} // machines
	for n, sent := range w.hub.Sent() {
		if n == len(w.stalls) {
			w.stalls = append(w.stalls, stall{known: time.Now().Add(w.bounds.Discovery)})
		}
		s, p := &w.stalls[n], w.observe(strconv.Itoa(n))
		if !w.undisturbed(p) {
			disturbed[p.machine], disturbed[p.robbed] = true, true
		}
		// Nothing is promised of an official processor's partitions until its claims expire.
		foreign := p.official && time.Since(p.meddled) < w.bounds.ForeignExpiry
		if p.finished >= sent || p.unstarted || p.operated || foreign || time.Now().Before(s.known) {
			s.waiting = time.Now()
		}
		s.waiting = later(s.waiting, p.advanced)
		w.checkProgress(s, p, f)
		w.checkReport(s, p, f)
	}
	for name, i := range f.instances {
		if !w.sound(i) || disturbed[name] {
			continue
		}
		if err := i.Readiness(); err != nil && !w.mayBeUnready(name) {
			w.violate(FalseAlarm, fmt.Sprintf("%s has had no fault, but is not ready: %v", name, err))
		}
	}
}

func (w *Watch) checkProgress(s *stall, p sight, f fleet) {
	s.unexcused = later(s.unexcused, s.waiting, p.disturbed, p.setback)
	if owner, owned := f.instances[p.machine]; owned {
		s.unexcused = later(s.unexcused, time.Now().Add(-owner.faults.over()))
	}
	if !f.anySound {
		s.unexcused = time.Now()
	}
	if waited := time.Since(s.unexcused); waited > w.bounds.Progress {
		w.violate(Stalled, fmt.Sprintf("event %d of partition %s, owned by %q, has waited %s with no fault to explain it", p.finished, p.id, p.machine, waited))
		s.unexcused = time.Now()
	}
}

func (w *Watch) checkReport(s *stall, p sight, f fleet) {
	s.silent = later(s.silent, s.waiting)
	owner, owned := f.instances[p.machine]
	live := owned && owner.machine.awake()
	// What an owner knew ends with it, and a blind one may not know that it is the owner.
	if s.live && owned && !live || live && owner.blindness.active > 0 {
		s.silent = time.Now()
	}
	if latest := cmp.Or(p.machine, s.owner); latest != s.owner || live != s.live {
		s.owner, s.live, s.moved = latest, live, time.Now()
	}
	if time.Since(s.waiting) < w.bounds.Report/6 {
		return // asking is costly, and there is time
	}
	reported := live && owner.Unhealthy(p.id) && owner.Readiness() != nil
	for _, i := range f.instances {
		reported = reported || !live && i.machine.awake() && i.warned.After(s.waiting) && i.Unowned(p.id)
	}
	if reported {
		s.silent = time.Now()
	}
	if waited := min(time.Since(s.silent), f.witnessed); waited > w.bounds.Relayed || min(waited, time.Since(s.moved)) > w.bounds.Report {
		w.violate(Silent, fmt.Sprintf("event %d of partition %s, owned by %q, has waited %s with no report", p.finished, p.id, p.machine, waited))
		s.silent = time.Now()
	}
}

func later(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (m *Machine) awake() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.crashed && m.thawed == nil
}
