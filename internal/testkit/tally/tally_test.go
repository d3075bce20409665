package tally_test

import (
	"slices"
	"testing"

	"github.com/ehbaton/baton/internal/testkit/tally"
)

// delivered names each delivery's reader by its place in the list.
func delivered(sequences ...int64) *tally.Partition[int] {
	var p tally.Partition[int]
	for reader, sequence := range sequences {
		p.Record(sequence, reader)
	}
	return &p
}

func TestADeliveryIsAheadLateOrARepeat(t *testing.T) {
	for sequence, want := range []tally.Kind{tally.Repeat, tally.Late, tally.Repeat, tally.Ahead, tally.Ahead} {
		if got := delivered(0, 2).Record(int64(sequence), 0); got != want {
			t.Errorf("event %d after 0 and 2: got kind %d; want %d", sequence, got, want)
		}
	}
	if got := delivered().Record(0, 0); got != tally.Ahead {
		t.Errorf("the first event: got kind %d", got)
	}
}

func TestCountCoversOnlyItsStretch(t *testing.T) {
	p := delivered(0, 1, 1, 1, 4, 3, 4)
	for _, c := range []struct {
		name       string
		first, end int64
		want       tally.Count
	}{
		{"all", 0, 5, tally.Count{Events: 5, Lost: 1, Repeated: 3}},
		{"a missing end", 4, 7, tally.Count{Events: 3, Lost: 2, Repeated: 1}},
		{"a late event", 3, 4, tally.Count{Events: 1}},
		{"nothing", 1, 1, tally.Count{}},
	} {
		if got := p.Count(c.first, c.end); got != c.want {
			t.Errorf("%s: got %+v; want %+v", c.name, got, c.want)
		}
	}
	sum := p.Count(0, 3)
	if sum.Add(p.Count(3, 7)); sum != p.Count(0, 7) {
		t.Errorf("two stretches add up to %+v; want %+v", sum, p.Count(0, 7))
	}
}

func TestFirstMissingWaitsAtAGapAndEndDoesNot(t *testing.T) {
	for _, c := range []struct {
		sequences    []int64
		missing, end int64
	}{{nil, 0, 0}, {[]int64{1}, 0, 2}, {[]int64{0, 2, 3}, 1, 4}, {[]int64{0, 2, 3, 1}, 4, 4}} {
		if p := delivered(c.sequences...); p.FirstMissing() != c.missing || p.End() != c.end {
			t.Errorf("after %v: %d is missing and the end is %d; want %d and %d", c.sequences, p.FirstMissing(), p.End(), c.missing, c.end)
		}
	}
}

func TestEventsBeforeTheStartAreNotMissing(t *testing.T) {
	p := delivered()
	p.StartAt(5)
	if p.Record(5, 0); p.FirstMissing() != 6 {
		t.Errorf("event %d is missing; want 6", p.FirstMissing())
	}
}

func TestEveryReaderOfAnEventIsKept(t *testing.T) {
	p := delivered(7, 3, 7)
	p.Readers(7)[0] = 9 // the caller's own copy
	if readers, sequences := p.Readers(7), p.Delivered(); !slices.Equal(readers, []int{0, 2}) || !slices.Equal(sequences, []int64{3, 7}) {
		t.Errorf("got the readers %v and the events %v", readers, sequences)
	}
}
