package tenure

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/testkit/simulation"
)

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) stored() records.Checkpoint {
	r.Helper()
	checkpoint, err := r.source.group.Checkpoint(r.Context(), "0")
	r.must(err)
	return checkpoint
}

// overwrite replaces the checkpoint, as another writer does.
func (r *rig) overwrite(c records.Checkpoint) {
	r.Helper()
	c.Partition, c.Version = "0", r.stored().Version
	_, _, err := r.source.group.PutCheckpoint(r.Context(), c)
	r.must(err)
}

// handOver ends the tenure with its work unfinished.
func (r *rig) handOver() {
	r.stop(ErrHandedOver)
	<-r.tenure.Done()
	r.config.Epoch++
}

func (r *rig) wantStopped(reason error) {
	r.Helper()
	if time.Sleep(time.Minute); !errors.Is(context.Cause(r.tenure.Delivering()), reason) {
		r.Fatalf("delivery ended with %v; want %v", context.Cause(r.tenure.Delivering()), reason)
	}
}

// befall gives a fault to the writes of the checkpoints whose names end in suffix.
func (r *rig) befall(suffix string, fault simulation.Fault) {
	r.machine.Store.Intercept(func(call simulation.Call) simulation.Fault {
		if call.Is(simulation.Put, "checkpoint") && strings.HasSuffix(call.Name, suffix) {
			return fault
		}
		return simulation.Fault{}
	})
}

var unavailable = simulation.Fault{Err: simulation.ErrUnavailable}

// afterEvent is the position of an event in partition 0.
func afterEvent(sequence int64) records.Position { return at(simulation.Offset(0, sequence), sequence) }

func TestTheNextTenureRepeatsWhatWasOnlyDelivered(t *testing.T) {
	withTenure(t, func(r *rig) {
		r.tenure.Mark(r.receive(0, 1))
		r.receive(2, 3)
		r.handOver()
		r.open()
		r.receive(2, 3, 4)
	})
}

func TestAnEventThatWasNotDeliveredCannotBeSaved(t *testing.T) {
	withTenure(t, func(r *rig) {
		r.receive(0)
		if err := r.tenure.Save(r.Context(), messageAt(afterEvent(3)).Event()); !errors.Is(err, ErrNotDelivered) || r.stored().SequenceNumber != -1 {
			r.Errorf("got %v, and the checkpoint is at %d", err, r.stored().SequenceNumber)
		}
	})
}

func TestAHandoffSavesThroughAnOutage(t *testing.T) {
	withTenure(t, func(r *rig) {
		r.tenure.Mark(r.receive(0, 1))
		r.befall("", unavailable)
		r.stop(ErrHandedOver)
		time.Sleep(40 * time.Second)
		r.machine.Store.Intercept(nil)
		r.wantEnd(ErrHandedOver, 1)
	})
}

func TestASaveThatLandsButReportsAConflictSucceeds(t *testing.T) {
	withTenure(t, func(r *rig) {
		r.befall("", simulation.Fault{Repeat: true})
		if err := r.tenure.Save(r.Context(), r.receive(0, 1)); err != nil {
			r.Errorf("the save gave %v", err)
		}
	})
}

func TestASaveNeverUndoesAnOfficialProcessorsLaterCheckpoint(t *testing.T) {
	for _, owned := range []bool{true, false} {
		withTenure(t, func(r *rig) {
			r.overwrite(records.Checkpoint{Position: afterEvent(3)})
			r.owned = make(chan bool, 1)
			r.owned <- owned
			_ = r.tenure.Save(r.Context(), r.receive(0, 1))
			if c := r.stored(); c.SequenceNumber != 3 || (c.Epoch != 0) != owned {
				r.Errorf("owned is %t: the checkpoint is at %d under epoch %d", owned, c.SequenceNumber, c.Epoch)
			}
		})
	}
}

func TestALinkAttachesWithTheEpochAsItsOwnerLevel(t *testing.T) {
	beforeTenure(t, func(r *rig) {
		r.config.Epoch = 7
		r.open()
		if level, _ := r.hub.Level(0); level != 7 {
			r.Errorf("the owner level is %d", level)
		}
	})
}

func TestANewLinkRepeatsAndSkipsNothing(t *testing.T) {
	for _, fault := range []func(*simulation.Hub, int){(*simulation.Hub).Detach, (*simulation.Hub).Mute} {
		withTenure(t, func(r *rig) {
			r.receive(0, 1)
			fault(r.hub, 0)
			r.hub.Send(0, "f")
			time.Sleep(time.Minute)
			r.receive(2, 3, 4, 5)
			r.receive()
		})
	}
}

func TestAStolenLinkKeepsEventsBackUntilTheStoreIsAsked(t *testing.T) {
	withTenure(t, func(r *rig) {
		_, err := broker.Read(r.Context(), r.machine.Broker, broker.Link{Partition: "0", Sequence: -1, OwnerLevel: 9}, 1, 9, time.Second)
		r.must(err)
		time.Sleep(time.Second)
		r.receive()
		r.owned <- true
		time.Sleep(time.Second)
		r.receive(0, 1, 2, 3, 4)
	})
}

func TestATenureOfASuspendedPartitionDeliversNothing(t *testing.T) {
	beforeTenure(t, func(r *rig) {
		_, _, err := r.source.group.PutSuspension(r.Context(), records.Suspension{Partition: "0"})
		r.must(err)
		r.open()
		r.wantStopped(ErrSuspended)
	})
}

// startLatest has a new process start at "latest".
func (r *rig) startLatest() {
	r.restart(r.machine.Broker)
	r.source.Start = place.Place{Kind: place.Latest}
	r.open()
}

func TestNoPartitionIsReadUntilLatestIsSavedForAll(t *testing.T) {
	for _, failing := range []string{"1", "2"} {
		beforeTenure(t, func(r *rig) {
			r.hub.AddPartitions(2)
			r.hub.Send(2, "old")
			r.overwrite(records.Checkpoint{Position: afterEvent(3), Epoch: 1})
			r.befall(failing, unavailable)
			r.startLatest()
			r.receive()
			if highest, _ := r.source.group.Checkpoint(r.Context(), "2"); highest.Exists() {
				r.Error("partition 2 was saved out of turn")
			}
			r.machine.Store.Intercept(nil)
			time.Sleep(time.Minute)
			r.receive(4)
		})
	}
}

func TestLatestSurvivesACrashAndAnAddedPartitionLosesNothing(t *testing.T) {
	beforeTenure(t, func(r *rig) {
		r.hub.AddPartitions(1)
		r.hub.Send(1, "old")
		r.befall("1", unavailable)
		r.startLatest()
		r.handOver()
		r.machine.Store.Intercept(nil)
		r.startLatest()
		r.handOver()

		r.hub.AddPartitions(1)
		for partition := range 3 {
			r.hub.Send(partition, "new")
		}
		for partition, first := range map[string]int64{"0": 5, "1": 1, "2": 0} {
			r.config.Partition = partition
			r.startLatest()
			r.receive(first)
		}
	})
}

func TestOnlyBatonsOwnCheckpointsShowThatAPartitionWasAdded(t *testing.T) {
	for name, c := range map[string]struct {
		lower records.Checkpoint
		first int64
	}{
		"an official processor's": {records.Checkpoint{Position: afterEvent(3)}, 1},
		"a tenure's":              {records.Checkpoint{Position: afterEvent(3), Epoch: 1}, 0},
		"a saved start":           {records.Checkpoint{Position: afterEvent(3), Pinned: 4}, 0},
		"an empty partition's":    {records.Checkpoint{Position: records.Beginning, FromZero: true}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			beforeTenure(t, func(r *rig) {
				r.hub.AddPartitions(1)
				r.hub.Send(1, "old")
				r.overwrite(c.lower)
				r.startLatest()
				r.handOver()
				r.hub.Send(1, "new")
				r.config.Partition = "1"
				r.startLatest()
				r.receive(c.first)
			})
		})
	}
}

func TestReadingStartsAtTheEarlierOfAnOffsetAndANumber(t *testing.T) {
	for _, p := range []records.Position{at(afterEvent(3).Offset, 1), at(afterEvent(1).Offset, 3)} {
		beforeTenure(t, func(r *rig) {
			r.overwrite(records.Checkpoint{Position: p, Epoch: 1})
			r.open()
			r.receive(2, 3, 4)
		})
	}
}

// picky is a hub that refuses every offset, and whose begin number never moves.
type picky struct{ broker.Broker }

func (b picky) Stream(ctx context.Context, link broker.Link, sink broker.Sink) error {
	if link.Offset != "" {
		return broker.ErrPosition
	}
	return b.Broker.Stream(ctx, link, sink)
}

func (b picky) Partition(ctx context.Context, id string) (broker.Partition, error) {
	end, err := b.Broker.Partition(ctx, id)
	end.First = 0
	return end, err
}

func TestARefusedOffsetFallsBackOnlyToANumberThatNamesTheSameEvent(t *testing.T) {
	for _, c := range []struct {
		replicated bool
		readAgo    time.Duration // how much earlier the event that was read was enqueued
		stops      bool
	}{{false, 0, false}, {false, time.Minute, true}, {true, 0, true}} {
		beforeTenure(t, func(r *rig) {
			if c.replicated {
				r.hub.GeoReplicate()
			}
			r.overwrite(records.Checkpoint{Position: at("0:2", 2), Epoch: 1, Enqueued: records.Enqueued{Sequence: 2, Time: time.Now().Add(-c.readAgo)}})
			r.restart(picky{r.machine.Broker})
			if r.open(); c.stops {
				r.wantStopped(ErrBadCheckpoint)
			} else {
				r.receive(3, 4)
			}
		})
	}
}

func TestEventsThatExpireUnreadAreNoticed(t *testing.T) {
	for _, trailing := range []bool{false, true} {
		beforeTenure(t, func(r *rig) {
			r.overwrite(records.Checkpoint{Position: at("", 0), Epoch: 1})
			if r.hub.Expire(0, 3); trailing {
				r.restart(picky{r.machine.Broker})
			}
			r.source.FailOnExpired = true
			r.open()
			r.wantStopped(ErrEventsExpired)
		})
	}
}

func TestThePartitionsVeryFirstEventsDoNotExpireUnnoticed(t *testing.T) {
	beforeTenure(t, func(r *rig) {
		r.hub.Recreate()
		r.source.FailOnExpired = true
		r.open()
		r.handOver()
		r.hub.Send(0, "a", "b", "c")
		r.hub.Expire(0, 2)
		r.open()
		r.wantStopped(ErrEventsExpired)
	})
}

func TestAPositionInAnEarlierHubIsNotResumed(t *testing.T) {
	for _, official := range []bool{false, true} {
		withTenure(t, func(r *rig) {
			r.must(r.tenure.Save(r.Context(), r.receive(0, 1)))
			if official {
				r.handOver()
				r.overwrite(records.Checkpoint{Position: afterEvent(1)})
				time.Sleep(2 * time.Second)
			}
			r.hub.Recreate()
			if r.hub.Send(0, make([]string, 9)...); official {
				r.open()
			}
			r.wantStopped(ErrHubRecreated)
		})
	}
}

func TestAStaleDescriptionOfTheHubRestartsNothing(t *testing.T) {
	beforeTenure(t, func(r *rig) {
		r.overwrite(records.Checkpoint{Position: afterEvent(2), Epoch: 1, HubCreated: time.Now()})
		later := r.stored()
		r.source.RestartRecreated = true
		r.config.Epoch++
		if r.open(); r.stored().ETag != later.ETag {
			r.Errorf("a later hub's checkpoint became %+v", r.stored())
		}
	})
}

// committing is a handler that commits with the checkpoint.
type committing struct{ Committer }

func (committing) Evict(context.Context, string, int64) error { return nil }

// withLostCheckpoint runs a test once a tenure has saved event 1 and ended.
func withLostCheckpoint(t *testing.T, test func(r *rig, commits bool)) {
	for _, commits := range []bool{false, true} {
		beforeTenure(t, func(r *rig) {
			if commits {
				r.source.Committer = committing{}
			}
			r.open()
			r.tenure.Mark(r.receive(0, 1))
			r.handOver()
			_, err := r.store.Records.Delete(r.Context(), r.tenure.Record(), r.stored().ETag)
			r.must(err)
			test(r, commits)
		})
	}
}

func TestALostCheckpointIsPutBackUnlessItsCommitsWentWithIt(t *testing.T) {
	withLostCheckpoint(t, func(r *rig, commits bool) {
		if r.open(); commits {
			r.receive(0)
		} else {
			r.receive(2)
		}
	})
}

func TestANewcomersLaterStartIsUndoneUnlessItHasCommitted(t *testing.T) {
	withLostCheckpoint(t, func(r *rig, commits bool) {
		r.overwrite(records.Checkpoint{Position: afterEvent(4), Pinned: 5, Epoch: 9})
		r.source.Review(r.Context(), map[string]records.Checkpoint{"0": r.stored()})
		if c := r.stored(); commits && c.SequenceNumber != 4 || !commits && (c.SequenceNumber != 1 || c.Epoch <= 9) {
			r.Errorf("commits is %t: the checkpoint is at %d under epoch %d", commits, c.SequenceNumber, c.Epoch)
		}
	})
}

func TestTheTextOfAnApplicationsErrorIsNotStored(t *testing.T) {
	withTenure(t, func(r *rig) {
		failure := &AppError{What: "the handler", Err: errors.New("a secret"), Shown: "a kind"}
		r.receive(0)
		r.tenure.Hold(0, failure)
		trouble := new(History).Judge(r.tenure, nil, r.source.Timings).Trouble.Error
		r.handOver()
		r.tenure.conclude(ErrHandedOver, failure, nil) // as when a hook of the application's store fails the last save
		for _, text := range []string{trouble, r.tenure.Outcome().Repeat.Why} {
			if text != "the handler: a kind" {
				r.Errorf("the store would get %q", text)
			}
		}
	})
}
