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

	errRecordChanged = errors.New("a stand-in's record was changed: the machine is too busy for it to keep its lease")
)

// crowd measures four real members among stand-ins, since a small machine cannot parse
// the listings of 200. The stand-ins begin as released members, so that the real ones
// list each heartbeat, and are then upgraded.
func (f *fleet) crowd() (figures, error) {
	store, err := f.endpoints().store()
	if err != nil {
		return nil, err
	}
	group := records.NewGroup(store, f.groupPath(), timing.Default.Lease)
	ctx, stop := context.WithCancel(f.ctx)
	defer stop()
	standIns, ctx := errgroup.WithContext(ctx)
	var upgraded atomic.Bool
	var ready [2]atomic.Int64 // how many have written their records, as released and as upgraded
	const others = crowdSize - fleetSize
	for i := range others {
		s := standIn{group: group, member: records.Member{
			ID: fmt.Sprintf("stand-in-%03d-0123456789ab", i), State: records.Active, Lease: timing.Default.Lease,
		}}
		for partition := fleetSize*realShare + i; partition < crowdPartitions; partition += others {
			s.owned = append(s.owned, records.Ownership{Partition: strconv.Itoa(partition), Owner: s.member.ID, Epoch: time.Now().UnixMilli()})
		}
		standIns.Go(func() error {
			sleep(ctx, timing.Default.Heartbeat*time.Duration(i)/others)
			return s.live(ctx, &upgraded, &ready)
		})
	}

	measure := func() (figures, error) {
		await(ctx, scaleLimit, func() bool { return ready[0].Load() == others })
		if err := f.add(fleetSize); err != nil {
			return nil, err
		}
		if !await(ctx, scaleLimit, func() bool { return linksEven(f.Links(), fleetSize*realShare, fleetSize) }) {
			return nil, f.unsettled()
		}
		sleep(ctx, f.side.round()) // until the four stop looking often
		measured := figures{listedAwake: f.listedEach(f.bench.restWindow / 2)}
		upgraded.Store(true)
		await(ctx, scaleLimit, func() bool { return ready[1].Load() == others })
		if err := f.awaitRest(); err != nil {
			return nil, err
		}
		measured[listedResting] = f.listedEach(f.bench.restWindow)
		measured[listingFall] = measured[listedAwake] / measured[listedResting]
		return measured, errors.Join(f.failure(), ctx.Err())
	}
	measured, err := measure()
	stop()
	if failure := standIns.Wait(); !errors.Is(failure, context.Canceled) {
		err = errors.Join(failure, err)
	}
	return measured, err
}

// listedEach returns the kilobytes a second that a member lists in the coming window.
func (f *fleet) listedEach(window time.Duration) float64 {
	before := f.StoreStats().ListBytes
	sleep(f.ctx, window)
	return float64(f.StoreStats().ListBytes-before) / 1e3 / window.Seconds() / float64(len(f.members))
}

// standIn writes the records of a member, and reads nothing.
type standIn struct {
	group  *records.Group
	member records.Member
	owned  []records.Ownership
	saved  map[string]records.Version // of the checkpoints
}

func (s *standIn) live(ctx context.Context, upgraded *atomic.Bool, ready *[2]atomic.Int64) error {
	s.saved = map[string]records.Version{}
	for written := -1; ; {
		build := 0
		if upgraded.Load() {
			build, s.member.Features = 1, []records.Feature{records.Suspends, records.Seeks, records.Hints}
		}
		s.member.Beat++
		if err := put(ctx, s.group.PutMember, &s.member); err != nil {
			return err
		}
		if build != written {
			if err := s.writePartitions(ctx, build > 0); err != nil {
				return err
			}
			written = build
			ready[build].Add(1)
		}
		if !sleep(ctx, timing.Default.Heartbeat) {
			return nil
		}
	}
}

// writePartitions gives an upgraded member's records the keys that a released one's lack.
func (s *standIn) writePartitions(ctx context.Context, upgraded bool) error {
	const sequence = 123_456
	for i := range s.owned {
		o := &s.owned[i]
		c := records.Checkpoint{
			Version: s.saved[o.Partition], Partition: o.Partition, Epoch: o.Epoch, HubCreated: time.Now(),
			Position: records.Position{Offset: "123456789", SequenceNumber: sequence},
		}
		if upgraded {
			o.Load, c.Enqueued = 12.3456, records.Enqueued{Sequence: sequence, Time: time.Now()}
		}
		if err := errors.Join(put(ctx, s.group.PutOwnership, o), put(ctx, s.group.PutCheckpoint, &c)); err != nil {
			return err
		}
		s.saved[o.Partition] = c.Version
	}
	return nil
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
		setUp: fmt.Sprintf("%d instances on %d partitions. %d are `baton consume`; the others only write their records, first as released members and then as today's.",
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
