// Package demo takes a small fleet through a scale-out, a retirement, a bad event
// and a crash on the emulator, and counts what happens to every event.
package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	// Partitions divides evenly among two, three and four workers.
	Partitions = 12
	// Lease does not shrink with the duration. On a busy machine a shorter one
	// would run out by accident, which is a crash that nobody planned.
	Lease = 4 * time.Second

	// stepLimit is how long a step may take before it counts as stuck.
	stepLimit = time.Minute
	poll      = 50 * time.Millisecond
)

// ErrBroken matches the error of a run in which a promise was broken.
var ErrBroken = errors.New("a promise was broken")

// Observer is told what happens, from the goroutine that called [Run].
type Observer interface {
	Phase(name, story string)
	// Readers gives each partition's worker, or "" for none, whenever that changes.
	Readers(workers []string)
	// Report tells what came of an operator's step. The outcome may quote stored text.
	Report(step, outcome string)
}

// PartitionIDs returns the ids in the order that Readers uses.
func PartitionIDs() []string {
	ids := make([]string, Partitions)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	return ids
}

type phase struct {
	name, story string
	percent     time.Duration // of the duration
	act         func(*run, context.Context) error
}

var script = []phase{
	{"start", "workers A, B and C start", 15, func(r *run, _ context.Context) error { return r.fleet.start("A", "B", "C") }},
	{"join", "D joins, and the others each hand it a partition", 15, func(r *run, _ context.Context) error { return r.fleet.start("D") }},
	{"retire", "A is told to stop, as in a deploy, and hands everything over", 15, func(r *run, _ context.Context) error {
		r.fleet.retire("A")
		return nil
	}},
	{"skip", "a bad event holds its partition, until an operator finds and skips it", 20, (*run).badEvent},
	{"crash", "B loses its network and dies; the others wait out its lease", 35, func(r *run, ctx context.Context) error { return r.crash(ctx, "B") }},
}

// run is one performance of the script.
type run struct {
	observer Observer
	hub      *emulator.Emulator
	fleet    *fleet
	ledger   *ledger
	shown    []string
}

// Run lasts for about the duration, or as long as its steps need. It returns the
// counts of the phases that it began, unless ctx ended first.
func Run(ctx context.Context, duration time.Duration, observer Observer) ([]Count, error) {
	return perform(ctx, duration, observer, script)
}

func perform(ctx context.Context, duration time.Duration, observer Observer, phases []phase) (_ []Count, err error) {
	hub, err := emulator.Start(&emulator.Options{Partitions: Partitions, RetainEvents: 100_000, ConsumerGroups: []string{spareGroup}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, hub.Close()) }()
	r := &run{observer: observer, hub: hub, ledger: &ledger{}, shown: make([]string, Partitions)}
	r.fleet = &fleet{hub: hub, deliver: r.ledger.deliver}
	defer r.fleet.close()

	stopTraffic := func() error { return nil }
	for i, p := range phases {
		observer.Phase(p.name, p.story)
		r.ledger.begin(p.name)
		if i == 0 {
			stopTraffic = startTraffic(hub, r.ledger)
		}
		if err = r.play(ctx, p, duration/100*p.percent); err != nil {
			err = fmt.Errorf("%s: %w", p.name, err)
			break
		}
	}
	if err = errors.Join(err, stopTraffic()); err == nil {
		last := r.ledger.sent()
		err = r.await(ctx, "the last events to arrive", func() bool { return r.ledger.reached(last) })
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	counts, broken := r.ledger.audit()
	return counts, errors.Join(broken, err)
}

// play ends only when every partition has delivered an event sent after the
// moves. A partition delivers in order, so any repeat that the phase caused has
// come by then, and cannot hide among those of a later crash.
func (r *run) play(ctx context.Context, p phase, length time.Duration) error {
	ends := time.Now().Add(length)
	if err := p.act(r, ctx); err != nil {
		return err
	}
	if err := r.await(ctx, "the shares to even out", r.fleet.even); err != nil {
		return err
	}
	fresh := r.ledger.sent()
	for i := range fresh {
		fresh[i]++
	}
	if err := r.await(ctx, "every partition to deliver", func() bool { return r.ledger.reached(fresh) }); err != nil {
		return err
	}
	for time.Now().Before(ends) && retry.Sleep(ctx, poll) {
		r.show()
	}
	return context.Cause(ctx)
}

// crash tells the ledger which events the store then shows as unfinished.
func (r *run) crash(ctx context.Context, name string) error {
	checkpoints, err := r.fleet.crash(ctx, name)
	r.ledger.excuse(checkpoints)
	return err
}

func (r *run) await(ctx context.Context, what string, done func() bool) error {
	for polls := stepLimit / poll; ; polls-- {
		finished := done()
		r.show()
		switch err := r.fleet.failure(); {
		case err != nil:
			return err
		case finished:
			return nil
		case polls == 0:
			return fmt.Errorf("%w: waited %s for %s", ErrBroken, stepLimit, what)
		case !retry.Sleep(ctx, poll):
			return context.Cause(ctx)
		}
	}
}

func (r *run) show() {
	if readers := r.fleet.readers(); !slices.Equal(readers, r.shown) {
		r.shown = readers
		r.observer.Readers(readers)
	}
}
