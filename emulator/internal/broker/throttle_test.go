package broker

import (
	"testing"
	"time"
)

func TestBookingsQueueAtTheRateAndIdlenessSavesLittle(t *testing.T) {
	const ms = time.Millisecond
	limit, start := throttle{bytesPerSecond: 1000}, time.Now()
	for i, step := range []struct {
		at   time.Duration
		size int
		wait time.Duration
	}{
		{0, 100, 0},
		{0, 500, 500 * ms},
		{0, 10, 510 * ms},
		{560 * ms, 200, 150 * ms}, // 50 ms late, which costs nothing
		{time.Hour, 1000, 900 * ms},
	} {
		if got := limit.book(start.Add(step.at), step.size); got != step.wait {
			t.Errorf("booking %d waits %v, want %v", i, got, step.wait)
		}
	}
}
