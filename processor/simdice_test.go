package processor_test

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
)

// dice is one random value, derived from the seed and from what it is for. Reading it
// uses nothing up, so it does not matter which goroutine rolls first. Each decision
// needs dice of its own, from of or nth.
type dice uint64

func newDice(seed uint64) dice { return dice(seed).nth(0) }

// nth derives the dice for a number, by SplitMix64.
func (d dice) nth(n int) dice {
	d += dice(n+1) * 0x9e3779b97f4a7c15
	d = (d ^ d>>30) * 0xbf58476d1ce4e5b9
	d = (d ^ d>>27) * 0x94d049bb133111eb
	return d ^ d>>31
}

// of derives the dice for a label, by FNV-1a.
func (d dice) of(label string) dice {
	for i := range len(label) {
		d = (d ^ dice(label[i])) * 0x100000001b3
	}
	return d.nth(len(label))
}

func (d dice) intN(n int) int        { return int(d % dice(n)) }
func (d dice) chance(p float64) bool { return float64(d.intN(1e6)) < p*1e6 }

// between returns whole milliseconds.
func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.intN(int((most-least).Milliseconds())+1))*time.Millisecond
}

func pick[T any](d dice, choices ...T) T { return choices[d.intN(len(choices))] }

// callKind is what like calls have in common. A call about an event has no machine, so
// the event fares the same whichever instance owns its partition.
type callKind struct {
	machine, operation string
	subject            string // a record or a partition
	sequence           int64
}

// callID names a call in a way that holds from one run of a seed to the next.
type callID struct {
	callKind
	earlier int // calls of its kind
}

// roll is the dice of one call.
type roll struct {
	dice
	id callID
}

// question is one thing decided about a call. The answer may depend on given, such as
// the outages in force, since a call need not come at the same time in every run.
type question struct {
	callID
	topic string
	given int64
}

// roller gives each call its dice.
type roller struct {
	dice dice

	mu      sync.Mutex
	counts  map[callKind]int
	answers map[question]string // nil unless a test compares runs; set before use
}

func newRoller(seed uint64) *roller {
	return &roller{dice: newDice(seed).of("calls"), counts: map[callKind]int{}}
}

// next rolls for one more call of a kind.
func (r *roller) next(kind callKind) roll {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier := r.counts[kind]
	r.counts[kind]++
	return roll{r.dice.of(kind.machine).of(kind.operation).of(kind.subject).nth(int(kind.sequence)).nth(earlier), callID{kind, earlier}}
}

func (r *roller) storeCall(call simulation.Call) roll {
	return r.next(callKind{machine: call.Machine, operation: string(call.Operation), subject: stableName(call.Name)})
}

// stableName drops the random end of the owner id from the name of a member record.
func stableName(record string) string {
	if id, member := strings.CutPrefix(record, groupPath+"/member/"); member && strings.Contains(id, "-") {
		return record[:strings.LastIndex(record, "-")]
	}
	return record
}

// decide returns answer, and keeps it if a test compares runs.
func decide[T any](r *roller, q question, answer T) T {
	if r.answers != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.answers[q] = fmt.Sprintf("%+v", answer)
	}
	return answer
}
