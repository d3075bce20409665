package broker

import "context"

// maxCredit is the most that the SDK lets a receive ask for.
const maxCredit = 5000

// credit is what a link has asked the broker for and not yet received. The SDK keeps
// the true count, and raises it to that of each receive.
type credit struct {
	left int
	// gaps says that the link has skipped sequence numbers, as a compacted hub does.
	gaps bool
}

// due reports whether to raise the credit to allowed, which is once half is spent: in
// sixteenths, the frames and wake-ups take a sixth of the rate. At a distance a link may
// therefore bring only half of allowed in a round trip. Where maxCredit leaves less than
// half to spend, the steps shrink, down to a sixteenth.
//
// Giving also takes the events that are ready, in a batch that falls short. A gap after
// such a batch costs a new link, so one with gaps waits until none can be ready.
func (c *credit) due(allowed int) bool {
	return allowed > 1 && (c.left == 0 || !c.gaps && c.left <= min(allowed/2, maxCredit-maxCredit/16))
}

// spend takes a receive that asked for count events, which should follow a sequence number.
func (c *credit) spend(count int, events []*Event, after int64) {
	c.left = max(c.left, count) - len(events)
	if n := len(events); n > 0 && after >= 0 && events[n-1].SequenceNumber > after+int64(n) {
		c.gaps = true
	}
}

// hastyContext has ended for the SDK's wait for a message, and for nothing else. A receive
// under it gives credit and returns what is ready, and an attach within it is not cut short.
type hastyContext struct{ *watchedContext }

var alreadyDone = func() chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}()

func (h hastyContext) Done() <-chan struct{} {
	if !calledByReceive() {
		return h.Context.Done()
	}
	h.receiver.setAttaching(false)
	return alreadyDone
}

func (h hastyContext) Err() error {
	if err := h.Context.Err(); err != nil || !calledByReceive() {
		return err
	}
	return context.DeadlineExceeded
}
