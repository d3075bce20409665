//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	fleetSize = 4
	// trafficInterval is the usual time between a partition's events, and so the least pause.
	trafficInterval = 100 * time.Millisecond
	// catchUpLimit is how long after the traffic stops an undelivered event is lost.
	catchUpLimit = 20 * time.Second
)

var (
	lost     = metric{"Lost", count}
	repeated = metric{"Repeated", count}
	moved    = metric{"Moves", count}
	paused   = metric{"Longest pause", seconds}
	evened   = metric{"Time to even", seconds}
	died     = metric{"Processes that died", count}
)

// round is a little more than the longest time between two of a side's looks at
// the store. A fleet in which nothing moves for a round has settled.
func (s side) round() time.Duration {
	if s == baton {
		return 6 * time.Second
	}
	return 14 * time.Second
}

// patience is how long a scenario waits, in all, for a side's fleet to be even.
func (s side) patience() time.Duration {
	if s == baton {
		return 3 * time.Minute
	}
	return 10 * time.Minute
}

// fleet is a group of one side's processes on a rig of its own. One goroutine drives it.
type fleet struct {
	*rig
	bench    *bench
	side     side
	traffic  time.Duration
	ctx      context.Context // its end kills the workers
	cancel   context.CancelFunc
	deadline time.Time
	ledger   *ledger
	schema   string // the URL of the members' tables, if they use PostgreSQL
	// storeOnly has the members be baton consume on that schema, where they would use Store.Handler.
	storeOnly bool

	workers    []*worker // all that were started
	members    []*worker // those that should be reading
	partitions atomic.Int64
	// stopTraffic returns when nothing more is sent.
	stopTraffic func() error
}

type worker struct {
	*child
	id int
}

// newFleet gives the site the usual partitions and traffic, unless it has its own.
func (b *bench) newFleet(ctx context.Context, s side, at site) (*fleet, error) {
	at.partitions = cmp.Or(at.partitions, b.fleetPartitions)
	r, err := startRig(at)
	if err != nil {
		return nil, err
	}
	f := &fleet{
		rig: r, bench: b, side: s, traffic: cmp.Or(at.traffic, trafficInterval), deadline: time.Now().Add(s.patience()),
		ledger: newLedger(), stopTraffic: func() error { return nil },
	}
	f.ctx, f.cancel = context.WithDeadline(ctx, f.deadline.Add(loadWarmUp+loadPatience+loadStillness))
	f.partitions.Store(int64(at.partitions))
	if f.schema, err = r.newSchema(ctx); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *fleet) close() {
	f.cancel()
	for _, w := range f.workers {
		w.kill()
	}
	_ = f.stopTraffic() // finish reports it, where it matters
	f.stop()
}

func (f *fleet) partitionIDs() []string {
	ids := make([]string, f.partitions.Load())
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	return ids
}

func (f *fleet) startTraffic() { f.startSending(func(int, time.Duration) int { return 1 }) }

// startSending asks at each interval how many events each partition gets for the time that has passed.
func (f *fleet) startSending(events func(partition int, elapsed time.Duration) int) {
	ctx, cancel := context.WithCancel(f.ctx)
	result := make(chan error, 1)
	go func() {
		var err error
		body := []byte("steady traffic")
		for last := time.Now(); err == nil && sleep(ctx, f.traffic); {
			elapsed := time.Since(last)
			last = last.Add(elapsed)
			for i, partition := range f.partitionIDs() {
				for range events(i, elapsed) {
					err = errors.Join(err, f.Append(partition, body))
				}
			}
		}
		result <- err
	}()
	f.stopTraffic = sync.OnceValue(func() error {
		cancel()
		return <-result
	})
}

// add starts n members. The arguments are for baton consume.
func (f *fleet) add(n int, args ...string) error { return f.addOf(f.side, n, args...) }

func (f *fleet) addOf(s side, n int, args ...string) error {
	cmd := command{path: f.bench.baton, args: append([]string{"consume"}, args...), env: f.Environment()}
	if f.storeOnly {
		cmd.env = append(slices.DeleteFunc(cmd.env, func(variable string) bool { return strings.HasPrefix(variable, "CHECKPOINTSTORE_") }), "CHECKPOINTSTORE_POSTGRES_URL="+f.schema)
	} else if s != baton || f.schema != "" {
		var err error
		consumer := spec{Endpoints: f.endpoints(), Role: listing, Side: s, Count: 1, Checkpoint: f.bench.officialCheckpoint}
		consumer.Endpoints.Postgres = f.schema
		if cmd, err = consumer.command(); err != nil {
			return err
		}
	}
	for range n {
		id := len(f.workers) + 1
		process, err := startChild(f.ctx, cmd, func(line eventLine) { f.ledger.record(delivery{line, id, time.Now()}) })
		if err != nil {
			return err
		}
		w := &worker{process, id}
		f.workers, f.members = append(f.workers, w), append(f.members, w)
	}
	return nil
}

// dismiss returns the oldest member, which is no longer expected to read.
func (f *fleet) dismiss() *worker {
	oldest := f.members[0]
	f.members = f.members[1:]
	return oldest
}

func (f *fleet) dead() []*worker {
	return slices.DeleteFunc(slices.Clone(f.members), (*worker).alive)
}

// failure says why a member has ended, if one has.
func (f *fleet) failure() error {
	if dead := f.dead(); len(dead) > 0 {
		return errors.Join(fmt.Errorf("worker %d ended unasked", dead[0].id), dead[0].wait())
	}
	return nil
}

func (f *fleet) unsettled() error {
	return errors.Join(errors.New("the fleet did not become even"), f.failure())
}

// settle waits until the members' shares are even and nothing has moved for
// still. It returns the seconds from since to the last move, or never.
func (f *fleet) settle(since time.Time, still time.Duration) float64 {
	called, partitions, elapsed := time.Now(), f.partitionIDs(), never
	var ids []int
	for _, w := range f.members {
		ids = append(ids, w.id)
	}
	await(f.ctx, time.Until(f.deadline), func() bool {
		if time.Since(called) < still {
			return false
		}
		if at, even := f.ledger.evenSince(partitions, ids); even && time.Since(at) >= still {
			elapsed = max(0, at.Sub(since).Seconds())
		}
		return elapsed != never || len(f.dead()) > 0
	})
	return elapsed
}

// finish stops the traffic, lets the fleet catch up, and adds what happened from since on.
func (f *fleet) finish(since time.Time, measured figures) (figures, error) {
	measured[paused] = f.ledger.longestPause(f.partitionIDs(), since, time.Now()).Seconds()
	if err := f.stopTraffic(); err != nil {
		return nil, err
	}
	await(f.ctx, catchUpLimit, func() bool {
		measured[lost] = 0
		for _, partition := range f.partitionIDs() {
			measured[lost] += float64(f.ledger.lost(partition, f.LastSequence(partition)))
		}
		return measured[lost] == 0
	})
	measured[repeated] = float64(len(f.ledger.repeatsSince(since)))
	measured[moved] = float64(len(f.ledger.movesSince(since)))
	measured[died] = float64(len(f.dead()))
	if err := f.failure(); err != nil {
		f.bench.progress.Print(err)
	}
	return measured, f.ctx.Err()
}
