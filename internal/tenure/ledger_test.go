package tenure

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ehbaton/baton/internal/broker"
)

// TestTheMarkIsTheEndOfTheFinishedPrefix compares the ledger with a plain list, over gaps in the
// numbers and repeated finishes.
func TestTheMarkIsTheEndOfTheFinishedPrefix(t *testing.T) {
	for seed := range uint64(20) {
		dice := rand.New(rand.NewPCG(seed, 0))
		l, at := ledger{oneByOne: true}, noMark
		var delivered, unfinished []int64
		finished, prefix, reach := map[int64]bool{}, 0, []int{3, 300, 30_000}[seed%3]
		for next := int64(0); len(delivered) < 30_000 || len(unfinished) > 0; {
			if len(delivered) < 30_000 && len(unfinished) < reach {
				next += 1 + int64(dice.IntN(10)/9)
				l.add([]*broker.Event{{SequenceNumber: next, Offset: fmt.Sprint("o", next)}}, true)
				if delivered, unfinished = append(delivered, next), append(unfinished, next); dice.IntN(3) == 0 {
					continue
				}
			}
			i := dice.IntN(len(unfinished))
			sequence := unfinished[i]
			unfinished[i], unfinished = unfinished[len(unfinished)-1], unfinished[:len(unfinished)-1]
			for range 1 + dice.IntN(2) {
				if m := l.finish(sequence); m != noMark {
					at = m
				}
			}
			for finished[sequence] = true; prefix < len(delivered) && finished[delivered[prefix]]; {
				prefix++
			}
			want := noMark
			if prefix > 0 {
				want = markAt(&broker.Event{SequenceNumber: delivered[prefix-1], Offset: fmt.Sprint("o", delivered[prefix-1])})
			}
			if at != want || l.unfinished() != int64(len(delivered)-prefix) {
				t.Fatalf("seed %d: the mark is %v with %d after it; want %v with %d", seed, at.Position, l.unfinished(), want.Position, len(delivered)-prefix)
			}
		}
	}
}

// However much the ledger has forgotten of what marks passed over, the mark goes back to the
// checkpoint, passes no unmarked event after that, and reaches the end.
func TestMarksThatAreTakenBackWaitForEachEvent(t *testing.T) {
	for seed := range uint64(12) {
		dice := rand.New(rand.NewPCG(seed, 0))
		l, at := ledger{saved: -1}, noMark
		var events []*broker.Event
		marked := map[int64]bool{}
		for next := int64(0); len(events) < 20_000; next += 1 + int64(dice.IntN(200)/199) {
			event := &broker.Event{SequenceNumber: next, Offset: fmt.Sprint("o", next)}
			if events = append(events, event); len(events) == 5000*int(seed%3) {
				l.saved = at.SequenceNumber
			}
			if l.add([]*broker.Event{event}, true); dice.IntN(100) == 0 {
				at, marked[next] = l.skipTo(markAt(event), at), true
			}
		}
		owed := slices.DeleteFunc(slices.Clone(events), func(e *broker.Event) bool { return marked[e.SequenceNumber] || e.SequenceNumber <= l.saved })
		if !l.skips(owed[0]) || !l.skips(owed[1000]) {
			t.Fatalf("seed %d: a mark that goes back is not noticed", seed)
		}
		at = l.reopen(at)
		for _, i := range dice.Perm(len(owed)) {
			if _, found := l.find(owed[i]); !found || at.SequenceNumber >= owed[i].SequenceNumber {
				t.Fatalf("seed %d: the mark is %v before %d is marked; found: %t", seed, at.Position, owed[i].SequenceNumber, found)
			}
			if m := l.finish(owed[i].SequenceNumber); m != noMark {
				at = m
			}
		}
		if want := markAt(events[len(events)-1]); at != want {
			t.Errorf("seed %d: the mark ends at %v, want %v", seed, at.Position, want.Position)
		}
	}
}

func TestTheLedgerStaysSmallForASinkAndForMarksOfBatches(t *testing.T) {
	for name, finish := range map[string]func(l *ledger, event *broker.Event){
		"a sink": func(*ledger, *broker.Event) {},
		"marks of batches": func(l *ledger, event *broker.Event) {
			if event.SequenceNumber%100 == 99 {
				l.skipTo(markAt(event), noMark)
			}
		},
	} {
		var l ledger
		for sequence := range int64(100_000) {
			event := &broker.Event{SequenceNumber: sequence}
			l.add([]*broker.Event{event}, true)
			finish(&l, event)
		}
		if size := len(l.open.items()) + len(l.skipped.items()); size > 3*maxRecent {
			t.Errorf("%s: it has %d entries", name, size)
		}
	}
}

// BenchmarkLedger delivers and finishes one event, with a window of others unfinished. They finish in order, or
// at random within the window.
func BenchmarkLedger(b *testing.B) {
	for _, shuffled := range []bool{false, true} {
		for _, window := range []int{1000, 100_000} {
			b.Run(fmt.Sprintf("shuffled=%t/window=%d", shuffled, window), func(b *testing.B) {
				order := rand.Perm(window)
				if !shuffled {
					slices.Sort(order)
				}
				l, events := ledger{oneByOne: true}, []*broker.Event{{}}
				for n := 0; b.Loop(); n++ {
					events[0].SequenceNumber = int64(n)
					if l.add(events, true); n >= window {
						l.finish(int64(n - window - n%window + order[n%window]))
					}
				}
			})
		}
	}
}

func TestAMarkThatGoesBackTakesBackThoseThatPassedAnUnfinishedEvent(t *testing.T) {
	withTenure(t, func(r *rig) {
		var events []*broker.Event
		for sequence := range int64(4) {
			events = append(events, r.receive(sequence))
		}
		for _, i := range []int{0, 3, 1} {
			r.tenure.Mark(events[i])
		}
		r.stop(ErrShutdown)
		r.wantEnd(ErrShutdown, 1)
	})
}
