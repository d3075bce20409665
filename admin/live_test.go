package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/internal/timing"
)

// commands are those that change a running group, each on partition 0. checkpoint is where they leave it.
var commands = map[string]struct {
	run        func(ctx context.Context, g *Group) error
	checkpoint int64
}{
	"suspend": {suspendFirst, stoppedAt},
	"reset":   {resetFirst, 2},
	"skip":    {func(ctx context.Context, g *Group) error { return failure(g.Skip(ctx, "0", stoppedAt+1, nil)) }, stoppedAt + 1},
}

func failure[T any](_ T, err error) error { return err }

func suspendFirst(ctx context.Context, g *Group) error {
	return failure(g.Suspend(ctx, &SuspendOptions{Partitions: []string{"0"}, Reason: "mending"}))
}

func resetFirst(ctx context.Context, g *Group) error {
	return failure(g.Reset(ctx, Place{Kind: AtSequence, Sequence: 3}, &ResetOptions{Partitions: []string{"0"}, Live: true}))
}

func forEachCommand(t *testing.T, test func(w *world, name string)) {
	for name := range commands {
		t.Run(name, func(t *testing.T) { inWorld(t, func(w *world) { test(w, name) }) })
	}
}

// addStubborn leaves the records of a capable owner of partition 0 that lives long and never lets go.
func (w *world) addStubborn(id string) {
	_, _, err := w.truth.PutMember(w.Context(), records.Member{ID: id, Lease: time.Hour, Beat: 1, Features: []records.Feature{records.Seeks}})
	w.check(err)
	w.own("0", id, 7)
}

// beat keeps a member alive under the default lease.
func (w *world) beat(ctx context.Context, id string) {
	for m := w.stored().Members[id]; ctx.Err() == nil; retry.Sleep(ctx, timing.Default.Heartbeat) {
		m.Lease = timing.Default.Lease
		m, _, _ = w.truth.PutMember(ctx, m)
	}
}

func (w *world) addSuspension(partition, holder string) {
	_, _, err := w.truth.PutSuspension(w.Context(), records.Suspension{Partition: partition, Holder: holder, Reason: "planted"})
	w.check(err)
}

// wantSuspensions takes each as "partition:reason".
func (w *world) wantSuspensions(want ...string) {
	w.Helper()
	var got []string
	for id, s := range w.stored().Suspensions {
		got = append(got, id+":"+s.Reason)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.Errorf("got the suspensions %q; want %q", got, want)
	}
}

func (w *world) wantError(err error, text string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.Errorf("got %v; want %q", err, text)
	}
}

func (w *world) wantIncapable(err error, id string) {
	w.Helper()
	if refusal, ok := errors.AsType[*IncapableError](err); !ok || len(refusal.Members) != 1 || refusal.Members[0].ID != id {
		w.Errorf("got %v; want a refusal that names %s", err, id)
	}
}

func TestAMemberThatWouldNotObeyIsNamedBeforeAnyWriteAndExpelledOnceSilent(t *testing.T) {
	for id, owner := range owners {
		forEachCommand(t, func(w *world, name string) {
			if id == "worker" && name == "suspend" {
				w.Skip("a worker with a ResumeSource obeys a suspension")
			}
			owner.add(w, "1")
			w.wantIncapable(commands[name].run(w.Context(), w.group), id)
			w.wantOnlyLooked()
			time.Sleep(owner.life + 2*time.Second)
			w.check(commands[name].run(w.Context(), w.group))
			if members := w.stored().Members; len(members) > 0 {
				w.Errorf("%v could wake", members)
			}
		})
	}
}

func TestAMemberThatWouldNotObeyIsNamedIfItJoinsMeanwhile(t *testing.T) {
	forEachCommand(t, func(w *world, name string) {
		w.beforeWrite("suspension", func() { owners["official"].add(w, "1") })
		w.wantIncapable(commands[name].run(w.Context(), w.group), "official")
		w.wantCheckpoints(stoppedAt)
		w.check(failure(w.group.Resume(w.Context(), nil)))
		w.wantSuspensions()
	})
}

func TestACommandOutlastsAFaultAtAnyOneCall(t *testing.T) {
	for name, command := range commands {
		for _, fault := range []simulation.Fault{unavailable, {LoseReply: true}, {Repeat: true}, {Hang: true}, {Delay: 6 * time.Second}} {
			for faulty, reached := int64(1), true; reached; faulty++ {
				inWorld(t, func(w *world) {
					var calls atomic.Int64
					w.operator.Store.Intercept(func(call simulation.Call) simulation.Fault {
						// A departure that fails is reported, and has a test of its own.
						if !call.Is(simulation.Delete, "member") && calls.Add(1) == faulty {
							return fault
						}
						return simulation.Fault{}
					})
					if err := command.run(w.Context(), w.group); err != nil {
						w.Errorf("%s with %+v at call %d: %v", name, fault, faulty, err)
					}
					reached = calls.Load() >= faulty
					w.store.Settle()
					w.wantCheckpoints(command.checkpoint, stoppedAt)
					if suspended, err := w.truth.Suspended(w.Context(), "0"); err != nil || suspended != (name == "suspend") {
						w.Errorf("%s with %+v at call %d: suspended is %v", name, fault, faulty, suspended)
					}
				})
			}
		}
	}
}

func TestAResetKilledAtAnyCallCanBeRunAgainAfterALease(t *testing.T) {
	for fatal, killed := int64(1), true; killed; fatal++ {
		inWorld(t, func(w *world) {
			var calls atomic.Int64
			w.operator.Store.Intercept(func(simulation.Call) simulation.Fault {
				if calls.Add(1) == fatal {
					w.operator.Crash()
				}
				return simulation.Fault{}
			})
			_ = resetFirst(w.Context(), w.group)
			killed = w.operator.Crashed()
			time.Sleep(timing.Default.Lease + 2*time.Second)
			w.check(resetFirst(w.Context(), w.open(simulation.NewMachine("second", w.hub, w.store), testHub)))
			w.wantCheckpoints(2, stoppedAt)
			w.wantSuspensions()
		})
	}
}

func TestAMissingRightFailsAtOnce(t *testing.T) {
	forEachCommand(t, func(w *world, name string) {
		w.fail(simulation.Put, "suspension", 0, simulation.Fault{Err: checkpointstore.ErrAccessDenied})
		began := time.Now()
		if err := commands[name].run(w.Context(), w.group); !errors.Is(err, checkpointstore.ErrAccessDenied) || time.Since(began) > time.Second {
			w.Errorf("got %v after %s", err, time.Since(began))
		}
		w.wantCheckpoints(stoppedAt)
		w.wantGone()
	})
}

func TestAWaitThatEndsNamesTheOwnerAndLeavesOnlyAStandingSuspension(t *testing.T) {
	for limit, want := range map[time.Duration]error{time.Second: context.DeadlineExceeded, time.Hour: errNotReleased} {
		forEachCommand(t, func(w *world, name string) {
			w.addStubborn("stubborn")
			ctx, cancel := context.WithTimeout(w.Context(), limit)
			defer cancel()
			go w.beat(ctx, "stubborn")
			synctest.Wait()
			err := commands[name].run(ctx, w.group)
			w.wantError(err, `waiting for "stubborn" to release partition 0: `+want.Error())
			w.wantCheckpoints(stoppedAt)
			if name == "suspend" {
				w.wantSuspensions("0:mending")
			} else {
				w.wantSuspensions()
			}
		})
	}
}

func TestAStandingSuspensionOutlastsEveryCommandButResume(t *testing.T) {
	forEachCommand(t, func(w *world, name string) {
		w.check(suspendFirst(w.Context(), w.group))
		w.check(commands[name].run(w.Context(), w.group))
		w.wantCheckpoints(commands[name].checkpoint)
		w.check(failure(w.group.Suspend(w.Context(), nil)))
		w.wantSuspensions("0:mending", "1:", "2:")
		w.fail(simulation.Delete, "suspension", 1, simulation.Fault{LoseReply: true})
		if resumed, err := w.group.Resume(w.Context(), &ResumeOptions{Partitions: []string{"2", " 0", "2"}}); err != nil || fmt.Sprint(resumed) != "[0 2]" {
			w.Errorf("got %q and %v", resumed, err)
		}
		w.wantSuspensions("1:")
	})
}

func TestASuspensionMadeDuringAResetOutlastsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		second, suspended := w.open(simulation.NewMachine("second", w.hub, w.store), testHub), make(chan error)
		w.beforeWrite("checkpoint", func() {
			go func() { suspended <- suspendFirst(w.Context(), second) }()
			time.Sleep(time.Second)
		})
		w.check(resetFirst(w.Context(), w.group))
		w.check(<-suspended)
		w.wantSuspensions("0:mending")
	})
}

func TestSuspendFailsIfItIsResumedWhileItWaits(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addStubborn("stubborn")
		time.AfterFunc(time.Second, func() { _, _ = w.group.Resume(w.Context(), nil) })
		w.wantError(suspendFirst(w.Context(), w.group), errResumed.Error())
	})
}

func TestAPartitionThatALiveCommandHasIsRefused(t *testing.T) {
	for name, holder := range map[string]string{"suspended": "baton-admin-other", "claimed under a standing suspension": ""} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.addStubborn("baton-admin-other")
				w.addSuspension("0", holder)
				w.wantError(resetFirst(w.Context(), w.group), ErrBusy.Error())
				w.wantError(commands["skip"].run(w.Context(), w.group), ErrBusy.Error())
				w.wantSuspensions("0:planted")
				w.wantCheckpoints(stoppedAt)
			})
		})
	}
}

func TestResumeRefusesALiveHoldersSuspensionAndDeletesAVoidOne(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addStubborn("command")
		w.addSuspension("0", "command")
		w.addSuspension("1", "gone")
		w.wantError(failure(w.group.Resume(w.Context(), nil)), ErrBusy.Error())
		w.wantSuspensions("0:planted", "1:planted")
		w.operator.Broker.Fail(simulation.ErrUnreachable)
		w.check(failure(w.group.Resume(w.Context(), &ResumeOptions{Partitions: []string{"1"}})))
		w.wantSuspensions("0:planted")
	})
}

func TestWrongInputChangesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		ctx, g, live := w.Context(), w.group, &ResetOptions{Live: true}
		w.hub.Expire(1, stoppedAt+2)
		w.wantError(failure(g.Suspend(ctx, &SuspendOptions{Partitions: []string{"0", "3"}})), `no partition "3"`)
		w.wantError(failure(g.Suspend(ctx, &SuspendOptions{Partitions: []string{}})), "empty")
		w.wantError(failure(g.Resume(ctx, &ResumeOptions{Partitions: []string{"../member/x"}})), "no partition")
		w.wantError(failure(g.Reset(ctx, Place{Kind: AtSequence, Sequence: sent + 1}, live)), "past the end")
		w.wantError(failure(g.Reset(ctx, Place{Sequence: 3}, live)), "set Kind")
		w.wantError(failure(g.Reset(ctx, Place{Kind: AtTime}, live)), "out of range")
		w.wantError(failure(g.Reset(ctx, Place{Kind: Ago, Age: -time.Hour}, live)), "above zero")
		w.wantError(failure(g.Skip(ctx, "", 7, nil)), "no partition")
		w.wantError(failure(g.Skip(ctx, "0", -1, nil)), "negative")
		w.wantError(failure(g.Skip(ctx, "0", stoppedAt, nil)), "already at 6")
		w.wantError(failure(g.Skip(ctx, "0", sent, nil)), "ends at 9")
		w.wantError(failure(g.Skip(ctx, "1", stoppedAt+1, nil)), "expired")
		w.wantError(failure(g.Peek(ctx, "0", &PeekOptions{Via: "a/b"})), "consumer group")
		w.wantError(failure(g.Peek(ctx, "0", &PeekOptions{MaxEvents: -1})), "negative")
		w.addStubborn("reader")
		w.wantError(failure(g.Skip(ctx, "0", stoppedAt+2, nil)), "not held")
		w.wantOnlyLooked()
	})
}

func TestAnAgeIsJudgedByTheStoresClock(t *testing.T) {
	inWorld(t, func(w *world) {
		w.store.Offset = 30 * time.Minute
		result, err := w.group.Reset(w.Context(), Place{Kind: Ago, Age: time.Hour}, &ResetOptions{Preview: true})
		w.check(err)
		if ago := time.Since(result.Changes[0].To.Checkpoint.StartTime); ago.Round(time.Minute) != 30*time.Minute {
			w.Errorf("it starts %s ago by this machine's clock", ago)
		}
		w.wantOnlyLooked()
	})
}

func TestAWaitOutlastsTheLeaseThatADeadOwnerHasStored(t *testing.T) {
	forEachCommand(t, func(w *world, name string) {
		_, _, err := w.truth.PutMember(w.Context(), records.Member{ID: "dead", Lease: 90 * time.Second, Beat: 1, Features: []records.Feature{records.Seeks}})
		w.check(err)
		w.own("0", "dead", 7)
		w.check(commands[name].run(w.Context(), w.group))
		w.wantCheckpoints(commands[name].checkpoint)
	})
}

func TestAReasonReplacesAnotherOnlyByForceAndWhereThePartitionIsNamed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.check(suspendFirst(w.Context(), w.group))
		w.check(failure(w.group.Suspend(w.Context(), &SuspendOptions{Reason: "all"})))
		w.wantSuspensions("0:mending", "1:all", "2:all")
		named := &SuspendOptions{Partitions: []string{"0"}, Reason: "named"}
		w.wantError(failure(w.group.Suspend(w.Context(), named)), "suspended already")
		w.group.force = true
		w.check(failure(w.group.Suspend(w.Context(), named)))
		w.wantSuspensions("0:named", "1:all", "2:all")
	})
}

func TestSuspendWaitsForAnOwnerThatNoListingShows(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addStubborn("stubborn")
		w.operator.Store.Intercept(func(simulation.Call) simulation.Fault {
			return simulation.Fault{Distort: func(l checkpointstore.Listing) checkpointstore.Listing {
				l.Records = slices.DeleteFunc(l.Records, func(r checkpointstore.Record) bool { return strings.Contains(r.Name, "/ownership/") })
				return l
			}}
		})
		began := time.Now()
		time.AfterFunc(5*time.Second, func() { w.own("0", "", 7) })
		if w.check(suspendFirst(w.Context(), w.group)); time.Since(began) < 5*time.Second {
			w.Error("it succeeded while the partition was being read")
		}
	})
}

func TestSuspendFailsIfTheOwnerLeftWorkUnsaved(t *testing.T) {
	for through, want := range map[int64]error{stoppedAt: nil, stoppedAt + 1: ErrUnsaved} {
		inWorld(t, func(w *world) {
			_, _, err := w.truth.PutOwnership(w.Context(), records.Ownership{Partition: "0", Epoch: 7, Repeat: records.Repeat{Through: through, Why: "an outage"}})
			w.check(err)
			if err := suspendFirst(w.Context(), w.group); !errors.Is(err, want) {
				w.Errorf("with events up to %d delivered: got %v", through, err)
			}
		})
	}
}

func TestALiveCommandSuspendsOnlyItsPartitionUnderItsOwnNameAndWritesUnderANewEpoch(t *testing.T) {
	for _, name := range []string{"reset", "skip"} {
		inWorld(t, func(w *world) {
			var during records.Snapshot
			w.beforeWrite("checkpoint", func() { during = w.stored() })
			w.check(commands[name].run(w.Context(), w.group))
			claim, holder := during.Ownerships["0"], during.Suspensions["0"].Holder
			if len(during.Suspensions) != 1 || !during.Members[holder].Exists() || claim.Owner != holder {
				w.Errorf("%s wrote under the suspensions %+v", name, during.Suspensions)
			}
			if epoch := w.stored().Checkpoints["0"].Epoch; epoch <= 1 || epoch != claim.Epoch {
				w.Errorf("%s wrote under epoch %d", name, epoch)
			}
		})
	}
}
