package connect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/internal/broker"
)

const (
	// sample is how many partitions are tried. A fleet reads them all, so a few tell as much.
	sample = 8
	// attempts get past a dropped connection.
	attempts = 3
	patience = 15 * time.Second
)

// ErrStrangers means that the consumer group is read by a processor that keeps its state in
// another store, as when the name of this one is mistyped.
var ErrStrangers = errors.New("another reader has this consumer group")

// Strangers returns [ErrStrangers] if a processor, or any reader with an owner level, is reading
// the partitions although the store showed none. Any other error means that it could not tell.
// It disturbs no reader: it attaches with no owner level, which the hub refuses while one is there.
//
// A member that has started meanwhile wrote to the store before it attached. So after a
// refusal, ours is asked whether the store shows such a member by now.
func Strangers(ctx context.Context, b broker.Broker, partitions []string, ours func() (bool, error)) error {
	err := tryAttach(ctx, b, partitions)
	for attempt := 1; attempt < attempts && err != nil && ctx.Err() == nil && !answered(err); attempt++ {
		err = tryAttach(ctx, b, partitions)
	}
	if err == nil || ctx.Err() != nil || broker.IsSetup(err) {
		return err
	}
	if known, storeErr := ours(); known || storeErr != nil {
		return storeErr
	}
	if errors.Is(err, broker.ErrStolen) {
		return ErrStrangers
	}
	return err
}

var errSilent = errors.New("the event hub did not answer in time")

func answered(err error) bool {
	return broker.IsSetup(err) || errors.Is(err, broker.ErrStolen) || errors.Is(err, errSilent)
}

// tryAttach returns nil once the hub has accepted a link to each of a few partitions, evenly spread.
func tryAttach(ctx context.Context, b broker.Broker, partitions []string) error {
	checks, ctx := errgroup.WithContext(ctx)
	count := min(len(partitions), sample)
	for i := range count {
		id := partitions[i*len(partitions)/count]
		checks.Go(func() error {
			_, err := broker.Read(ctx, b, broker.Link{Partition: id, Sequence: -1, Plain: true}, 0, 0, patience)
			if errors.Is(err, broker.ErrNoEvent) {
				return errSilent
			} else if err != nil {
				return fmt.Errorf("partition %s: %w", id, err)
			}
			return nil
		})
	}
	return checks.Wait()
}
