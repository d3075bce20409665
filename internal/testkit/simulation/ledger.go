package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/testkit/tally"
)

// The promises that a ledger checks. Each starts the text of its violations.
const (
	Lost       = "event lost"
	Disorder   = "out of order"
	Rewound    = "checkpoint went back"
	Overlap    = "two readers at once"
	Repeated   = "repeat without cause"
	Unsettled  = "shares not even and still"
	WrongStart = "wrong start"
	Unhooked   = "hooks out of order"
	Unsaved    = "two flushes unsaved"
	Stalled    = "no progress"
	Silent     = "stalled in silence"
	FalseAlarm = "false alarm"
)

// Ledger judges a run only by what can be seen from outside: what applications
// are handed and finish, and what lands in the store.
type Ledger struct {
	began        time.Time
	drainTimeout time.Duration

	mu         sync.Mutex
	partitions map[string]*history
	members    map[string]string  // the machine of each owner id
	departed   map[string]bool    // owner ids whose member record was deleted
	officials  map[string]bool    // machines
	orders     map[string][]Order // by the machine of a command
	resumers   map[string]bool    // machines
	// excused has the machines and owner ids whose repeats have a cause, with its time.
	excused    map[string]time.Time
	latest     *latestStart // nil if the group starts at the earliest event
	trace      []string
	violations []string
	moves      int
	lastMove   time.Time
}

// history is one partition's.
type history struct {
	tenures map[int64]*Tenure // by epoch
	claims  map[int64]*claim  // by epoch
	newest  int64             // the highest epoch handed an event
	// finishes has the tenures that finished each event, and nil for an official processor.
	finishes tally.Partition[*Tenure]
	advanced time.Time // when a reader last finished its lowest event, or a sink took a new one
	setback  time.Time // when a sink last failed
	meddled  time.Time // when an official processor last wrote
	robbed   string    // the machine that one last stole it from
	rewinds  []rewind
	replay   replay
	// suspended is set from the return of a suspend until resumed.
	suspended bool
	resumed   time.Time

	// What the store holds.
	started    bool
	checkpoint int64
	furthest   int64 // the highest checkpoint so far
	owner      string
	epoch      int64
	lastOwner  string
}

// NewLedger starts a ledger for a fleet with the given drain timeout.
func NewLedger(drainTimeout time.Duration) *Ledger {
	return &Ledger{
		began: time.Now(), drainTimeout: drainTimeout,
		partitions: map[string]*history{}, members: map[string]string{},
		orders: map[string][]Order{}, resumers: map[string]bool{},
		departed: map[string]bool{}, officials: map[string]bool{}, excused: map[string]time.Time{},
	}
}

// Note adds a line to the trace.
func (l *Ledger) Note(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.note(line)
}

func (l *Ledger) note(line string) {
	l.trace = append(l.trace, fmt.Sprintf("%9.3fs  %s", time.Since(l.began).Seconds(), line))
}

func (l *Ledger) violate(promise, detail string) {
	l.violations = append(l.violations, promise+": "+detail)
	l.note("VIOLATION " + promise + ": " + detail)
}

func (l *Ledger) history(partition string) *history {
	if l.partitions[partition] == nil {
		l.partitions[partition] = &history{
			tenures: map[int64]*Tenure{}, claims: map[int64]*claim{}, checkpoint: -1, furthest: -1,
		}
	}
	return l.partitions[partition]
}

// StartsAtLatest says that the group owes only the events sent to hub after its
// start. That is no later than when the first event is handed out.
func (l *Ledger) StartsAtLatest(hub *Hub) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest = &latestStart{hub: hub, earliest: hub.Sent()}
}

// latestStart bounds how many events of each partition a start at "latest" skips.
type latestStart struct {
	hub              *Hub
	earliest, latest []int64 // latest is nil until an event is handed out
}

func (s *latestStart) allows(partition string, skipped int64) bool {
	i, _ := strconv.Atoi(partition)
	sent := func(counts []int64) int64 {
		if i < len(counts) {
			return counts[i]
		}
		return 0
	}
	return skipped >= sent(s.earliest) && (s.latest == nil || skipped <= sent(s.latest))
}

// Stored takes a write that landed. Give it to [Store.Observe].
func (l *Ledger) Stored(call Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch kind, id := call.Record(); {
	case kind == "member" && call.Operation == Put:
		l.members[id] = call.Machine
	case kind == "member":
		if l.departed[id] = true; l.members[id] != call.Machine {
			l.excuse(id, time.Now())
			l.note(call.Machine + " expels " + id)
		}
	case kind == "ownership":
		l.storedOwnership(id, call)
	case kind == "checkpoint":
		l.storedCheckpoint(id, call)
	case kind == "suspension":
		l.storedSuspension(id, call)
	}
}

func (c Call) number(key string) int64 {
	n, _ := strconv.ParseInt(c.Metadata[key], 10, 64) // an absent epoch is zero
	return n
}

func (l *Ledger) storedOwnership(partition string, call Call) {
	h, owner, epoch := l.history(partition), call.Metadata["ownerid"], call.number("epoch")
	if owner == h.owner && epoch == h.epoch {
		return
	}
	if former := h.claims[h.epoch]; former != nil && former.owner == h.owner {
		if former.stolen = l.officials[call.Machine]; former.stolen {
			h.robbed = l.members[former.owner]
		} else if l.members[former.owner] == call.Machine {
			former.released = time.Now()
		}
	}
	if l.officials[call.Machine] {
		h.meddled = time.Now()
	} else if owner != "" {
		h.claims[epoch] = &claim{owner: owner}
	}
	if owner != "" {
		if h.lastOwner != "" && h.lastOwner != call.Machine {
			l.moves++
		}
		h.lastOwner = call.Machine
	}
	if owner != h.owner {
		l.lastMove = time.Now()
		l.note(fmt.Sprintf("%s writes partition %s: owner %q, epoch %s", call.Machine, partition, owner, call.Metadata["epoch"]))
	}
	h.owner, h.epoch = owner, epoch
}

func (l *Ledger) storedCheckpoint(partition string, call Call) {
	h, sequence := l.history(partition), call.number("sequencenumber")
	if l.orders[call.Machine] != nil {
		l.ordered(h, partition, call)
	}
	if l.latest != nil && !h.started {
		if h.finishes.StartAt(sequence + 1); !l.latest.allows(partition, sequence+1) {
			l.violate(WrongStart, fmt.Sprintf("%s started partition %s after event %d", call.Machine, partition, sequence))
		}
	}
	if l.officials[call.Machine] {
		if h.meddled = time.Now(); sequence < h.checkpoint {
			h.rewinds = append(h.rewinds, rewind{from: h.checkpoint, to: sequence})
		}
	} else if sequence < h.checkpoint {
		l.violate(Rewound, fmt.Sprintf("%s moved partition %s from %d to %d", call.Machine, partition, h.checkpoint, sequence))
	}
	if missing := h.finishes.FirstMissing(); sequence >= missing {
		l.violate(Lost, fmt.Sprintf("%s saved partition %s at %d, past unfinished event %d", call.Machine, partition, sequence, missing))
	}
	if c := h.claims[call.number("epoch")]; c != nil {
		c.saved(sequence, l.drainTimeout)
	}
	h.checkpoint, h.furthest, h.started = sequence, max(h.furthest, sequence), true
}

// Moves counts the claims of a partition that another machine owned last.
func (l *Ledger) Moves() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.moves
}

// Shares counts the partitions that each machine owns in the store.
func (l *Ledger) Shares() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	shares := map[string]int{}
	for _, h := range l.partitions {
		if h.owner != "" {
			shares[l.members[h.owner]]++
		}
	}
	return shares
}

// CheckShares requires that the machines own all partitions between them, within
// one of each other, and that none has changed hands for the given time.
func (l *Ledger) CheckShares(machines []string, partitions int, still time.Duration) {
	shares := l.Shares()
	l.mu.Lock()
	defer l.mu.Unlock()
	least, most, total := partitions, 0, 0
	for _, machine := range machines {
		least, most, total = min(least, shares[machine]), max(most, shares[machine]), total+shares[machine]
	}
	if total != partitions || most-least > 1 {
		l.violate(Unsettled, fmt.Sprintf("%d partitions among %v are shared as %v", partitions, machines, shares))
	}
	if since := time.Since(l.lastMove); since < still {
		l.violate(Unsettled, fmt.Sprintf("a partition moved %s ago", since))
	}
}

// CheckLoads requires that none of the machines carries more than the mean and one hot
// partition, whose load is 1: cold ones have too few events to be measured well. Sharing by count can do far worse.
// It waits for that until the latest move so far is as old as patience.
func (l *Ledger) CheckLoads(machines []string, partitions int, load func(partition int) float64, patience time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for limit := l.lastMove.Add(patience); ; {
		carried, even := l.loads(machines, partitions, load)
		if even {
			return
		}
		if time.Now().After(limit) {
			l.violate(Unsettled, fmt.Sprintf("%v carry the loads %v", machines, carried))
			return
		}
		l.mu.Unlock()
		time.Sleep(time.Second)
		l.mu.Lock()
	}
}

func (l *Ledger) loads(machines []string, partitions int, load func(partition int) float64) (carried map[string]float64, even bool) {
	carried, total := map[string]float64{}, 0.0
	for i := range partitions {
		carried[l.members[l.history(strconv.Itoa(i)).owner]] += load(i)
		total += load(i)
	}
	mean := total / float64(len(machines))
	return carried, !slices.ContainsFunc(machines, func(machine string) bool { return carried[machine] > 1.2*(mean+1) })
}

// CheckEvents requires that every event sent was finished, and twice only with
// cause. It returns the number of repeats.
func (l *Ledger) CheckEvents(sent []int64) (repeats int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, count := range sent {
		h := l.history(strconv.Itoa(i))
		if missing := h.finishes.FirstMissing(); missing < count {
			l.violate(Lost, fmt.Sprintf("event %d of %d in partition %d was never finished", missing, count, i))
		}
		l.checkReplay(h, i)
		repeats += h.finishes.Count(0, h.finishes.End()).Repeated
		blamed := map[*Tenure]bool{}
		for _, sequence := range h.finishes.Delivered() {
			// What an official processor reads, it may repeat or leave to be repeated.
			tenures := slices.DeleteFunc(h.finishes.Readers(sequence), func(t *Tenure) bool { return t == nil })
			if len(tenures) < 2 || h.rewoundPast(sequence) {
				continue
			}
			slices.SortFunc(tenures, func(a, b *Tenure) int { return int(a.epoch - b.epoch) })
			for _, t := range tenures[:len(tenures)-1] {
				if !t.mayRepeat(sequence) && !blamed[t] {
					blamed[t] = true
					l.violate(Repeated, fmt.Sprintf("event %d was finished by %s, and again later", sequence, t))
				}
			}
		}
	}
	return repeats
}

// Violations returns the broken promises so far.
func (l *Ledger) Violations() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.violations)
}

// Trace returns what happened, a line for each step.
func (l *Ledger) Trace() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.trace, "\n")
}
