package processor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// These tests run package admin against real processors. Its own have no members that read.

const (
	commandBound   = 7 * time.Second
	liveResetBound = 9 * time.Second
	poisonEvent    = 20
)

// desk is an operator's machine.
type desk struct {
	*admin.Group
	*simulation.Machine
	notes journal
}

func (w *world) newDesk() *desk {
	w.Helper()
	d := &desk{Machine: simulation.NewMachine("operator", w.hub, w.store)}
	hub := processor.Hub{ConnectionString: "Endpoint=sb://ns.example/;SharedAccessKeyName=name;SharedAccessKey=key", Name: "Events"}
	var err error
	d.Group, err = admin.Open(broker.WithDialer(w.Context(), d.Broker.Dial), hub, d.Store, &admin.Options{Notify: d.notes.add})
	w.must(err)
	return d
}

// receipts are what two workers have processed of four partitions with steady traffic.
type receipts struct {
	*world
	workers []*instance

	mu        sync.Mutex
	sequences [4][]int64
	times     [4][]time.Time
}

// withReceipts starts the workers. If poisoned, they fail at one event of partition 0.
func withReceipts(t *testing.T, poisoned bool, test func(r *receipts, d *desk)) {
	t.Helper()
	inWorld(t, 4, func(w *world) {
		r := &receipts{world: w}
		for _, name := range []string{"a", "b"} {
			i := w.create(name, processor.Options{})
			r.workers = append(r.workers, i.process(processor.EventHandler(func(_ context.Context, p processor.Partition, e *event) error {
				partition := int(p.ID[0] - '0')
				if !i.Running() || poisoned && partition == 0 && e.SequenceNumber == poisonEvent {
					return errors.New("bad order")
				}
				r.mu.Lock()
				defer r.mu.Unlock()
				r.sequences[partition], r.times[partition] = append(r.sequences[partition], e.SequenceNumber), append(r.times[partition], time.Now())
				return nil
			}), nil))
			pass(700 * time.Millisecond)
		}
		pass(2 * heartbeat)
		w.trafficEvery(200 * time.Millisecond)
		pass(8 * time.Second)
		test(r, w.newDesk())
	})
}

// count is partition 0's.
func (r *receipts) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.sequences[0])
}

// breaks lists where a partition's events did not follow each other, such as "19>21".
func (r *receipts) breaks(partition int) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var breaks []string
	last := int64(-1)
	for _, sequence := range r.sequences[partition] {
		if sequence != last+1 {
			breaks = append(breaks, fmt.Sprint(last, ">", sequence))
		}
		last = sequence
	}
	return strings.Join(breaks, " ")
}

func (r *receipts) awaitFlow(limit time.Duration) {
	r.Helper()
	before := r.count()
	r.within(limit, "partition 0 flows", func() bool { return r.count() > before })
}

func (r *receipts) wantUndisturbed(partitions ...int) {
	r.Helper()
	for _, partition := range partitions {
		want(r.world, fmt.Sprint("breaks in partition ", partition), r.breaks(partition), "")
		r.mu.Lock()
		times := append(slices.Clone(r.times[partition]), time.Now())
		r.mu.Unlock()
		for i := range times[1:] {
			if gap := times[i+1].Sub(times[i]); gap > 250*time.Millisecond {
				r.Errorf("partition %d stood still for %s", partition, gap)
			}
		}
	}
}

// atEachPhase runs a test at moments spread over the members' time between listings.
func atEachPhase(t *testing.T, poisoned bool, test func(r *receipts, d *desk)) {
	t.Helper()
	for phase := time.Duration(0); phase < heartbeat; phase += 400 * time.Millisecond {
		withReceipts(t, poisoned, func(r *receipts, d *desk) {
			pass(phase)
			test(r, d)
		})
	}
}

func rewindLive(ctx context.Context, d *desk, sequence int64, partitions ...string) error {
	_, err := d.Reset(ctx, admin.Place{Kind: admin.AtSequence, Sequence: sequence}, &admin.ResetOptions{Partitions: partitions, Live: true})
	return err
}

func TestSuspendAndResumeEachTakeEffectWithinSevenSeconds(t *testing.T) {
	t.Parallel()
	atEachPhase(t, false, func(r *receipts, d *desk) {
		r.takes(0, commandBound, "suspend", func() {
			_, err := d.Suspend(r.Context(), &admin.SuspendOptions{Partitions: []string{"0"}})
			r.must(err)
		})
		processed := r.count()
		want(r.world, "checkpoint", r.checkpoint(0), int64(processed-1))
		want(r.world, "says what it waits for", strings.Contains(d.notes.String(), "to release partition 0"), true)
		pass(lease)
		want(r.world, "events processed", r.count(), processed)
		r.takes(0, commandBound, "resume", func() {
			_, err := d.Resume(r.Context(), nil)
			r.must(err)
			r.awaitFlow(commandBound)
		})
		want(r.world, "breaks", r.breaks(0), "")
		r.wantUndisturbed(1, 2, 3)
	})
}

func TestALiveResetReplaysWithinNineSeconds(t *testing.T) {
	t.Parallel()
	atEachPhase(t, false, func(r *receipts, d *desk) {
		r.takes(0, liveResetBound, "the reset", func() {
			r.must(rewindLive(r.Context(), d, 5, "0"))
			r.awaitFlow(liveResetBound)
		})
		pass(lease)
		if breaks := r.breaks(0); !strings.HasSuffix(breaks, ">5") || strings.Count(breaks, ">") != 1 {
			r.Errorf("got the breaks %q", breaks)
		}
		r.wantUndisturbed(1, 2, 3)
	})
}

func TestALiveResetToTheLatestRepeatsNothing(t *testing.T) {
	t.Parallel()
	withReceipts(t, false, func(r *receipts, d *desk) {
		result, err := d.Reset(r.Context(), admin.Place{Kind: admin.Latest}, &admin.ResetOptions{Live: true})
		r.must(err)
		for _, c := range result.Changes {
			want(r.world, "moved back", c.To.Checkpoint.Sequence < c.From.Checkpoint.Sequence, false)
		}
	})
}

func TestSkipPassesTheHeldEventWithinSevenSeconds(t *testing.T) {
	t.Parallel()
	atEachPhase(t, true, func(r *receipts, d *desk) {
		_, err := d.Peek(r.Context(), "0", nil)
		r.wantError(err, admin.ErrBeingRead)
		events, err := d.Peek(r.Context(), "0", &admin.PeekOptions{Via: "debug"})
		r.must(err)
		want(r.world, "the first event peeked at", events[0].SequenceNumber, poisonEvent)
		for _, wrong := range []int64{poisonEvent - 1, poisonEvent + 1} {
			_, err := d.Skip(r.Context(), "0", wrong, nil)
			if refusal, ok := errors.AsType[*admin.NotNextError](err); !ok || refusal.Next != poisonEvent {
				r.Errorf("skipping %d: got %v", wrong, err)
			}
		}
		want(r.world, "the operator has written", slices.ContainsFunc(r.written(), func(c simulation.Call) bool { return c.Machine == d.Name }), false)

		r.takes(0, commandBound, "the skip", func() {
			result, err := d.Skip(r.Context(), "0", poisonEvent, nil)
			r.must(err)
			want(r.world, "the event skipped", result.Event.SequenceNumber, poisonEvent)
			r.awaitFlow(commandBound)
		})
		want(r.world, "breaks", r.breaks(0), "19>21")
		r.wantUndisturbed(1, 2, 3)
	})
}

func TestSkipRefusesAnEventThatTheOwnerPassesMeanwhile(t *testing.T) {
	t.Parallel()
	withReceipts(t, false, func(r *receipts, d *desk) {
		_, err := d.Skip(r.Context(), "0", r.checkpoint(0)+1, nil)
		if _, ok := errors.AsType[*admin.NotNextError](err); !ok {
			r.Errorf("got %v", err)
		}
		r.awaitFlow(time.Second)
		want(r.world, "breaks", r.breaks(0), "")
	})
}

func TestASkipKilledAtAnyStoreCallLosesAtMostItsEventAndLeavesNoSuspension(t *testing.T) {
	t.Parallel()
	for fatal, survived := int64(1), false; !survived; fatal++ {
		withReceipts(t, true, func(r *receipts, d *desk) {
			var calls atomic.Int64
			d.Store.Intercept(func(call simulation.Call) simulation.Fault {
				// A death at a listing is like one at the call after it.
				if !isList(call) && calls.Add(1) == fatal {
					d.Crash()
				}
				return simulation.Fault{}
			})
			_, _ = d.Skip(r.Context(), "0", poisonEvent, nil)
			survived = !d.Crashed()
			r.within(lease+commandBound, "no suspension", func() bool { return r.record("suspension/0").ETag == "" })
			pass(lease + commandBound)
			if r.count() == poisonEvent {
				_, err := r.newDesk().Skip(r.Context(), "0", poisonEvent, nil)
				r.must(err)
			}
			r.awaitFlow(commandBound)
			want(r.world, fmt.Sprint("breaks after a death at call ", fatal), r.breaks(0), "19>21")
			r.wantUndisturbed(1, 2, 3)
		})
	}
}

func TestOfTwoSkipsThatRaceOneWins(t *testing.T) {
	t.Parallel()
	for _, lead := range []time.Duration{0, 10 * time.Millisecond, time.Second, 6 * time.Second} {
		withReceipts(t, true, func(r *receipts, d *desk) {
			rival := make(chan error)
			go func() {
				_, err := d.Skip(r.Context(), "0", poisonEvent, nil)
				rival <- err
			}()
			pass(lead)
			_, err := r.newDesk().Skip(r.Context(), "0", poisonEvent, nil)
			other := <-rival
			_, passed := errors.AsType[*admin.NotNextError](errors.Join(err, other))
			if (err == nil) == (other == nil) || !passed && !errors.Is(errors.Join(err, other), admin.ErrBusy) {
				r.Errorf("got %v and %v", err, other)
			}
			r.awaitFlow(commandBound)
			want(r.world, "breaks", r.breaks(0), "19>21")
		})
	}
}

func TestSuspendExpelsAFrozenOwnerSoThatItCannotWakeAsOne(t *testing.T) {
	t.Parallel()
	withReceipts(t, false, func(r *receipts, d *desk) {
		for _, i := range r.workers {
			i.Freeze()
		}
		_, err := d.Suspend(r.Context(), nil)
		r.must(err)
		want(r.world, "says that events will repeat", strings.Contains(d.notes.String(), "will repeat"), true)
		for _, i := range r.workers {
			want(r.world, "its member record", r.record("member/"+i.OwnerID()).ETag, "")
		}
	})
}

func TestAMemberWithAResumeSourceObeysOnlySuspend(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		a := w.create("a", processor.Options{ResumeSource: func(_ context.Context, _ string, p partitionclient.Position) (partitionclient.Position, error) {
			return p, nil
		}}).consume()
		pass(time.Second)
		d := w.newDesk()
		err := rewindLive(w.Context(), d, 1)
		w.wantText(err, a.OwnerID())
		w.wantText(err, "ResumeSource")
		_, err = d.Suspend(w.Context(), nil)
		w.must(err)
	})
}

func TestALiveResetOfAWholeStandardHubTakesUnderNineSeconds(t *testing.T) {
	t.Parallel()
	for phase := time.Duration(0); phase < heartbeat; phase += 500 * time.Millisecond {
		inWorld(t, 32, func(w *world) {
			w.sendToAll(3)
			for _, name := range []string{"a", "b"} {
				w.create(name, processor.Options{}).process(processor.EventHandler(func(context.Context, processor.Partition, *event) error { return nil }), nil)
			}
			pass(lease + phase)
			w.takes(0, liveResetBound, "the reset", func() {
				w.must(rewindLive(w.Context(), w.newDesk(), 1))
				for partition := range 32 {
					w.within(liveResetBound, "it is read again", func() bool { return w.hub.Fetched(partition) == 3 })
				}
			})
		})
	}
}

// A member record would refuse another operator's reset, and trouble the workers if it stayed.
func TestSuspendJoinsTheGroupOnlyToExpel(t *testing.T) {
	t.Parallel()
	withReceipts(t, false, func(r *receipts, d *desk) {
		d.Store.Intercept(func(c simulation.Call) simulation.Fault {
			if isHeartbeat(c) {
				r.Error("it wrote a member record")
			}
			return simulation.Fault{}
		})
		_, err := d.Suspend(r.Context(), nil)
		r.must(err)
	})
}
