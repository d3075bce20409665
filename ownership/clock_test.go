package ownership

import (
	"testing"
	"time"
	"unsafe"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
)

// stepped returns what time.Now would give after elapsed, had the wall clock been stepped
// meanwhile. Package time has no way to move one of a value's two clocks alone.
func stepped(t *testing.T, from time.Time, elapsed, step time.Duration) time.Time {
	later := from.Add(elapsed + step)
	(*[2]int64)(unsafe.Pointer(&later))[1] -= int64(step)
	if later.Sub(from) != elapsed || later.Round(0).Sub(from) != elapsed+step {
		t.Fatal("time.Time keeps its monotonic reading elsewhere now: update this function")
	}
	return later
}

func TestTheWatchOnANeighbourIgnoresAStepOfTheWallClock(t *testing.T) {
	now, stored := time.Now(), time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	peer := records.Member{ID: "b", Version: records.Version{ETag: "1", Modified: stored}}
	watch := neighboursOf("a", records.Snapshot{Time: stored, Members: map[string]records.Member{"b": peer}}, now)
	for _, step := range []time.Duration{-time.Hour, 0, time.Hour} {
		for elapsed, want := range map[time.Duration]bool{5 * time.Second: false, 14 * time.Second: true} {
			if due := watch.due(peer, timing.Default, stepped(t, now, elapsed, step)); due != want {
				t.Errorf("after %s and a step of %s: a read is due: %t", elapsed, step, due)
			}
		}
	}
}
