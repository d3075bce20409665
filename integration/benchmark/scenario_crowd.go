//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
)

const (
	crowdSize       = 200
	crowdPartitions = 1024
	// realShare is what each real member reads.
	realShare = crowdPartitions / crowdSize
)

var (
	listedAwake   = metric{"Listing each heartbeat", kilobytes}
	listedResting = metric{"At rest", kilobytes}
	listingFall   = metric{"Fall in bytes listed", decimal}

	errRecordChanged = errors.New("a member changed a stand-in's record")
)

// crowd measures four real members among stand-ins, since a small machine cannot parse
// the listings of 200. The stand-ins begin with a longer lease, which keeps the real ones
// from resting.
func (f *fleet) crowd() (_ figures, err error) {
	store, err := f.endpoints().store()
	if err != nil {
		return nil, err
	}
	group := records.NewGroup(store, f.groupPath(), timing.Default.Lease)
	standIns := make([]standIn, crowdSize-fleetSize)
	for i := range standIns {
		s := &standIns[i]
		s.member = records.Member{ID: fmt.Sprintf("stand-in-%03d-0123456789", i), State: records.Active, Lease: 2 * timing.Default.Lease, Beat: 1000}
		s.member.Features = []records.Feature{records.Suspends, records.Hints, records.Seeks}
		for n := fleetSize*realShare + i; n < crowdPartitions; n += len(standIns) {
			partition, epoch := strconv.Itoa(n), time.Now().UnixMilli()
			s.owned = append(s.owned, records.Ownership{Partition: partition, Owner: s.member.ID, Epoch: epoch, Load: 12.3456})
			s.saved = append(s.saved, records.Checkpoint{
				Partition: partition, Epoch: epoch, HubCreated: time.Now(), Position: records.Position{Offset: "123456789", SequenceNumber: 123_456},
				Enqueued: records.Enqueued{Sequence: 123_456, Time: time.Now()},
			})
		}
	}
	if err := writeAll(f.ctx, group, standIns); err != nil {
		return nil, err
	}
	var resting atomic.Bool
	beating, stop := context.WithCancel(f.ctx)
	var heartbeats errgroup.Group
	defer func() {
		stop()
		err = errors.Join(err, heartbeats.Wait())
	}()
	for i := range standIns {
		heartbeats.Go(func() error { return renew(beating, group, standIns[i].member, &resting) })
	}
	if err := f.add(fleetSize); err != nil {
		return nil, err
	}
	if !await(f.ctx, scaleLimit, func() bool { return linksEven(f.Links(), fleetSize*realShare, fleetSize) }) {
		return nil, f.unsettled()
	}
	sleep(f.ctx, f.side.round()) // until the four stop listing often
	measured := figures{listedAwake: f.listedEach(f.bench.restWindow / 2)}

	resting.Store(true)
	f.deadline = time.Now().Add(scaleLimit)
	if err := f.awaitRest(); err != nil {
		return nil, err
	}
	measured[listedResting] = f.listedEach(f.bench.restWindow)
	measured[listingFall] = measured[listedAwake] / measured[listedResting]
	return measured, errors.Join(f.failure(), f.ctx.Err())
}

// listedEach returns the kilobytes a second that a member lists in the coming window.
func (f *fleet) listedEach(window time.Duration) float64 {
	before := f.StoreStats().ListBytes
	sleep(f.ctx, window)
	return float64(f.StoreStats().ListBytes-before) / 1e3 / window.Seconds() / float64(len(f.members))
}

// renew writes a stand-in's member record each heartbeat.
func renew(ctx context.Context, group *records.Group, member records.Member, resting *atomic.Bool) error {
	for ; ctx.Err() == nil; sleep(ctx, timing.Default.Heartbeat) {
		if member.Beat++; resting.Load() {
			member.Lease = timing.Default.Lease
		}
		if err := put(ctx, group.PutMember, &member); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// standIn is the records of a member that has no process.
type standIn struct {
	member records.Member
	owned  []records.Ownership
	saved  []records.Checkpoint // in the same order
}

func writeAll(ctx context.Context, group *records.Group, standIns []standIn) error {
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range standIns {
		writers.Go(func() error {
			s := &standIns[i]
			var err error
			for i := range s.owned {
				err = errors.Join(err, put(ctx, group.PutOwnership, &s.owned[i]), put(ctx, group.PutCheckpoint, &s.saved[i]))
			}
			return err
		})
	}
	return writers.Wait()
}

func put[Record any](ctx context.Context, write func(context.Context, Record) (Record, bool, error), record *Record) error {
	stored, written, err := write(ctx, *record)
	if *record = stored; err == nil && !written {
		return errRecordChanged
	}
	return err
}

func crowdTable(matchups []*matchup) table {
	metrics := []metric{listedAwake, listedResting, listingFall}
	t := table{
		title: "Bytes listed by each instance in a second",
		setUp: fmt.Sprintf("%d instances on %d partitions. %d are `baton consume`; the others are only records, whose leases at first keep the group from resting.",
			crowdSize, crowdPartitions, fleetSize),
		header: headings(metrics),
	}
	for _, m := range matchups {
		if len(listingFall.in(m.runs)) > 0 {
			t.add(cells(metrics, m.runs)...)
		}
	}
	return t
}
