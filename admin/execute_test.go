package admin

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/ownership"
)

var unavailable = simulation.Fault{Err: simulation.ErrUnavailable}

// beforeWrite runs do ahead of the operator's first write of one kind.
func (w *world) beforeWrite(kind string, do func()) {
	do = sync.OnceFunc(do)
	w.operator.Store.Intercept(func(call simulation.Call) simulation.Fault {
		if call.Is(simulation.Put, kind) {
			do()
		}
		return simulation.Fault{}
	})
}

func (w *world) wantUnchanged(plan *plan) {
	w.Helper()
	if plan.Begun {
		w.Error("the plan has begun")
	}
	w.wantCheckpoints(stoppedAt, stoppedAt, stoppedAt)
}

func TestExecuteMovesOnlyThePlansPartitionsUnderANewEpoch(t *testing.T) {
	inWorld(t, func(w *world) {
		plan := w.plan(move{Partition: "1", Place: &Place{Kind: AtSequence, Sequence: 3}})
		w.check(w.group.execute(w.Context(), plan))
		w.wantCheckpoints(stoppedAt, 2, stoppedAt)
		w.wantWritten(plan, true)
		w.wantGone()
		stored := w.stored()
		if c := stored.Checkpoints["1"]; c.Epoch <= 1 || c.Epoch != stored.Ownerships["1"].Epoch || !c.HubCreated.Equal(w.described.Created) {
			w.Errorf("got %+v under the ownership %+v", c, stored.Ownerships["1"])
		}
	})
}

func TestExecuteCompletesAPositionFromItsEvent(t *testing.T) {
	imported := func(offsetOf, sequence int64) move {
		position := records.Position{SequenceNumber: sequence}
		if offsetOf >= 0 {
			position.Offset = simulation.Offset(0, offsetOf)
		}
		return move{Checkpoint: records.Checkpoint{Position: position}}
	}
	for name, c := range map[string]struct {
		move      move
		want      int64
		disagreed bool
	}{
		"a sequence number":     {imported(-1, 4), 4, false},
		"an offset":             {imported(4, -1), 4, false},
		"both":                  {imported(4, 4), 4, false},
		"an earlier offset":     {imported(2, 4), 2, true},
		"an earlier number":     {imported(4, 2), 2, true},
		"a time between events": {move{Place: &Place{Kind: AtTime}}, sent - 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				if c.move.Partition = "0"; c.move.Place != nil {
					c.move.Place.Time = time.Now().Add(time.Second)
				}
				time.Sleep(time.Minute)
				w.hub.Send(0, "")
				plan := w.plan(c.move)
				w.check(w.group.execute(w.Context(), plan))
				w.wantCheckpoints(c.want)
				if disagreed := plan.Steps[0].Disagreed != nil; disagreed != c.disagreed {
					w.Errorf("disagreed is %v", disagreed)
				}
			})
		})
	}
}

var owners = map[string]struct {
	add  func(w *world, partition string)
	life time.Duration
}{
	"worker":   {(*world).addWorker, timing.Default.Lease},
	"official": {(*world).addOfficial, timing.Default.ForeignExpiry},
}

func (w *world) wantLive(err error, id string) {
	w.Helper()
	if live, ok := errors.AsType[*LiveError](err); !ok || len(live.Members) != 1 || live.Members[0].ID != id {
		w.Errorf("got %v; want a refusal that names %s", err, id)
	}
}

func TestALiveGroupIsRefusedWithNoWrite(t *testing.T) {
	for id, owner := range owners {
		t.Run(id, func(t *testing.T) {
			inWorld(t, func(w *world) {
				owner.add(w, "0")
				time.Sleep(owner.life - time.Second)
				w.wantLive(w.group.execute(w.Context(), w.planRewind()), id)
				if n := w.writes.Load(); n > 0 {
					w.Errorf("%d writes landed", n)
				}
			})
		})
	}
}

func TestAnOwnerThatStartsAfterThePlanIsLeftAlone(t *testing.T) {
	for id, owner := range owners {
		t.Run(id, func(t *testing.T) {
			inWorld(t, func(w *world) {
				plan := w.planRewind()
				owner.add(w, "0")
				w.wantLive(w.group.execute(w.Context(), plan), id)
				w.wantUnchanged(plan)
				if got := w.stored().Ownerships["0"].Owner; got != id {
					w.Errorf("partition 0 belongs to %q", got)
				}
			})
		})
	}
}

func TestAnOfficialProcessorThatStartsAfterTheClaimsStopsTheWrites(t *testing.T) {
	inWorld(t, func(w *world) {
		plan := w.plan(move{Partition: "1", Place: &Place{Kind: Latest}})
		w.beforeWrite("ownership", func() { w.addOfficial("0") })
		w.wantLive(w.group.execute(w.Context(), plan), "official")
		w.wantUnchanged(plan)
	})
}

func TestAnExpiredOwnerIsRemoved(t *testing.T) {
	for id, owner := range owners {
		t.Run(id, func(t *testing.T) {
			inWorld(t, func(w *world) {
				owner.add(w, "0")
				time.Sleep(owner.life + 2*time.Second)
				w.check(w.group.execute(w.Context(), w.planRewind()))
				w.wantCheckpoints(2, 2, 2)
				w.wantGone()
			})
		})
	}
}

func TestExecuteOutlastsAPassingFault(t *testing.T) {
	lost, repeated := simulation.Fault{LoseReply: true}, simulation.Fault{Repeat: true}
	for name, c := range map[string]struct {
		operation simulation.Operation
		kind      string
		fault     simulation.Fault
	}{
		"a failed heartbeat":           {simulation.Put, "member", unavailable},
		"a heartbeat's lost reply":     {simulation.Put, "member", lost},
		"a claim's lost reply":         {simulation.Put, "ownership", lost},
		"a claim sent twice":           {simulation.Put, "ownership", repeated},
		"a failed read":                {simulation.Get, "checkpoint", unavailable},
		"a failed write":               {simulation.Put, "checkpoint", unavailable},
		"a write that hangs":           {simulation.Put, "checkpoint", simulation.Fault{Hang: true}},
		"a write's lost reply":         {simulation.Put, "checkpoint", lost},
		"a write sent twice":           {simulation.Put, "checkpoint", repeated},
		"a departure that is repeated": {simulation.Delete, "member", repeated},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				plan := w.planRewind()
				w.fail(c.operation, c.kind, 2, c.fault)
				w.check(w.group.execute(w.Context(), plan))
				w.wantCheckpoints(2, 2, 2)
				w.wantWritten(plan, true, true, true)
				w.wantGone()
			})
		})
	}
}

func TestAFaultBeforeTheWritesChangesNothing(t *testing.T) {
	denied := simulation.Fault{Err: checkpointstore.ErrAccessDenied}
	for name, c := range map[string]struct {
		cause  func(w *world)
		want   error
		within time.Duration
	}{
		"no heartbeat lands": {func(w *world) { w.fail(simulation.Put, "member", 0, unavailable) }, errNotJoined, 2 * timing.Default.Lease},
		"writes are denied":  {func(w *world) { w.fail(simulation.Put, "member", 0, denied) }, checkpointstore.ErrAccessDenied, time.Second},
		"one claim fails":    {func(w *world) { w.fail(simulation.Put, "ownership", 1, unavailable) }, simulation.ErrUnavailable, time.Second},
		"no link attaches":   {func(w *world) { w.operator.Broker.FailAttaches(simulation.ErrUnreachable) }, simulation.ErrUnreachable, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				plan := w.planRewind()
				c.cause(w)
				began := time.Now()
				if err := w.group.execute(w.Context(), plan); !errors.Is(err, c.want) || time.Since(began) > c.within {
					w.Errorf("got %v after %s; want %v within %s", err, time.Since(began), c.want, c.within)
				}
				w.wantUnchanged(plan)
				w.wantGone()
			})
		})
	}
}

func TestOnePartitionsFailureStopsNoOtherWrite(t *testing.T) {
	inWorld(t, func(w *world) {
		plan := w.planRewind()
		w.operator.Store.Intercept(func(call simulation.Call) simulation.Fault {
			if _, id := call.Record(); call.Is(simulation.Put, "checkpoint") && id == "1" {
				return unavailable
			}
			return simulation.Fault{}
		})
		if err := w.group.execute(w.Context(), plan); !errors.Is(err, simulation.ErrUnavailable) || !strings.Contains(err.Error(), "partition 1") {
			w.Errorf("got %v", err)
		}
		w.wantCheckpoints(2, stoppedAt, 2)
		w.wantWritten(plan, true, false, true)
		w.wantGone()
	})
}

func TestAStoreThatFailsInTheMiddleIsReportedAndASecondRunFinishes(t *testing.T) {
	inWorld(t, func(w *world) {
		plan := w.planRewind()
		var down atomic.Bool
		w.operator.Store.Intercept(func(call simulation.Call) simulation.Fault {
			if call.Is(simulation.Put, "checkpoint") && !down.Swap(true) {
				return simulation.Fault{LoseReply: true}
			} else if down.Load() {
				return unavailable
			}
			return simulation.Fault{}
		})
		err := w.group.execute(w.Context(), plan)
		if err == nil || !plan.Begun || !strings.Contains(err.Error(), "may or may not be written") || !strings.Contains(err.Error(), "could not leave") {
			w.Errorf("got %v, and begun is %v", err, plan.Begun)
		}
		w.wantWritten(plan, false, false, false)

		w.operator.Store.Intercept(nil)
		time.Sleep(timing.Default.Lease + 2*time.Second)
		w.check(w.group.execute(w.Context(), w.planRewind()))
		w.wantCheckpoints(2, 2, 2)
		w.wantGone()
	})
}

func TestExecuteWritesNothingOnALapsedLease(t *testing.T) {
	inWorld(t, func(w *world) {
		plan := w.planRewind()
		w.hub.DelayFirst(timing.Default.Lease - time.Second)
		var claimed atomic.Bool
		w.operator.Store.Intercept(func(call simulation.Call) simulation.Fault {
			if call.Is(simulation.Put, "ownership") {
				claimed.Store(true)
			} else if call.Is(simulation.Put, "member") && claimed.Load() {
				return unavailable
			}
			return simulation.Fault{}
		})
		if err := w.group.execute(w.Context(), plan); !errors.Is(err, ownership.ErrLapsed) {
			w.Errorf("got %v", err)
		}
		w.wantCheckpoints(stoppedAt, stoppedAt, stoppedAt)
	})
}

func TestExecuteYieldsOnlyToALaterEpochsCheckpoint(t *testing.T) {
	for name, c := range map[string]struct {
		epoch, want int64
		err         error
	}{
		"a former owner's late write": {1, 2, nil},
		"a successor's write":         {1 << 60, 8, errTakenOver},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				plan := w.planRewind()
				plan.Steps, plan.moves = plan.Steps[:1], plan.moves[:1]
				w.beforeWrite("checkpoint", func() { w.save(records.Checkpoint{Partition: "0", Position: at(0, 8), Epoch: c.epoch}) })
				if err := w.group.execute(w.Context(), plan); !errors.Is(err, c.err) {
					w.Errorf("got %v; want %v", err, c.err)
				}
				w.wantCheckpoints(c.want)
			})
		})
	}
}

func TestAnInterruptStopsExecuteOnlyBeforeItsFirstWrite(t *testing.T) {
	for kind, want := range map[string]struct {
		sequence int64
		err      error
	}{"ownership": {stoppedAt, context.Canceled}, "checkpoint": {2, nil}} {
		t.Run(kind, func(t *testing.T) {
			inWorld(t, func(w *world) {
				plan := w.planRewind()
				ctx, interrupt := context.WithCancel(w.Context())
				defer interrupt()
				w.beforeWrite(kind, interrupt)
				if err := w.group.execute(ctx, plan); !errors.Is(err, want.err) {
					w.Errorf("got %v; want %v", err, want.err)
				}
				w.wantCheckpoints(want.sequence, want.sequence, want.sequence)
				w.wantGone()
			})
		})
	}
}
