// Package demo takes a small fleet through a scale-out, a retirement, a bad event
// and a crash on the emulator, and counts what happens to every event.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/timing"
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

func partitionIDs() []string {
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
	view   *view
	hub    *emulator.Emulator
	store  checkpointstore.Store // on a network that no crash cuts
	fleet  *fleet
	ledger *ledger
}

// Run lasts for about the duration, or as long as its steps need. It writes what happens to out,
// and then the counts of the phases that it began, unless ctx ended first.
func Run(ctx context.Context, duration time.Duration, out io.Writer) error {
	v := newView(out)
	counts, err := perform(ctx, duration, v, script)
	v.conclude(counts, err)
	return errors.Join(err, v.err)
}

func perform(ctx context.Context, duration time.Duration, v *view, phases []phase) (_ []Count, err error) {
	hub, err := emulator.Start(&emulator.Options{Partitions: Partitions, RetainEvents: 100_000, ConsumerGroups: []string{spareGroup}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, hub.Close()) }()
	office := newNetwork()
	defer office.cut()
	store, err := openStore(hub, office)
	if err != nil {
		return nil, err
	}
	r := &run{view: v, hub: hub, store: store, ledger: &ledger{}}
	r.fleet = &fleet{hub: hub, deliver: r.ledger.deliver}
	defer r.fleet.close()

	stopTraffic := func() error { return nil }
	for i, p := range phases {
		v.printf("%s: %s\n", p.name, p.story)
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
		r.view.readers(r.fleet.readers())
	}
	return context.Cause(ctx)
}

// crash tells the ledger which events the store then shows as unfinished.
func (r *run) crash(ctx context.Context, name string) error {
	w := r.fleet.worker(name)
	partitions := w.reading()
	w.crash()

	path := strings.ToLower(r.hub.Namespace() + "/" + r.hub.HubName() + "/$Default")
	stored, err := records.NewGroup(r.store, path, timing.Default.Call()).List(ctx)
	checkpoints := map[int]int64{}
	for _, partition := range partitions {
		if c, ok := stored.Checkpoints[strconv.Itoa(partition)]; ok {
			checkpoints[partition] = c.SequenceNumber
		}
	}
	r.ledger.excuse(checkpoints)
	return err
}

func (r *run) await(ctx context.Context, what string, done func() bool) error {
	for polls := stepLimit / poll; ; polls-- {
		finished := done()
		r.view.readers(r.fleet.readers())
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
