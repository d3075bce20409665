package ownership

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/budget"
	"github.com/ehbaton/baton/internal/connect"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/internal/timing"
)

// running is an instance on a hub whose one partition has events 0 to 4.
type running struct {
	site
	*Instance
	store  *simulation.StoreClient
	issued chan *tenure.Tenure
	life   context.Context
	stop   func()
	wait   func() error // for Run
}

func fiveEvents() *simulation.Hub {
	hub := simulation.NewHub(1)
	hub.Send(0, "a", "b", "c", "d", "e")
	return hub
}

func (s site) run(name string, hub *simulation.Hub) running {
	machine, done := simulation.NewMachine(name, hub, s.store), make(chan struct{})
	life, end := context.WithCancelCause(context.Background())
	r := running{site: s, store: machine.Store, issued: make(chan *tenure.Tenure, 10), life: life, stop: func() { end(tenure.ErrShutdown) }}
	metrics, _ := telemetry.New(noop.Meter{})
	r.Instance = NewInstance(Config{
		Name: name, Store: machine.Store, Path: "n/h/g", Issue: func(t *tenure.Tenure) { r.issued <- t }, Fail: end,
		Tenures: &tenure.Settings{
			Broker: broker.NewMonitor(machine.Broker), Prefetch: 300, Budget: budget.NewPool(1 << 20), Shutdown: life.Done(),
			Timings: timing.Default, Logger: zap.NewNop(), Metrics: metrics, Spacing: &retry.Spacing{},
		},
	})
	var err error
	go func() {
		defer close(done)
		err = r.Run(life)
	}()
	r.wait = func() error { <-done; return err }
	s.Cleanup(func() { r.stop(); <-done })
	return r
}

// next returns the next tenure, and its first event in hand.
func (r running) next(first int64) (*tenure.Tenure, *broker.Event) {
	r.Helper()
	select {
	case t := <-r.issued:
		event := receive(t)
		if event == nil || event.SequenceNumber != first {
			r.Fatalf("the tenure does not begin with event %d", first)
		}
		return t, event
	case <-time.After(2 * time.Minute):
		r.Fatal("no tenure began")
		return nil, nil
	}
}

// receive returns nil unless an event comes within a second.
func receive(t *tenure.Tenure) *broker.Event {
	ctx, cancel := context.WithTimeout(context.Background(), second)
	defer cancel()
	if events, _ := t.Receive(ctx, 1); len(events) > 0 {
		return events[0]
	}
	return nil
}

func (r running) befall(operation simulation.Operation, kind string, fault simulation.Fault) {
	r.store.Intercept(func(call simulation.Call) simulation.Fault {
		if call.Operation == operation && (kind == "" || call.Is(operation, kind)) {
			return fault
		}
		return simulation.Fault{}
	})
}

func (s site) stored() records.Snapshot {
	snapshot, err := s.group.List(s.Context())
	s.must(err)
	return snapshot
}

// steal takes the partition as an official processor does.
func (s site) steal() {
	_, _, err := s.group.PutOwnership(s.Context(), records.Ownership{Version: s.stored().Ownerships["0"].Version, Partition: "0", Owner: "official"})
	s.must(err)
}

func (s site) suspend(holder string) records.Suspension {
	suspension, _, err := s.group.PutSuspension(s.Context(), records.Suspension{Partition: "0", Holder: holder})
	s.must(errors.Join(err, s.group.Touch(s.Context())))
	return suspension
}

func TestAHandoffWaitsForWorkInHandAndRepeatsNothing(t *testing.T) {
	for _, leave := range []func(running){func(r running) { _ = r.Drain(r.Context()) }, func(r running) { r.stop() }} {
		atSite(t, func(s site) {
			hub := fiveEvents()
			a := s.run("a", hub)
			giver, inHand := a.next(0)
			b := s.run("b", hub)
			time.Sleep(13 * second) // so that the last heartbeat is old
			go leave(a)
			<-giver.Delivering().Done()
			if time.Sleep(14 * second); len(b.issued) > 0 || !giver.AwaitLease() {
				s.Fatal("the partition moved with work in hand")
			}
			giver.Mark(inHand)
			b.next(1)
		})
	}
}

func TestTheEndOfRunsContextStopsDeliveryAtOnceAndLeavesNothingBehind(t *testing.T) {
	atSite(t, func(s site) {
		a := s.run("a", fiveEvents())
		held, inHand := a.next(0)
		held.Mark(inHand)
		if a.stop(); receive(held) != nil {
			s.Error("an event was delivered after the stop")
		}
		if s.must(a.wait()); s.owner() != "" || len(s.stored().Members) > 0 {
			s.Errorf("got the owner %q and the members %v", s.owner(), s.stored().Members)
		}
	})
}

func TestRunReportsAnUnsavedCheckpointButNoFailedRelease(t *testing.T) {
	for kind, want := range map[string]error{"checkpoint": simulation.ErrUnavailable, "ownership": nil} {
		atSite(t, func(s site) {
			a := s.run("a", fiveEvents())
			held, inHand := a.next(0)
			a.befall(simulation.Put, kind, cutOff(simulation.Call{}))
			held.Mark(inHand)
			a.stop()
			if err := a.wait(); !errors.Is(err, want) {
				s.Errorf("with no write of the %s: got %v", kind, err)
			}
		})
	}
}

func TestAClaimInFlightAtTheStopIsReleased(t *testing.T) {
	atSite(t, func(s site) {
		a := s.run("a", fiveEvents())
		a.store.Intercept(func(call simulation.Call) simulation.Fault {
			if call.Is(simulation.Put, "ownership") && call.Metadata["ownerid"] != "" {
				a.stop()
				return simulation.Fault{Delay: second, LoseReply: true}
			}
			return simulation.Fault{}
		})
		if s.must(a.wait()); !s.stored().Ownerships["0"].Exists() || s.owner() != "" {
			s.Errorf("got the ownership %+v", s.stored().Ownerships["0"])
		}
	})
}

func TestAnExpelledInstanceLosesItsTenureAndJoinsUnderANewID(t *testing.T) {
	atSite(t, func(s site) {
		a := s.run("a", fiveEvents())
		held, _ := a.next(0)
		expelled := s.owner()
		_, err := s.group.DeleteMember(s.Context(), s.stored().Members[expelled])
		s.must(err)
		if a.next(0); s.owner() == expelled || !errors.Is(held.Outcome().Reason, tenure.ErrOwnershipLost) {
			s.Errorf("the owner was %q and is %q, after %v", expelled, s.owner(), held.Outcome().Reason)
		}
	})
}

func TestAfterAPauseOnlyAConfirmedOwnershipDelivers(t *testing.T) {
	for _, c := range []struct{ stolen, listingsFail bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		atSite(t, func(s site) {
			a := s.run("a", fiveEvents())
			held, _ := a.next(0)
			a.store.Intercept(cutOff)
			if time.Sleep(14 * second); c.stolen {
				s.steal()
			}
			if a.store.Intercept(nil); c.listingsFail {
				a.befall(simulation.List, "", cutOff(simulation.Call{}))
			}
			if time.Sleep(3 * second); (receive(held) == nil) != c.stolen {
				s.Errorf("%+v: delivery is not as the ownership says", c)
			}
		})
	}
}

func TestAListingThatLacksAnOwnershipEndsNoTenure(t *testing.T) {
	atSite(t, func(s site) {
		a := s.run("a", fiveEvents())
		held, _ := a.next(0)
		a.befall(simulation.List, "", simulation.Fault{Distort: func(l checkpointstore.Listing) checkpointstore.Listing {
			l.Records = slices.DeleteFunc(l.Records, func(r checkpointstore.Record) bool { return strings.Contains(r.Name, "/ownership/") })
			return l
		}})
		if time.Sleep(12 * second); receive(held) == nil {
			s.Errorf("delivery ended with %v", context.Cause(held.Delivering()))
		}
	})
}

func TestASuspendedPartitionIsSavedAndLeftAlone(t *testing.T) {
	atSite(t, func(s site) {
		a := s.run("a", fiveEvents())
		held, inHand := a.next(0)
		s.suspend("")
		if time.Sleep(3 * second); receive(held) != nil {
			s.Fatal("a suspended partition delivers")
		}
		held.Mark(inHand)
		synctest.Wait()
		released := s.stored().Ownerships["0"]
		time.Sleep(time.Minute)
		if now := s.stored(); released.Owner != "" || now.Ownerships["0"].ETag != released.ETag || now.Checkpoints["0"].SequenceNumber != 0 {
			s.Errorf("after its release it has %+v and %+v", now.Ownerships["0"], now.Checkpoints["0"])
		}
	})
}

func TestASuspensionEndsWithTheCommandThatHoldsIt(t *testing.T) {
	atSite(t, func(s site) {
		s.suspend("killed")
		s.run("a", fiveEvents()).next(0)
	})
}

func TestACheckpointThatWasOnlyListedIsPutBack(t *testing.T) {
	atSite(t, func(s site) {
		suspension := s.suspend("")
		checkpoint, _, err := s.group.PutCheckpoint(s.Context(), records.Checkpoint{Partition: "0", Position: records.Position{SequenceNumber: 2}, Epoch: 1})
		s.must(err)
		a := s.run("a", fiveEvents())
		time.Sleep(second)
		_, err = s.store.Records.Delete(s.Context(), s.group.CheckpointName("0"), checkpoint.ETag)
		s.must(err)
		_, err = s.group.DeleteSuspension(s.Context(), suspension)
		s.must(err)
		a.next(3)
	})
}

func TestAnInstanceOnAnEmptyStoreLeavesAnotherFleetsPartitionsAlone(t *testing.T) {
	atSite(t, func(s site) {
		hub := fiveEvents()
		s.run("a", hub).next(0)
		b := site{T: s.T, store: simulation.NewStore()}.run("b", hub)
		if time.Sleep(time.Minute); !errors.Is(context.Cause(b.life), connect.ErrStrangers) || len(b.issued) > 0 {
			s.Errorf("the stranger has %d tenures, and ended with %v", len(b.issued), context.Cause(b.life))
		}
	})
}

func TestAPartitionThatNobodyCanClaimIsListedAsUnowned(t *testing.T) {
	atSite(t, func(s site) {
		a := s.run("a", fiveEvents())
		a.befall(simulation.Put, "ownership", cutOff(simulation.Call{}))
		if time.Sleep(30 * second); len(a.Status().Unowned) != 1 {
			s.Errorf("the unowned are %v", a.Status().Unowned)
		}
	})
}
