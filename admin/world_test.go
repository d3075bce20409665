package admin

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/processor"
)

const (
	groupPath = "ns.example/events/$default"
	// Each partition starts with this many events, and a checkpoint at stoppedAt.
	sent      = 10
	stoppedAt = 6
)

// world is a stopped group on a hub of three partitions, under virtual time.
type world struct {
	*testing.T
	hub      *simulation.Hub
	store    *simulation.Store
	operator *simulation.Machine
	// truth reaches the records with no faults.
	truth     *records.Group
	group     *Group
	described broker.Hub
	writes    atomic.Int64 // the operator's that landed

	mu    sync.Mutex
	notes []string
}

func inWorld(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, hub: simulation.NewHub(3), store: simulation.NewStore()}
		defer w.store.Settle()
		w.store.Observe = func(simulation.Call) { w.writes.Add(1) }
		w.operator = simulation.NewMachine("operator", w.hub, w.store)
		w.truth = records.NewGroup(w.store.Records, groupPath, timing.Default.Call())
		for partition := range 3 {
			w.hub.Send(partition, make([]string, sent)...)
			w.save(records.Checkpoint{Partition: strconv.Itoa(partition), Position: at(partition, stoppedAt), Epoch: 1})
		}
		var err error
		w.described, err = w.operator.Broker.Hub(t.Context())
		w.check(err)
		w.group = w.open(w.operator, testHub)
		test(w)
	})
}

var testHub = processor.Hub{ConnectionString: "Endpoint=sb://ns.example/;SharedAccessKeyName=name;SharedAccessKey=key", Name: "events"}

func (w *world) open(m *simulation.Machine, hub processor.Hub) *Group {
	w.Helper()
	group, err := Open(broker.WithDialer(w.Context(), m.Broker.Dial), hub, m.Store, &Options{Notify: func(note string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.notes = append(w.notes, note)
	}})
	w.check(err)
	return group
}

func at(partition int, sequence int64) records.Position {
	return records.Position{Offset: simulation.Offset(partition, sequence), SequenceNumber: sequence}
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) stored() records.Snapshot {
	w.Helper()
	snapshot, err := w.truth.List(w.Context())
	w.check(err)
	return snapshot
}

func (w *world) save(c records.Checkpoint) {
	c.Version = w.stored().Checkpoints[c.Partition].Version
	_, _, err := w.truth.PutCheckpoint(w.Context(), c)
	w.check(err)
}

func (w *world) own(partition, owner string, epoch int64) {
	version := w.stored().Ownerships[partition].Version
	_, _, err := w.truth.PutOwnership(w.Context(), records.Ownership{Version: version, Partition: partition, Owner: owner, Epoch: epoch})
	w.check(err)
}

// addWorker and addOfficial leave the records of an owner that then falls silent.
func (w *world) addWorker(partition string) {
	_, _, err := w.truth.PutMember(w.Context(), records.Member{ID: "worker", State: records.Active, Lease: timing.Default.Lease, Beat: 1})
	w.check(err)
	w.own(partition, "worker", 7)
}

func (w *world) addOfficial(partition string) { w.own(partition, "official", 0) }

// fail gives a fault to the operator's calls of one kind: the first few, or all if times is 0.
func (w *world) fail(operation simulation.Operation, kind string, times int64, fault simulation.Fault) {
	var calls atomic.Int64
	w.operator.Store.Intercept(func(call simulation.Call) simulation.Fault {
		if call.Is(operation, kind) && (times == 0 || calls.Add(1) <= times) {
			return fault
		}
		return simulation.Fault{}
	})
}

func (w *world) plan(moves ...move) *plan {
	w.Helper()
	plan, err := w.group.plan(w.Context(), w.described, moves, false, true)
	w.check(err)
	return plan
}

// planRewind moves every partition's checkpoint to event 2.
func (w *world) planRewind() *plan {
	w.Helper()
	var moves []move
	for _, id := range w.described.Partitions {
		moves = append(moves, move{Partition: id, Place: &Place{Kind: AtSequence, Sequence: 3}})
	}
	return w.plan(moves...)
}

func (w *world) wantCheckpoints(sequences ...int64) {
	w.Helper()
	for partition, sequence := range sequences {
		if got, want := w.stored().Checkpoints[strconv.Itoa(partition)].Position, at(partition, sequence); got != want {
			w.Errorf("the checkpoint of partition %d is %+v; want %+v", partition, got, want)
		}
	}
}

func (w *world) wantWritten(plan *plan, want ...bool) {
	w.Helper()
	var got []bool
	for _, change := range plan.Steps {
		got = append(got, change.Written)
	}
	if !slices.Equal(got, want) {
		w.Errorf("the plan has %v as written; want %v", got, want)
	}
}

// wantGone checks that a worker would find nothing of the operator's to wait out.
func (w *world) wantGone() {
	w.Helper()
	var left []string
	stored := w.stored()
	for id := range stored.Members {
		left = append(left, "member "+id)
	}
	for id, o := range stored.Ownerships {
		if o.Owner != "" {
			left = append(left, fmt.Sprintf("%s on partition %s", o.Owner, id))
		}
	}
	if len(left) > 0 {
		w.Errorf("the store still has %q", left)
	}
}
