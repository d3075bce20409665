package simulation

import (
	"fmt"
	"slices"
	"time"
)

// The promises of the commands that change a running group.
const (
	Unsuspended = "suspension not obeyed"
	Misplaced   = "checkpoint not where the command said"
	Unreplayed  = "reset not replayed"
)

// Order is what a command was told to do to one partition's checkpoint.
type Order struct {
	Partition string
	// After is the sequence number that the checkpoint is to name.
	After int64
	// Skip says that the event After is to be passed, and no other.
	Skip bool
}

// replay is what the latest reset owes: the events in a rewind, under a later epoch.
type replay struct {
	rewind
	epoch int64
}

// Command says that a machine is an operator's, and what it may write.
func (l *Ledger) Command(machine string, orders ...Order) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.orders[machine] = append([]Order{}, orders...)
}

// Resumes says that a machine may delete any suspension.
func (l *Ledger) Resumes(machine string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.resumers[machine] = true
}

// Suspended says that a suspend, begun at the given time, has returned. Unless it was
// resumed meanwhile, the partition delivers nothing until it is.
func (l *Ledger) Suspended(partition string, began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.history(partition)
	h.suspended = h.suspended || h.resumed.Before(began)
}

// Progress returns a partition's first event that has never been finished.
func (l *Ledger) Progress(partition string) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history(partition).finishes.FirstMissing()
}

// Refuses records that the application will never finish an event that it was handed.
// Later ones that it finishes are then repeated.
func (t *Tenure) Refuses() {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	t.refused = true
}

func (l *Ledger) storedSuspension(partition string, call Call) {
	h := l.history(partition)
	l.note(fmt.Sprintf("%s: %s the suspension of partition %s %v", call.Machine, call.Operation, partition, call.Metadata))
	switch {
	case call.Operation == Delete && l.resumers[call.Machine]:
		h.suspended, h.resumed = false, time.Now()
	case h.suspended && (call.Operation == Delete || call.Metadata["holder"] != ""):
		l.violate(Unsuspended, fmt.Sprintf("%s undid the suspension of partition %s", call.Machine, partition))
	}
}

// ordered takes a command's write of a checkpoint.
func (l *Ledger) ordered(h *history, partition string, call Call) {
	sequence, orders := call.number("sequencenumber"), l.orders[call.Machine]
	l.note(fmt.Sprintf("%s moves partition %s from %d to %d", call.Machine, partition, h.checkpoint, sequence))
	i := slices.IndexFunc(orders, func(o Order) bool { return o.Partition == partition && o.After == sequence })
	switch {
	case i < 0, orders[i].Skip && h.started && h.checkpoint != sequence-1:
		l.violate(Misplaced, fmt.Sprintf("%s moved partition %s from %d to %d, and was told %v", call.Machine, partition, h.checkpoint, sequence, orders))
	case orders[i].Skip:
		h.finishes.Record(sequence, nil)
	default:
		h.replay = replay{rewind{from: h.checkpoint, to: sequence}, call.number("epoch")}
		h.rewinds = append(h.rewinds, h.replay.rewind)
	}
	h.checkpoint = min(h.checkpoint, sequence)
}

func (l *Ledger) checkReplay(h *history, partition int) {
	for sequence := h.replay.to + 1; sequence <= h.replay.from; sequence++ {
		if !slices.ContainsFunc(h.finishes.Readers(sequence), func(t *Tenure) bool { return t == nil || t.epoch > h.replay.epoch }) {
			l.violate(Unreplayed, fmt.Sprintf("event %d of partition %d", sequence, partition))
			return
		}
	}
}

// Operate excuses a partition from moving while an operator is at work on it, and
// nothing else.
func (w *Watch) Operate(partition string) (end func()) {
	add := func(delta int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.operated[partition] += delta
		w.disturbed[partition] = time.Now()
	}
	add(1)
	return func() { add(-1) }
}
