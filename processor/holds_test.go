package processor_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/processor"
)

// These tests check that what an operator is told of a partition costs no good event.

var firstOnly = &admin.SuspendOptions{Partitions: []string{"0"}}

// wantShown checks partition 0's state, its event, and part of its reason.
func (d *desk) wantShown(w *world, shown, reason string) {
	w.Helper()
	s, err := d.Status(w.Context())
	w.must(err)
	p := s.Partitions[0]
	got := p.State
	if p.Event != nil {
		got += fmt.Sprint(" at ", *p.Event)
	}
	if p.EarlierUnfinished {
		got += " behind others"
	}
	if got != shown || !strings.Contains(p.Reason, reason) {
		w.Errorf("the partition is %s: %q; want %s: %q", got, p.Reason, shown, reason)
	}
}

func (d *desk) skip(w *world, sequence int64) error {
	_, err := d.Skip(w.Context(), "0", sequence, nil)
	return err
}

func (d *desk) suspend(w *world) error {
	_, err := d.Suspend(w.Context(), firstOnly)
	return err
}

func (d *desk) resume(w *world) {
	w.Helper()
	_, err := d.Resume(w.Context(), nil)
	w.must(err)
}

func bySequence(handle func(ctx context.Context, sequence int64) error) processor.Handler {
	return processor.EventHandler(func(ctx context.Context, _ processor.Partition, e *event) error { return handle(ctx, e.SequenceNumber) })
}

var acceptAll = bySequence(func(context.Context, int64) error { return nil })

func TestASlowEventIsNotBlamedForALaterOneThatFails(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		d := w.newDesk()
		w.hub.Send(0, "a", "b", "c", "d", "e", "f")
		w.create("a", processor.Options{DescribeError: error.Error}).process(bySequence(func(_ context.Context, sequence int64) error {
			switch sequence {
			case 2:
				time.Sleep(time.Minute)
			case 4:
				return errors.New("bad order")
			}
			return nil
		}), &processor.ProcessOptions{Concurrency: 4})
		pass(15 * time.Second)
		d.wantShown(w, "held at 4 behind others", "number 4: bad order")
		w.wantText(d.skip(w, 2), "held at event 4")
		w.wantText(d.skip(w, 4), "earlier events are still being handled")
		pass(48 * time.Second)
		d.wantShown(w, "held at 4", "number 4: bad order")
		w.must(d.skip(w, 4))
		w.within(lease, "the rest is saved", func() bool { return w.checkpoint(0) == 5 })
	})
}

func TestOfTwoBadEventsTheLowerIsShownWithItsOwnError(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		d := w.newDesk()
		w.hub.Send(0, "a", "b", "c", "d", "e", "f")
		w.create("a", processor.Options{DescribeError: error.Error}).process(bySequence(func(_ context.Context, sequence int64) error {
			if sequence == 2 || sequence == 4 {
				return fmt.Errorf("bad %d", sequence)
			}
			return nil
		}), &processor.ProcessOptions{Concurrency: 4})
		for range 12 {
			pass(21 * time.Second)
			d.wantShown(w, "held at 2", "bad 2")
		}
	})
}

func TestAFailingOnStartBlamesNoEvent(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 5)
		w.create("a", processor.Options{DescribeError: error.Error}).process(acceptAll, &processor.ProcessOptions{
			OnStart: func(context.Context, processor.Partition) error { return errors.New("no database") },
		})
		pass(lease)
		w.newDesk().wantShown(w, "held", "OnStart: no database")
	})
}

func TestAHungHandlerFailsSuspendAndThenBlamesNoEvent(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		d, hung := w.newDesk(), make(chan struct{})
		defer close(hung)
		hang := sync.OnceFunc(func() { <-hung })
		w.send(0, 3)
		w.create("a", processor.Options{}).process(bySequence(func(_ context.Context, sequence int64) error {
			if sequence == 2 {
				hang()
			}
			return nil
		}), nil)
		pass(lease)
		err := d.suspend(w)
		w.wantError(err, admin.ErrUnsaved)
		w.wantText(err, `events 2 to 2 will be delivered again: "work in hand did not finish in time"`)
		d.resume(w)
		pass(lease)
		d.wantShown(w, "held", "has not returned")
	})
}

func TestSuspendFailsUntilUnsavedWorkIsRepeatedOrReset(t *testing.T) {
	t.Parallel()
	for _, reset := range []bool{false, true} {
		inWorld(t, 1, func(w *world) {
			d, a := w.newDesk(), w.create("a", processor.Options{}).process(acceptAll, nil)
			w.send(0, 5)
			pass(lease)
			a.Store.Intercept(failing(isCheckpointWrite, unavailable))
			w.send(0, 5)
			pass(time.Second)
			for range 2 {
				err := d.suspend(w)
				w.wantError(err, admin.ErrUnsaved)
				w.wantText(err, "events 5 to 9 will be delivered again")
				d.wantShown(w, "suspended at 5", "")
				w.wantText(d.skip(w, 9), "that is event 5")
			}
			if a.Store.Intercept(nil); reset {
				w.must(rewindLive(w.Context(), d, 3, "0"))
				want(w, "checkpoint", w.checkpoint(0), 2)
			} else {
				d.resume(w)
				pass(lease)
			}
			w.must(d.suspend(w))
		})
	}
}

func TestAHeldEventThatHasExpiredPointsToTheResetThatPassesIt(t *testing.T) {
	t.Parallel()
	withReceipts(t, true, func(r *receipts, d *desk) {
		pass(10 * time.Second)
		r.hub.Expire(0, 30)
		for _, sequence := range []int64{poisonEvent, 30} {
			r.wantText(d.skip(r.world, sequence), "give up the events before 30 with a live reset to earliest")
		}
		_, err := d.Peek(r.Context(), "0", &admin.PeekOptions{Via: "debug"})
		r.must(err)
		want(r.world, "peek says so", strings.Contains(d.notes.String(), "event 20, which holds the partition, has expired"), true)
		_, err = d.Reset(r.Context(), admin.Place{}, &admin.ResetOptions{Live: true, Partitions: []string{"0"}})
		r.must(err)
		r.awaitFlow(commandBound)
		want(r.world, "breaks", r.breaks(0), "19>30")
	})
}

func TestSkipPassesExpiredEventsOnlyIfTheOwnerHas(t *testing.T) {
	t.Parallel()
	for _, strict := range []bool{true, false} {
		inWorld(t, 1, func(w *world) {
			d := w.newDesk()
			w.send(0, 5)
			w.create("a", processor.Options{FailOnExpiredEvents: strict}).process(bySequence(func(_ context.Context, sequence int64) error {
				if sequence == 50 {
					return errors.New("bad order")
				}
				return nil
			}), nil)
			pass(lease)
			w.must(d.suspend(w))
			w.send(0, 50)
			w.hub.Expire(0, 50)
			d.resume(w)
			if pass(2 * lease); strict {
				d.wantShown(w, "failed", "expired")
				w.wantText(d.skip(w, 50), "events 5 to 49 expired unread")
				want(w, "checkpoint", w.checkpoint(0), 4)
			} else {
				w.must(d.skip(w, 50))
			}
		})
	}
}
