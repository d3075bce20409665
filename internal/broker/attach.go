package broker

import (
	"context"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/retry"
)

const (
	// attachSilence is how long an attach may show no sign of life before its
	// connection is tested.
	attachSilence = 5 * time.Second
	// successorWait is how long a link waits for an abandoned one of the same
	// partition to go, which could otherwise take the partition from it or refuse it.
	successorWait = 2 * time.Second
	// fastestRecreation is less than it takes to delete a hub and create it again.
	fastestRecreation = time.Second
	// segmentKey names an event's replication segment, which a geo failover changes.
	segmentKey = "x-opt-sequence-number-epoch"
)

// reserve waits for a connection on which no link is attaching. The SDK would queue
// links itself, but one in its queue can neither be seen nor safely cancelled.
// The lowest number is preferred, so that only a crowd opens more connections.
func (b *SDK) reserve(ctx context.Context, partition string) (number int, yield func(), err error) {
	b.mu.Lock()
	abandoned := b.abandoned[partition]
	b.mu.Unlock()
	if abandoned != nil {
		retry.SleepOrWake(ctx, successorWait, abandoned)
	}
	if err := b.unreserved.Acquire(ctx, 1); err != nil {
		return 0, nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	number = slices.Index(b.reserved[:], false)
	b.reserved[number] = true
	return number, sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.reserved[number] = false
		b.unreserved.Release(1)
	}), nil
}

// watchedContext notices the SDK attaching, of which it gives no other sign. It
// asks a context for its deadline when it negotiates a token or closes a link, and
// never while it only receives. The attach is over when it waits for a message.
type watchedContext struct {
	context.Context
	receiver *receiver
}

// watch is replaced by tests, to stand for an SDK whose habits differ.
var watch = func(ctx context.Context, r *receiver) context.Context { return &watchedContext{ctx, r} }

func (w *watchedContext) Deadline() (time.Time, bool) {
	w.receiver.signalled.Store(true)
	w.receiver.setAttaching(true)
	return w.Context.Deadline()
}

func (w *watchedContext) Done() <-chan struct{} {
	if w.receiver.attaching.Load() {
		w.receiver.setAttaching(!calledByReceive())
	}
	return w.Context.Done()
}

// calledByReceive reports whether its caller was called by the SDK's wait for a message.
func calledByReceive() bool {
	var caller [1]uintptr
	runtime.Callers(3, caller[:])
	frame, _ := runtime.CallersFrames(caller[:]).Next()
	return strings.HasSuffix(frame.Function, "go-amqp.(*Receiver).Receive")
}

func (r *receiver) setAttaching(attaching bool) {
	if attaching {
		r.connection.stirred.Store(new(time.Now()))
	}
	if r.attaching.Swap(attaching) != attaching {
		r.changed.Raise()
	}
}

// vet tells the link's caller of an attach that may have come before these events.
// The SDK attaches again by sequence number, which skips events after a failover or
// in a recreated hub. Another SDK may give no sign of that, so the events are read too.
func (r *receiver) vet(events []*Event) error {
	first, last, next, signalled := !r.begun, r.last, stampOf(events[0]), r.signalled.Swap(false)
	r.begun, r.last = true, stampOf(events[len(events)-1])
	if first && !signalled {
		r.broker.signless.Store(true) // every link begins with an attach
	}
	again := !first && (signalled || !reflect.DeepEqual(last.segment, next.segment))
	if first || again || r.broker.signless.Load() && mayBeRecreated(last.enqueued, next.enqueued) {
		if r.setAttaching(false); r.link.Attached != nil {
			return r.link.Attached(again)
		}
	}
	return nil
}

// mayBeRecreated holds for most events of a quiet partition, and each then costs a
// request. So it is no first resort.
func mayBeRecreated(last, next time.Time) bool {
	return last.IsZero() || next.Sub(last).Abs() >= fastestRecreation
}

// stamp is what a link remembers of an event, which is the application's to change.
type stamp struct {
	segment  any // of whichever AMQP type the hub gives it
	enqueued time.Time
}

func stampOf(event *Event) stamp {
	s := stamp{segment: event.SystemProperties[segmentKey]}
	if event.EnqueuedTime != nil {
		s.enqueued = *event.EnqueuedTime
	}
	return s
}

// escort follows a link through its attaches until ctx ends, or until its caller
// has gone and it can be cancelled. Cancelling in mid-attach can drop the
// connection for every link on it.
func (r *receiver) escort(ctx context.Context, yield func()) {
	for r.awaitAttach(ctx) {
		yield()
		r.tellOpen(true)
		for !r.attaching.Load() {
			select {
			case <-r.changed:
			case <-ctx.Done():
				return
			case <-r.caller.Done():
				if !r.attaching.Load() {
					return
				}
			}
		}
		r.tellOpen(false)
	}
}

// awaitAttach reports whether the link attached before ctx ended. When all
// attaches on the connection fall silent, it is tested, which replaces a dead one.
// On a sound one the link counts as attached, so that an SDK whose signs differ
// only makes attaching slower.
func (r *receiver) awaitAttach(ctx context.Context) bool {
	for r.attaching.Load() && ctx.Err() == nil {
		if left := r.broker.silence - time.Since(*r.connection.stirred.Load()); left > 0 {
			retry.SleepOrWake(ctx, left, r.changed)
		} else {
			_, _ = r.broker.describe(ctx, r.connection.number) // a failure ends ctx
			r.setAttaching(false)
		}
	}
	return ctx.Err() == nil
}

func (r *receiver) tellOpen(open bool) {
	if r.link.Open != nil && r.caller.Err() == nil {
		r.link.Open(open)
	}
}
