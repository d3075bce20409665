package processor_test

import (
	"context"
	"sync"
	"time"

	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// acknowledge finishes each event in a goroutine of its own, and so in any order.
func (w *worker) acknowledge(client *partitionclient.Client, p processor.Partition, events []*event, inHand *sync.WaitGroup) {
	for _, e := range events {
		r, attempt := w.attempt("ack", p, e), w.tenure(p).Begin(e.SequenceNumber, time.Time{})
		inHand.Go(func() {
			if !w.spend(r, w.style.Late) {
				return
			}
			attempt.Succeeded()
			if client.Ack(e); w.doubles(r) {
				client.Ack(e)
			}
		})
	}
}

// startEvent is the AsyncHandler. A result that it gives twice is the opposite of the first.
func (w *worker) startEvent(ctx context.Context, p processor.Partition, e *event, done func(error)) {
	if w.Crashed() {
		return
	}
	deadline, timed := ctx.Deadline()
	r, attempt := w.attempt("start", p, e), w.tenure(p).Begin(e.SequenceNumber, deadline)
	if timed {
		context.AfterFunc(ctx, func() {
			if !time.Now().Before(deadline) {
				w.fails(p)
			}
		})
		if w.awkward(r, "never", 0.02) {
			return
		}
	}
	w.goroutines.Go(func() {
		if !w.spend(r, w.style.Late) {
			return
		}
		var second error
		err := w.result(r, p, e)
		if err == nil {
			second = errSink
			attempt.Succeeded()
		} else {
			w.fails(p)
			attempt.Failed()
		}
		if done(err); w.doubles(r) {
			done(second)
		}
	})
}

func (w *worker) result(r roll, p processor.Partition, e *event) error {
	switch {
	case w.isBad(p, e.SequenceNumber):
		w.tenure(p).Refuses()
		return errSink
	case w.poisoned(e.SequenceNumber):
		return w.poison(r)
	case w.errs(r, 0.05):
		return errSink
	}
	return nil
}

// doubles decides whether a result is given again, and waits until then.
func (w *worker) doubles(r roll) bool {
	if !w.awkward(r, "doubled", 0.2) {
		return false
	}
	time.Sleep(decide(w.scenario.rolls, question{r.id, "again", int64(w.style.Late)}, r.of("again").between(0, w.style.Late)))
	return w.Running()
}

// fails notes a failure that may hold the partition until an attempt has had its time.
func (w *worker) fails(p processor.Partition) {
	w.failed.Store(p.ID, time.Now())
	allowed := 2*time.Second + w.style.Late
	if w.style.Sink { // its next attempt needs a new link
		allowed += w.scenario.firstDelay + 10*w.scenario.roundTrip
	}
	if w.style.DeadLetters || w.style.Sink {
		w.scenario.watch.AllowUnready(w.Name, allowed)
	}
}
