package broker

import (
	"sync"
	"time"
)

// throttleSlack is how much unused time a throttle remembers, so that a late
// timer costs no bandwidth.
const throttleSlack = 100 * time.Millisecond

// throttle shares a rate among all consumers. Each books the time for one event,
// and books again only once that is sent, so they take turns. An event waits in
// its log and not in a connection's queue, so it holds up no other frame.
type throttle struct {
	bytesPerSecond int64 // zero for no limit

	mu     sync.Mutex
	booked time.Time // when the last booking ends
}

// book returns how long to wait before sending size bytes. No wait is zero or less.
func (t *throttle) book(now time.Time, size int) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if earliest := now.Add(-throttleSlack); t.booked.Before(earliest) {
		t.booked = earliest
	}
	t.booked = t.booked.Add(time.Duration(size) * time.Second / time.Duration(t.bytesPerSecond))
	return t.booked.Sub(now)
}
