package processor_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

var (
	passing = [2]int{200, 200}
	unready = [2]int{200, 503}
)

func (i *instance) wantNoWarnings() {
	i.world.Helper()
	if i.logs.Len() > 0 {
		i.world.Errorf("%s warned %d times, first: %v", i.Name, i.logs.Len(), i.logs.All()[0])
	}
}

// attaches leaves out those by which a new group looks for another reader.
func (w *world) attaches() int { return w.hub.AttachesWithLevel() }

func TestLinksThatAreSlowToAttachAreNotTakenForMute(t *testing.T) {
	t.Parallel()
	inWorld(t, 256, func(w *world) {
		w.sendToAll(1)
		a := w.create("a", processor.Options{})
		a.Broker.SetRoundTrip(2 * time.Second)
		a.consume()
		pass(10 * time.Second)
		states := map[processor.PartitionState]bool{}
		for _, p := range a.Status().Partitions {
			states[p.State] = true
		}
		want(w, "some are still starting", states[processor.PartitionStarting], true)
		pass(time.Minute)
		w.wantAllEvents(false)
		want(w, "attaches", w.attaches(), 256)
		a.wantNoWarnings()
	})
}

func TestASlowFirstEventIsWaitedForLongerEachTime(t *testing.T) {
	t.Parallel()
	for delay, attaches := range map[time.Duration]int{11 * time.Second: 1, 35 * time.Second: 2, 70 * time.Second: 3} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 5)
			w.hub.DelayFirst(delay)
			a := w.create("a", processor.Options{}).consume()
			pass(3 * delay)
			w.wantAllEvents(false)
			want(w, "attaches", w.attaches(), attaches)
			want(w, "reported", a.logs.Len() > 0, attaches > 1)
			want(w, "probes", a.probes(), passing)
		})
	}
}

func TestALastSequenceNumberThatIsNeverDeliveredCountsAsCaughtUp(t *testing.T) {
	t.Parallel()
	for _, events := range []int{0, 3} {
		inWorld(t, 1, func(w *world) {
			w.send(0, events)
			w.hub.SendMarker(0)
			a := w.create("a", processor.Options{}).consume()
			pass(time.Hour)
			want(w, "lag", a.partition(0).Lag, 0)
			want(w, "probes", a.probes(), passing)
			want(w, "attaches", w.attaches(), 2)
			if events > 0 {
				a.wantNoWarnings()
			}

			w.hub.Mute(0)
			w.send(0, 1)
			w.within(muteBound(1)+heartbeat, "the next event", func() bool { return a.partition(0).Delivered.SequenceNumber == int64(events)+1 })
		})
	}
}

func TestLinksThatStayMuteAreNotTakenForCaughtUp(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		a := w.create("a", processor.Options{}).consume()
		pass(time.Second)
		w.hub.DelayFirst(24 * time.Hour)
		w.hub.Mute(0)
		w.send(0, 1)
		pass(time.Hour)
		want(w, "lag", a.partition(0).Lag, 1)
		want(w, "probes", a.probes(), unready)
		if w.attaches() > 12 || a.logs.Len() > 30 {
			t.Errorf("%d attaches and %d warnings in an hour", w.attaches(), a.logs.Len())
		}
	})
}

func TestAnApplicationThatClosesItsClientAtOneEventIsReported(t *testing.T) {
	t.Parallel()
	for _, holds := range []time.Duration{0, 8 * time.Second} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 6)
			a := w.start("a")
			var mended sync.Mutex
			mended.Lock()
			go func() {
				for {
					client, err := a.NextPartitionClient(context.Background())
					for err == nil {
						var events []*event
						if events, err = client.ReceiveEvents(context.Background(), 1); err != nil {
							break
						}
						if events[0].SequenceNumber == 5 && !mended.TryLock() {
							time.Sleep(holds)
							_ = client.Close(context.Background())
						}
						client.MarkProcessed(events[0])
					}
					if errors.Is(err, partitionclient.ErrShutdown) {
						return
					}
				}
			}()
			pass(time.Minute)
			for range 100 {
				pass(time.Second)
				want(w, "probes", a.probes(), unready)
			}
			want(w, "state", a.partition(0).State, processor.PartitionStalled)
			a.wantLog("keeps closing its client")

			mended.Unlock()
			w.within(2*lease, "ready", func() bool { return a.probes() == passing })
		})
	}
}

func TestAnApplicationThatSeldomMarksIsNotReported(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		a := w.start("a")
		client := a.next()
		for sequence := range int64(5) {
			w.send(0, 1)
			w.receive(client, sequence, sequence)
			pass(5 * time.Minute)
		}
		a.wantNoWarnings()
	})
}

func TestAnInstanceThatCanAttachNothingWaitsForLongerEachTime(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		stop := w.traffic()
		fleet := w.fleet(2)
		fleet[0].Broker.FailAttaches(simulation.ErrUnreachable)
		for partition := range 4 {
			w.hub.Detach(partition)
		}
		w.settled(2*lease, fleet[1])
		want(w, "its probes", fleet[0].probes(), unready)
		pass(time.Second)
		want(w, "its peer's", fleet[1].probes(), passing)
		if first, second := w.unreadShare(2*time.Minute), w.unreadShare(4*time.Minute); second >= first || first > 0.2 {
			t.Errorf("the partitions were unread for %.2f of the time, and then %.2f", first, second)
		}
		fleet[0].Broker.FailAttaches(nil)
		w.settled(21*lease, fleet...)
		w.finish(stop, false)
	})
}

func TestNothingMovesWhileNoInstanceCanAttach(t *testing.T) {
	t.Parallel()
	inWorld(t, 6, func(w *world) {
		stop := w.traffic()
		fleet := w.fleet(3)
		want(w, "moves", w.movesIn(func() {
			for _, failure := range []error{simulation.ErrUnreachable, nil} {
				for _, i := range fleet {
					i.Broker.FailAttaches(failure)
				}
				for partition := range 6 {
					w.hub.Detach(partition)
				}
				pass(3 * time.Minute)
			}
		}), 0)
		w.finish(stop, false)
	})
}

func TestAMemberThatCannotListReadsOnAfterAPause(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		a := w.start("a")
		clients := a.clients(2)
		a.Store.Intercept(failing(anyCall, unavailable))
		pass(time.Minute)
		w.plant("ownership/1", "ownerid", "official")
		w.sendToAll(1)
		a.Store.Intercept(failing(isList, unavailable))
		w.receive(clients[0], 0, 0)
		_ = w.wantEnded(clients[1], partitionclient.ErrOwnershipLost)
		want(w, "probes", a.probes(), unready)
	})
}

func TestNoHandlerRunsAfterAPauseUntilADoubtedOwnershipIsConfirmed(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		for key := range 200 {
			w.hub.Send(0, string(rune('a'+key)))
		}
		var mu sync.Mutex
		calls := 0
		count := func(more int) int {
			mu.Lock()
			defer mu.Unlock()
			calls += more
			return calls
		}
		a := w.create("a", processor.Options{}).process(processor.EventHandler(func(context.Context, processor.Partition, *event) error {
			count(1)
			time.Sleep(4 * time.Second)
			return nil
		}), &processor.ProcessOptions{Concurrency: 8})
		pass(time.Second)
		a.Store.Intercept(failing(anyCall, unavailable))
		pass(2 * lease)
		before := count(0)
		w.plant("ownership/0", "ownerid", "official")
		a.Store.Intercept(failing(anyCall, simulation.Fault{Delay: 200 * time.Millisecond}))
		pass(lease)
		want(w, "calls after the pause", count(0)-before, 0)
	})
}

func TestALostDeleteRightFailsReadinessAndIsSeldomLogged(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		fleet := w.fleet(2)
		fleet[0].Store.Intercept(failing(isDelete, simulation.Fault{Err: errDenied}))
		fleet[1].crash()
		pass(3 * lease)
		want(w, "probes", fleet[0].probes(), unready)
		w.wantError(fleet[0].Status().LastError, errDenied)
		want(w, "unowned", len(fleet[0].Status().Unowned), 2)
		fleet[0].wantLog("no live owner")
		pass(time.Hour)
		if fleet[0].logs.Len() > 30 {
			t.Errorf("%d warnings in an hour", fleet[0].logs.Len())
		}

		fleet[0].Store.Intercept(nil)
		w.settled(heartbeat, fleet[0])
		pass(heartbeat)
		want(w, "probes once the right is back", fleet[0].probes(), passing)
		want(w, "unowned", len(fleet[0].Status().Unowned), 0)
	})
}

func TestAMissingRightIsRefusedAtStartByName(t *testing.T) {
	t.Parallel()
	for right, operation := range map[string]simulation.Operation{"delete": simulation.Delete, "read": simulation.Get} {
		inWorld(t, 1, func(w *world) {
			a := w.create("a", processor.Options{})
			a.Store.Intercept(failing(func(c simulation.Call) bool { return c.Operation == operation }, simulation.Fault{Err: errDenied}))
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			if err := a.Run(ctx); !errors.Is(err, errDenied) || !strings.Contains(err.Error(), "right to "+right) {
				t.Errorf("without the right to %s, got %v", right, err)
			}
			want(w, "writes", len(w.written()), 0)
		})
	}
}

// noToken is a storage call for which the SDK got no token.
type noToken struct{ error }

func (noToken) NonRetriable()   {}
func (e noToken) Unwrap() error { return e.error }

func TestACredentialGetsALeaseToComeUpWithAToken(t *testing.T) {
	t.Parallel()
	for service, fail := range map[string]func(*instance, bool){
		"hub": func(i *instance, fails bool) { i.Broker.Fail(map[bool]error{true: broker.ErrNoToken}[fails]) },
		"store": func(i *instance, fails bool) {
			i.Store.Intercept(failing(func(simulation.Call) bool { return fails }, simulation.Fault{Err: noToken{errDenied}}))
		},
	} {
		t.Run(service, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, 1)
				a := w.create("a", processor.Options{})
				fail(a, true)
				time.AfterFunc(3*time.Second, func() { fail(a, false) })
				w.receive(a.run().next(), 0, 0)

				b := w.create("b", processor.Options{})
				fail(b, true)
				w.takes(lease, lease+heartbeat, "giving up", func() { want(w, "Run failed", b.Run(context.Background()) != nil, true) })
			})
		})
	}
}

// blockingWriter is a pipe that nobody reads until it is closed.
type blockingWriter chan struct{}

func (w blockingWriter) Write(p []byte) (int, error) {
	<-w
	return len(p), nil
}

func TestABlockedLoggerFailsLiveness(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		pipe := make(blockingWriter)
		core := zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(pipe), zap.WarnLevel)
		a := w.createWithLogger("a", processor.Options{Logger: zap.New(core)}).consume()
		pass(time.Minute)
		want(w, "probes", a.probes(), passing)
		w.hub.Detach(0)
		pass(lease + time.Second)
		want(w, "probes while it blocks", a.probes(), [2]int{503, 503})
		close(pipe)
		pass(heartbeat)
		want(w, "probes afterwards", a.probes(), passing)
	})
}

// It is not parallel, since it replaces the default logger.
func TestWithNoLoggerWarningsGoToSlogAndNameTheHubAndGroup(t *testing.T) {
	var text strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&text, &slog.HandlerOptions{Level: slog.LevelDebug})))
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		w.createWithLogger("a", processor.Options{}).process(processor.EventHandler(func(context.Context, processor.Partition, *event) error {
			panic("out of range")
		}), nil)
		pass(lease)
	})
	for _, part := range []string{"level=WARN", "level=ERROR", "out of range", "hub=Events", "consumer_group=$Default", "partition=0"} {
		if !strings.Contains(text.String(), part) {
			t.Errorf("the log lacks %q", part)
		}
	}
	if strings.Contains(text.String(), "level=INFO") {
		t.Errorf("the log has more than warnings:\n%s", &text)
	}
}

func (i *instance) unreadyDuring(d time.Duration) (total time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); pass(100 * time.Millisecond) {
		if i.probes()[1] != 200 {
			total += 100 * time.Millisecond
		}
	}
	return total
}

func TestClosingAtTheFirstRetainedEventBacksOffAndIsReported(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 40)
		w.hub.Expire(0, 30)
		a := w.create("a", processor.Options{ResumeSource: func(context.Context, string, partitionclient.Position) (partitionclient.Position, error) {
			return partitionclient.Position{SequenceNumber: -1}, nil // no row yet
		}}).run()
		var tenures atomic.Int64
		go func() {
			for {
				client, err := a.NextPartitionClient(context.Background())
				if err != nil {
					return
				}
				tenures.Add(1)
				_, _ = client.ReceiveEvents(context.Background(), 1)
				_ = client.Close(context.Background())
			}
		}()
		pass(time.Minute)
		unready := a.unreadyDuring(4 * time.Minute)
		if tenures.Load() > 60 || unready < 3*time.Minute {
			t.Errorf("%d tenures and %d writes in 5 minutes, unready for %s of the last 4, %d warnings", tenures.Load(), len(w.written()), unready, a.logs.Len())
		}
	})
}

func TestOneCloseByAnApplicationThatSeldomMarksIsNoStall(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.traffic()
		a := w.start("a")
		go func() {
			for tenure := 0; ; tenure++ {
				client, err := a.NextPartitionClient(context.Background())
				if err != nil {
					return
				}
				for marked := time.Now(); ; {
					events, err := client.ReceiveEvents(context.Background(), 100)
					if err != nil || tenure == 0 && time.Since(marked) > 21*time.Second {
						break
					}
					if time.Since(marked) > time.Minute {
						client.MarkProcessed(events[len(events)-1])
						marked = time.Now()
					}
				}
				_ = client.Close(context.Background())
			}
		}()
		want(w, "unready beyond the moment between tenures", a.unreadyDuring(3*time.Minute) > 200*time.Millisecond, false)
		a.wantNoWarnings()
	})
}

func TestOneFailedHeartbeatIsABlip(t *testing.T) {
	t.Parallel()
	for _, timings := range []processor.Timings{{}, {Heartbeat: 5 * time.Second, Lease: 10 * time.Second}, {Heartbeat: 10 * time.Second, Lease: 25 * time.Second}} {
		inWorld(t, 1, func(w *world) {
			a := w.create("a", processor.Options{Timings: timings}).consume()
			pass(time.Minute)
			a.Store.Intercept(once(isHeartbeat, unavailable))
			want(w, fmt.Sprintf("unready with %v/%v", timings.Heartbeat, timings.Lease), a.unreadyDuring(time.Minute), 0)
		})
	}
}

func TestLatestOnALargeEmptyHubIsNoStall(t *testing.T) {
	t.Parallel()
	inWorld(t, 1024, func(w *world) {
		a := w.create("a", processor.Options{Start: processor.Latest()}).consume()
		pass(70 * time.Second)
		a.wantNoWarnings()
	})
}

func TestAMuteLinkIsForgottenOnceNothingWaits(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.hub.SendMarker(0)
		w.hub.SendMarker(0)
		a := w.create("a", processor.Options{}).consume()
		pass(5 * time.Minute)
		w.hub.Expire(0, 2)
		pass(time.Hour)
		if s := a.partition(0); !s.Healthy {
			t.Errorf("after an hour: %s, lag %d, %v", s.State, s.Lag, s.LastError)
		}
	})
}

func TestAMarkerAfterACheckpointWithOnlyAnOffsetCountsAsCaughtUp(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		w.hub.SendMarker(0)
		w.plant("checkpoint/0", "offset", simulation.Offset(0, 2))
		a := w.create("a", processor.Options{}).consume()
		pass(5 * time.Minute)
		want(w, "lag", a.partition(0).Lag, 0)
		want(w, "probes", a.probes(), passing)
	})
}

func TestAStoreThatHangsDuringAStartIsNoReasonToWait(t *testing.T) {
	t.Parallel()
	for hang := time.Second; hang < lease; hang += time.Second {
		inWorld(t, 1, func(w *world) {
			a := w.create("a", processor.Options{})
			var began atomic.Pointer[time.Time]
			a.Store.Intercept(func(c simulation.Call) simulation.Fault {
				if isCheckpointWrite(c) {
					began.CompareAndSwap(nil, new(time.Now()))
				}
				return simulation.Fault{Hang: began.Load() != nil && time.Since(*began.Load()) < hang}
			})
			a.consume()
			pass(hang + lease)
			want(w, fmt.Sprint("reports after a hang of ", hang), a.logged("peers that can"), 0)
		})
	}
}
