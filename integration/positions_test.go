package integration

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// readAndLeave leaves every partition with a checkpoint at its last event, n-1.
func (s *site) readAndLeave(n int) {
	s.t.Helper()
	w := s.startRun("earlier")
	s.send(n)
	for _, client := range w.clients(len(s.partitions())) {
		for sequence := range int64(n) {
			client.MarkProcessed(receive(s.t, client, sequence))
		}
	}
	testrig.Check(s.t, w.Close(s.t.Context()))
}

func wantRefusal(t *testing.T, client *partitionclient.Client, cause error) *partitionclient.CheckpointError {
	t.Helper()
	refusal, typed := errors.AsType[*partitionclient.CheckpointError](wantEnded(t, client, cause))
	if !typed || refusal.Partition != client.PartitionID() || !strings.Contains(refusal.Error(), "baton reset") {
		t.Fatalf("got %v; want a CheckpointError that names the partition and the remedy", refusal)
	}
	return refusal
}

func TestExpiredEventsAreCountedAndSkippedOrRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 1})
	s.readAndLeave(5)
	s.send(20)
	testrig.Check(t, s.emulator.ExpireEvents("0", 12))

	strict := s.startRun("strict", func(c *setup) { c.FailOnExpiredEvents = true })
	if missed := wantRefusal(t, strict.next(), partitionclient.ErrEventsExpired).Missed; missed != 7 {
		t.Errorf("the error counts %d missed events; want 7", missed)
	}
	testrig.Check(t, strict.Close(t.Context()))
	s.awaitCheckpoints(marks{"0": 4})

	w := s.startRun("lenient")
	receive(t, w.next(), 12)
	w.wantWarning("expired")
	w.awaitError("0", "7 events")
}

func TestACheckpointFromBeforeTheHubWasRecreatedStopsItsPartition(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		events   int
		official bool // the checkpoint does not say which hub it is from
	}{
		{"the new hub is shorter", 3, false},
		{"the new hub is longer", 30, false},
		{"the new hub is shorter than an official checkpoint", 3, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t, emulator.Options{Partitions: 1})
			s.readAndLeave(10)
			if saved := s.stored().checkpoints["0"]; c.official {
				s.put(saved.Name, map[string]string{"offset": saved.Metadata["offset"], "sequencenumber": "9"})
			}
			s.emulator.RecreateHub()
			s.send(c.events)

			careful := s.startRun("careful")
			_ = wantRefusal(t, careful.next(), partitionclient.ErrHubRecreated)
			careful.awaitPartition("0", "failed", func(p processor.PartitionStatus) bool { return p.State == processor.PartitionFailed && !p.Healthy })
			testrig.Check(t, careful.Close(t.Context()))
			s.awaitCheckpoints(marks{"0": 9})

			s.startWorker("restarting", func(c *setup) { c.RestartRecreatedHub = true })
			s.finish(nil).wantEachOnce(t)
			s.awaitCheckpoints(s.ends())
		})
	}
}

func TestAHubRecreatedUnderARunningClientSkipsNoEventInSilence(t *testing.T) {
	t.Parallel()
	for name, events := range map[string]int{"shorter": 3, "longer": 30} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, emulator.Options{Partitions: 1})
			s.readAndLeave(10)
			client := s.startRun("a").next()
			s.send(1)
			testrig.Check(t, client.UpdateCheckpoint(t.Context(), receive(t, client, 10)))

			s.emulator.RecreateHub()
			s.send(events)
			_ = wantRefusal(t, client, partitionclient.ErrHubRecreated)
		})
	}
}

func TestOpaqueOffsetsRoundTripUntouched(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 1, GeoReplicated: true})
	s.send(5)
	first := s.startRun("first")
	client := first.next()
	event := receive(t, client, 0)
	client.MarkProcessed(event)
	testrig.Check(t, first.Close(t.Context()))
	if saved := s.stored().checkpoints["0"].Metadata["offset"]; saved != event.Offset || !strings.Contains(saved, ":") {
		t.Errorf("the offset %q was saved as %q", event.Offset, saved)
	}

	// Another region reports another creation time, which proves nothing.
	saved := s.stored().checkpoints["0"]
	elsewhere := maps.Clone(saved.Metadata)
	elsewhere["hubcreated"] = "2020-01-01T00:00:00Z"
	s.put(saved.Name, elsewhere)

	receive(t, s.startRun("second").next(), 1)
	if filter := s.awaitLinks()[0].Filter; !strings.HasSuffix(filter, "'"+event.Offset+"'") {
		t.Errorf("after the offset %q, the link attached at %q", event.Offset, filter)
	}
}

func TestANumericOffsetRefusedAfterGeoReplicationIsReportedAndSkipsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 2})
	s.readAndLeave(5)
	saved := s.stored().checkpoints["1"]
	s.put(saved.Name, map[string]string{"offset": saved.Metadata["offset"], "sequencenumber": ""})
	s.send(5)
	s.emulator.SetGeoReplicated(true)

	w := s.startWorker("a")
	// With a sequence number the place is kept. Without one, only the oldest event is safe.
	s.finish(marks{"0": 4}).wantEachOnce(t)
	if first := s.ledger.delivered("0")[0]; first != 5 {
		t.Errorf("partition 0 resumed at event %d; want 5", first)
	}
	w.wantWarning("position was refused")
	for partition, checkpoint := range s.stored().checkpoints {
		if offset := checkpoint.Metadata["offset"]; !strings.Contains(offset, ":") {
			t.Errorf("partition %s is left with the offset %q", partition, offset)
		}
	}
}
