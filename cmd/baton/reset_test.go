package main

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
)

func TestResetMakesItsPlaceTheFirstEventAndStoresAnOffset(t *testing.T) {
	t.Parallel()
	for _, geo := range []bool{false, true} {
		w := newWorld(t, emulator.Options{Partitions: 1, GeoReplicated: geo})
		for range 6 {
			last := time.Now()
			until(t, "the clock moves on", func() bool { return time.Since(last) > 2*time.Millisecond })
			w.fill("0", 1)
		}
		events := w.consume(6)
		at := func(i int, shift time.Duration) string { return events[i].Enqueued.Add(shift).Format(time.RFC3339Nano) }
		for to, first := range map[string]int{
			"earliest": 0, "sequence:0": 0, "sequence:1": 1, "sequence:5": 5, "sequence:6": 6, "latest": 6,
			"2001-01-01": 0, at(3, 0): 3, at(3, time.Millisecond): 4, at(5, 0): 5, at(5, time.Millisecond): 6,
		} {
			w.run("reset", "--to", to, "--execute").succeeds()
			offset := "-1"
			if first > 0 {
				offset = events[first-1].Offset
			}
			if got := w.get("checkpoint/0").Metadata; got["offset"] != offset || got["sequencenumber"] != strconv.Itoa(first-1) || got["hubcreated"] == "" {
				t.Errorf("--to %s stored %v, want event %d at offset %s", to, got, first-1, offset)
			}
			if first == 3 {
				if got := w.consume(1)[0]; got != events[first] {
					t.Errorf("--to %s delivers %v first", to, got)
				}
			}
		}
	}
}

func TestResetRefusesAPlaceThatAnyPartitionLacks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.fill("0", 9)
	w.fill("1", 3)
	must(t, w.ExpireEvents("0", 4))
	w.run("reset", "--execute", "--to", "sequence:5").fails("partition 1: sequence number 5 is past the end")
	w.run("reset", "--execute", "--to", "sequence:2").fails("partition 0: event 2 has expired")
	w.run("reset", "--execute", "--to", "latest", "--partition", "0,2").fails(`no partition "2"`)
	w.run("reset", "--execute", "--to", "latest", "--partition", "").fails("--partition is empty")
	w.run("reset", "--execute").fails("--to is missing")
	if w.writes() != 0 {
		t.Error("a refused reset wrote to the store")
	}

	w.run("reset", "--execute", "--to", "earliest", "--partition", "0", "--force").succeeds()
	if w.get("checkpoint/1").ETag != "" {
		t.Error("another partition was reset too")
	}
	w.run("reset", "--execute", "--to", "latest", "--partition", "1").succeeds()
	if got := w.consume(1, "--fail-on-expired")[0].Body; got != "0/4" {
		t.Errorf("the earliest event delivered is %s", got)
	}
}

func TestResetToAFutureTimeKeepsTheTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 2)
	contains(t, w.run("reset", "--to", "2999-01-01", "--execute", "--force").succeeds().out.String(), "Only Baton")
	if got := w.get("checkpoint/0").Metadata["starttime"]; got != "2999-01-01T00:00:00Z" {
		t.Errorf("the start time is %q", got)
	}
}

func TestAPreviewWritesNothingAndMeetsTheRefusalOfAGroupThatTheHubLacks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 5)
	w.consume(1)
	before := w.writes()
	for _, to := range []string{"sequence:2", "2001-01-01"} {
		w.run("reset", "--to", to).succeeds()
		w.run("reset", "--to", to, "--consumer-group", "absent").fails("no consumer group absent")
	}
	w.run("status", "--consumer-group", "absent").succeeds()
	w.run("reset", "--to", "sequence:2", "--consumer-group", "absent", "--execute").fails("no consumer group absent", "No checkpoint was changed")
	if w.writes() != before {
		t.Error("a preview or a refused reset wrote to the store")
	}
}

func TestResetRefusesALiveGroupButNotACrashedOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.fill("0", 3)
	w.put("member/worker", "leasems", "600000")
	w.put("ownership/0", "ownerid", "worker", "epoch", "9000000000000")
	w.put("ownership/1", "ownerid", "dotnet")
	before := w.writes()
	w.run("reset", "--to", "latest").fails("is live")
	w.run("reset", "--to", "latest", "--execute", "--partition", "0").fails(`"worker" (baton)`, `"dotnet" (official)`)
	w.pipe(`{"PartitionId":"0","Offset":"0","SequenceNumber":0}`, "checkpoints", "import", "--execute").fails("is live")
	if w.writes() != before {
		t.Error("a refused command wrote to the store")
	}

	w.put("member/worker", "leasems", "1")
	until(t, "both have expired", func() bool {
		members := w.status("--foreign-expiry", "1ms").Members
		return members[0].State == "expired" && members[1].State == "expired"
	})
	w.run("reset", "--to", "latest", "--execute").fails(`stop "dotnet" (official) first`)
	w.run("reset", "--to", "latest", "--execute", "--foreign-expiry", "1ms").succeeds()
	if got := w.get("checkpoint/0").Metadata; got["sequencenumber"] != "2" || got["epoch"] != "9000000000001" {
		t.Errorf("the checkpoint is %v, want event 2 under the next epoch", got)
	}
	if s := w.status(); len(s.Members) != 0 {
		t.Errorf("members are left: %v", s.Members)
	}
}

func TestResetHoldsEveryPartitionWhileItWritesAndOutlastsALateWriter(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.fill("0", 5)
	w.consume(5)
	old := w.get("checkpoint/0").Metadata
	var late atomic.Bool
	var checked atomic.Int32
	w.InterceptStore(func(call emulator.StoreCall) (fault emulator.StoreFault) {
		if call.Operation != emulator.StoreSetMetadata || !strings.HasSuffix(call.Blob, "checkpoint/0") || call.Metadata["epoch"] == old["epoch"] {
			return fault
		}
		checked.Add(1)
		own, other := w.get("ownership/0").Metadata, w.get("ownership/1").Metadata
		if own["ownerid"] == "" || other["ownerid"] != own["ownerid"] || own["epoch"] != call.Metadata["epoch"] || call.IfMatch == "" {
			t.Errorf("%+v is written while the ownerships are %v and %v", call, own, other)
		}
		if !late.Swap(true) {
			w.put("checkpoint/0", "offset", old["offset"], "sequencenumber", "4", "epoch", old["epoch"])
			return fault
		}
		return emulator.StoreFault{LoseReply: true}
	})
	contains(t, w.run("reset", "--to", "earliest", "--execute").succeeds().out.String(), "Wrote 2 checkpoints")
	if checked.Load() < 2 || !slices.Equal(w.lags(), []int64{5, 0}) || w.get("ownership/0").Metadata["ownerid"] != "" {
		t.Errorf("after %d writes the lags are %v and the ownership is %v", checked.Load(), w.lags(), w.get("ownership/0").Metadata)
	}
}

func TestResetGivesWayToAWorkerThatClaimsFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	var once sync.Once
	w.InterceptStore(func(call emulator.StoreCall) emulator.StoreFault {
		if strings.HasSuffix(call.Blob, "ownership/1") && strings.HasPrefix(call.Metadata["ownerid"], "baton-admin") {
			once.Do(func() { w.put("ownership/1", "ownerid", "quick") })
		}
		return emulator.StoreFault{}
	})
	w.run("reset", "--to", "latest", "--execute", "--force").fails("partition 1: another instance", "No checkpoint was changed")
	s := w.status()
	if len(s.Members) != 1 || s.Partitions[0].Owner != "" || s.Partitions[0].Checkpoint != nil || s.Partitions[1].Owner != "quick" {
		t.Errorf("it left %+v", s)
	}
}

func TestResetSaysWhichWriteFailed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.InterceptStore(func(call emulator.StoreCall) (fault emulator.StoreFault) {
		if call.Operation == emulator.StorePut && strings.HasSuffix(call.Blob, "checkpoint/1") {
			fault.Status = http.StatusForbidden
		}
		return fault
	})
	contains(t, w.run("reset", "--to", "latest", "--execute", "--force").fails("partition 1", "403").out.String(), "failed", "Wrote 1 of 2")
}

func TestResetRepairsCheckpointsThatStopAPartition(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.fill("0", 2)
	w.consume(2)
	w.RecreateHub()
	w.put("checkpoint/1", "offset", "' or", "sequencenumber", "x")
	w.fill("0", 3)
	w.fill("1", 3)
	contains(t, w.run("status").succeeds().out.String(), "recreated", "unreadable")
	w.run("reset", "--to", "sequence:1", "--execute").succeeds()
	eachOnce(t, w.consume(4), 4)
	if lags := w.lags(); !slices.Equal(lags, []int64{0, 0}) {
		t.Errorf("the lags are %v", lags)
	}
}
