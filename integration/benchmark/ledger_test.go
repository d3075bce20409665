//go:build linux

package main

import (
	"slices"
	"testing"
	"time"
)

func at(second int) time.Time { return time.Unix(int64(1000+second), 0) }

// entry is a partition, a sequence number, a worker and a second.
type entry struct {
	partition      string
	sequence       int64
	worker, second int
}

func ledgerOf(entries ...entry) *ledger {
	l := newLedger()
	for _, e := range entries {
		l.record(delivery{eventLine{e.partition, e.sequence}, e.worker, at(e.second)})
	}
	return l
}

// crashed has worker 1 die after second 2. Worker 2 replays two events of
// partition 0, and skips one. Partition 1 stays with worker 3.
func crashed() *ledger {
	return ledgerOf(
		entry{"0", 0, 1, 1}, entry{"1", 0, 3, 1}, entry{"0", 1, 1, 2}, entry{"1", 1, 3, 4},
		entry{"0", 0, 2, 7}, entry{"1", 2, 3, 7}, entry{"0", 1, 2, 8}, entry{"0", 3, 2, 9}, entry{"1", 3, 3, 10})
}

func TestLostCountsGapsAndMissingEnds(t *testing.T) {
	for _, c := range []struct {
		partition string
		last      int64
		want      int
	}{{"0", 3, 1}, {"0", 5, 3}, {"1", 3, 0}, {"unread", 1, 2}, {"empty", -1, 0}} {
		if got := crashed().lost(c.partition, c.last); got != c.want {
			t.Errorf("partition %s up to %d: got %d lost, want %d", c.partition, c.last, got, c.want)
		}
	}
}

func TestRepeatsAreCountedFromAGivenTime(t *testing.T) {
	for since, want := range map[int]int{0: 2, 8: 1, 9: 0} {
		if got := crashed().repeatsSince(at(since)); len(got) != want {
			t.Errorf("since second %d: got %v, want %d repeats", since, got, want)
		}
	}
}

func TestAMoveIsANewWorkerAdvancingAPartition(t *testing.T) {
	if got, want := crashed().movesSince(at(0)), []move{{"0", 1, 2, at(9)}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := crashed().movesSince(at(10)); len(got) != 0 {
		t.Errorf("got %v after the last move", got)
	}
}

func TestALineReadLateIsNoMoveRepeatOrLoss(t *testing.T) {
	l := ledgerOf(entry{"0", 0, 1, 1}, entry{"0", 2, 2, 2}, entry{"0", 1, 1, 3}, entry{"0", 3, 2, 4})
	moves, repeats, lost := len(l.movesSince(at(0))), len(l.repeatsSince(at(0))), l.lost("0", 3)
	if moves != 1 || repeats != 0 || lost != 0 {
		t.Errorf("got %d moves, %d repeats and %d lost, want 1, 0 and 0", moves, repeats, lost)
	}
}

func TestLongestPause(t *testing.T) {
	for _, c := range []struct {
		name               string
		partitions         []string
		since, until, want int
	}{
		{"lasts through a replay", []string{"1", "0"}, 0, 10, 7},
		{"is of the given partitions", []string{"1"}, 0, 10, 3},
		{"starts no earlier than the window", []string{"0"}, 5, 10, 4},
		{"includes one that has not ended", []string{"0"}, 0, 30, 21},
		{"is the whole window for an unread partition", []string{"0", "2"}, 0, 10, 10},
	} {
		if got := crashed().longestPause(c.partitions, at(c.since), at(c.until)); got != time.Duration(c.want)*time.Second {
			t.Errorf("the longest pause %s: got %s, want %ds", c.name, got, c.want)
		}
	}
}

func TestTimeToFlowWaitsForTheSlowestPartition(t *testing.T) {
	for since, want := range map[int]float64{0: 1, 3: 6, 9: never} {
		if got := crashed().timeToFlow([]string{"0", "1"}, at(since)); got != want {
			t.Errorf("since second %d: got %v, want %v", since, got, want)
		}
	}
}

func TestEvenNeedsEveryPartitionWithAMemberInNearEqualShares(t *testing.T) {
	l := ledgerOf(entry{"0", 0, 1, 1}, entry{"1", 0, 1, 2}, entry{"2", 0, 2, 3}, entry{"2", 1, 2, 9})
	three := []string{"0", "1", "2"}
	if since, even := l.evenSince(three, []int{1, 2}); !even || !since.Equal(at(3)) {
		t.Errorf("shares of 2 and 1: got %v since %v, want even since %v", even, since, at(3))
	}
	for name, c := range map[string]struct {
		partitions []string
		workers    []int
	}{
		"a member without a share":   {three, []int{1, 2, 3}},
		"a reader that is no member": {three, []int{1}},
		"an unread partition":        {[]string{"0", "1", "2", "3"}, []int{1, 2}},
	} {
		if _, even := l.evenSince(c.partitions, c.workers); even {
			t.Errorf("even with %s", name)
		}
	}
}
