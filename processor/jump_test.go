package processor_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// These tests are about jumps in a position: each is explained, undone or reported.

// eraseAll empties the store, as when its container is deleted and made again.
func (w *world) eraseAll() {
	for _, record := range w.allRecords() {
		w.erase(strings.TrimPrefix(record.Name, groupPath+"/"))
	}
}

func TestAProcessorWhoseStoreIsEmptiedResumesWhereItKnewItWas(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]processor.StartPosition{"latest": processor.Latest(), "earliest": processor.Earliest()} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 3, func(w *world) {
				a := w.create("a", processor.Options{Start: start}).run()
				clients := a.clients(3)
				w.sendToAll(10)
				w.checkpointAt(clients[0], 0, 4)
				w.checkpointAt(clients[1], 0, 9)
				w.eraseAll()
				w.sendToAll(5)
				pass(lease)
				clients = a.clients(3)
				w.receive(clients[0], 5, 14)
				w.receive(clients[1], 10, 14)
				w.receive(clients[2], 0, 14)
				a.wantLog("the checkpoint has vanished")
			})
		})
	}
}

func TestAFleetWhoseStoreIsEmptiedSkipsNoEventOfAPeersPartition(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		a := w.create("a", processor.Options{Start: processor.Latest()}).consume()
		pass(time.Second)
		b := w.create("b", processor.Options{Start: processor.Latest()}).consume()
		w.settled(lease, a, b)
		stop := w.traffic()
		pass(2 * time.Minute)
		b.crash()
		pass(heartbeat)
		w.eraseAll()
		pass(time.Minute)
		stop()
		pass(lease)
		w.wantAllFinished()
	})
}

// wantAllFinished allows checkpoints to have gone back and forth, as long as no event was left out.
func (w *world) wantAllFinished() {
	w.Helper()
	earlier := len(w.ledger.Violations())
	w.ledger.CheckEvents(w.hub.Sent())
	for _, violation := range w.ledger.Violations()[earlier:] {
		if strings.Contains(violation, simulation.Lost) {
			w.Error(violation)
		}
	}
}

func TestANewcomerThatStartsLaterInAnEmptiedStoreIsTakenBack(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*world) processor.StartPosition{
		"latest":            func(*world) processor.StartPosition { return processor.Latest() },
		"a time":            func(*world) processor.StartPosition { return processor.AtTime(time.Now()) },
		"a sequence number": func(w *world) processor.StartPosition { return processor.AtSequence(w.hub.Sent()[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 4, func(w *world) {
				a := w.create("a", processor.Options{Start: start(w)}).consume()
				pass(time.Second)
				stop := w.traffic()
				pass(lease)
				a.Store.Intercept(failing(anyCall, unavailable))
				w.eraseAll()
				pass(2 * lease)
				b := w.create("b", processor.Options{Start: start(w)}).consume()
				pass(heartbeat)
				a.Store.Intercept(nil)
				pass(time.Minute)
				w.settled(lease, a, b)
				stop()
				pass(lease)
				w.wantAllFinished()
				want(w, "warnings", a.logged("putting back"), 4)
			})
		})
	}
}

func TestAnOfficialCheckpointFromBeforeTheHubWasRecreatedStopsThePartition(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 50)
			planted := w.plant("checkpoint/0", "offset", simulation.Offset(0, 49), "sequencenumber", "49")
			pass(2 * time.Second)
			w.hub.Recreate()
			w.send(0, 80)
			a := w.create("a", processor.Options{RestartRecreatedHub: restart}).run()
			if restart {
				w.receive(a.next(), 0, 79)
				return
			}
			_ = w.wantRefusal(a.next(), partitionclient.ErrHubRecreated)
			want(w, "the checkpoint's ETag", w.record("checkpoint/0").ETag, planted.ETag)
		})
	}
}

func TestAFailoverAndTheEndOfReplicationWithTheFleetAwaySkipNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		keep, fresh int
		idle        bool // the checkpoint is a start of Latest, and no mark
	}{{60, 60, false}, {60, 40, false}, {60, 60, true}, {100, 20, false}, {100, 20, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.hub.GeoReplicate()
				w.send(0, 100)
				var options processor.Options
				if c.idle {
					options.Start = processor.Latest()
				}
				a := w.create("a", options).run()
				if client := a.next(); !c.idle {
					w.checkpointAt(client, 0, 99)
				}
				pass(lease)
				w.must(a.Close(context.Background()))
				w.hub.FailOver(int64(c.keep))
				w.hub.EndGeoReplication()
				w.send(0, c.fresh)
				if c.keep == 100 {
					w.receive(w.start("b").next(), 100, 119)
					return
				}
				for _, name := range []string{"b", "restarted"} {
					i := w.start(name)
					w.wantText(w.wantRefusal(i.next(), partitionclient.ErrBadCheckpoint), "geo failover")
					w.must(i.Close(context.Background()))
				}
			})
		})
	}
}

// missed adds up the expired events that the instance has logged.
func (i *instance) missed() (total int64) {
	for _, entry := range i.logs.FilterMessageSnippet("events expired").All() {
		total += entry.ContextMap()["missed"].(int64)
	}
	return total
}

func TestEventsThatExpireBeforeTheGroupsFirstIsReadAreReported(t *testing.T) {
	t.Parallel()
	for _, since := range []time.Duration{0, time.Hour} {
		for _, expired := range []int64{60, 80} {
			inWorld(t, 1, func(w *world) {
				var options processor.Options
				if since > 0 {
					options.Start = processor.AtTime(time.Now().Add(-since))
				}
				a := w.create("a", options).consume()
				pass(time.Second)
				w.must(a.Close(context.Background()))
				w.send(0, 80)
				w.hub.Expire(0, expired)
				b := w.create("b", options).consume()
				pass(lease)
				want(w, "missed", b.missed(), expired)
				want(w, "checkpoint", w.checkpoint(0), 79)
			})
		}
	}
}

func TestAGapIsReportedAlthoughTheHubsBeginNumberTrails(t *testing.T) {
	t.Parallel()
	for _, strict := range []bool{false, true} {
		for _, offset := range []string{simulation.Offset(0, 149), ""} {
			inWorld(t, 1, func(w *world) {
				// The hub says that it begins at 100, and brings nothing before 200.
				w.send(0, 100)
				for range 100 {
					w.hub.SendMarker(0)
				}
				w.send(0, 10)
				w.hub.Expire(0, 100)
				w.plant("checkpoint/0", "offset", offset, "sequencenumber", "149")
				a := w.create("a", processor.Options{FailOnExpiredEvents: strict}).run()
				if strict {
					want(w, "missed", w.wantRefusal(a.next(), partitionclient.ErrEventsExpired).Missed, 50)
					return
				}
				w.receive(a.next(), 200, 209)
				want(w, "missed", a.missed(), 50)
			})
		}
	}
}

func TestGapsThatCompactionLeftAreNoExpiry(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		for range 3 {
			w.send(0, 1)
			for range 199 {
				w.hub.SendMarker(0)
			}
		}
		w.send(0, 1)
		w.plant("checkpoint/0", "offset", simulation.Offset(0, 149), "sequencenumber", "149")
		a := w.create("a", processor.Options{FailOnExpiredEvents: true}).run()
		client := a.next()
		for _, sequence := range []int64{200, 400, 600} {
			w.receive(client, sequence, sequence)
		}
		a.wantNoWarnings()
	})
}

func TestAStartForAPartitionThatCannotExistIsRefused(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"01", " 1", "one", "-1", ""} {
		hub := processor.Hub{ConnectionString: "Endpoint=sb://ns.example/;SharedAccessKeyName=a;SharedAccessKey=b", Name: "events"}
		_, err := processor.New(hub, simulation.NewStore().Records, &processor.Options{PartitionStarts: map[string]processor.StartPosition{id: processor.Earliest()}})
		if err == nil || !strings.Contains(err.Error(), "PartitionStarts") {
			t.Errorf("%q: got error %v", id, err)
		}
	}
}
