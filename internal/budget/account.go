package budget

import "math"

// horizon is about how many events the expected size is a mean of. It is long enough
// that a rare large event does not throttle the small ones around it.
const horizon = 128

// growth is the credit that each event earns until the horizon is reached, since a few
// events say little of the next. A backlog comes as 1, 6, 42 and 294 events a round trip.
const growth = 6

// Limits are what a tenure may have at one moment.
type Limits struct {
	Share int64
	// Twice Prefetch bounds a link's credit and the buffer together. A link asks again once
	// half its credit is spent, so it stays Prefetch ahead.
	Prefetch int
	// Marks says that the application finishes what it has without being given more.
	Marks bool
}

// tolerated is the most that is left to drain by itself, since a new link costs round trips.
func (l Limits) tolerated() int64 { return l.Share + min(l.Share/2, math.MaxInt64-l.Share) }

// Account is one tenure's use of its share. Credit is counted in events, whose sizes show
// only when they come, so it is given by the sizes of the latest ones. The zero value is
// empty. Its methods take no lock and do no I/O.
type Account struct {
	// Buffered and InHand are in bytes.
	Buffered, InHand int64

	mean, last, seen int64
	// widest is the largest share under which the buffer's events were asked for.
	widest int64
}

// Used returns the bytes in the buffer and in the application's hands.
func (a *Account) Used() int64 { return a.Buffered + a.InHand }

// Observe takes the size of an event that a link has brought.
func (a *Account) Observe(size int64) {
	a.seen = min(a.seen+1, horizon)
	a.mean += (size - a.mean) / a.seen
	a.last = size
}

// Credit returns how many events a link may have asked for, with so many in the buffer.
// A partition that would otherwise stand still gets one, whatever its size.
func (a *Account) Credit(l Limits, buffered int) int {
	credit, most := 0, 0
	if a.mean > 0 {
		earned := int64(2 * l.Prefetch)
		if a.seen < horizon {
			earned = min(earned, growth*a.seen)
		}
		fit := func(bytes int64) int { return int(min(max(0, bytes)/a.mean, earned)) }
		credit, most = min(fit(l.Share-a.Used()), 2*l.Prefetch-buffered), fit(l.Share)
	}
	switch {
	case buffered == 0 && (a.InHand == 0 || !l.Marks):
		credit = max(credit, 1)
	case buffered > 0 && credit < most/2:
		credit = 0 // the application has work, and credit costs less in large amounts
	}
	if buffered == 0 {
		a.widest = 0
	}
	if credit > 0 {
		a.widest = max(a.widest, l.Share)
	}
	return credit
}

// Overrun reports whether events have turned out so much larger than expected that a link
// with this much credit left must go: credit cannot be taken back. The expected size then
// starts anew from the latest.
func (a *Account) Overrun(l Limits, credit int) bool {
	if a.Used() <= l.tolerated() || int64(credit)*a.last <= l.Share/2 {
		return false
	}
	a.mean, a.seen = a.last, 1
	return true
}

// Outgrown reports whether the buffer was filled under a far larger share, and so should be
// emptied. Behind a held event it would otherwise stay that full for good.
func (a *Account) Outgrown(l Limits, buffered int) bool {
	return buffered > 1 && min(a.Buffered, a.widest) > l.tolerated()
}
