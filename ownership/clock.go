package ownership

import "time"

// storeClock tells the store's time from one reading of it. It counts on from there by the
// monotonic clock, so a step of this machine's wall clock changes nothing.
type storeClock struct {
	store time.Time
	own   time.Time // from time.Now, at the reading
}

// at returns the store's time at a moment that time.Now gave.
func (c storeClock) at(own time.Time) time.Time { return c.store.Add(own.Sub(c.own)) }
