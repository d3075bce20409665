package broker

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// otherReaderChecks is how many partitions [OtherReader] tries. A fleet reads them all, so
// a few tell as much, and these attach side by side.
const otherReaderChecks = 8

// OtherReader returns an error that matches [ErrStolen] if a processor, or any reader with
// an owner level, is reading the partitions in b's consumer group. It tries up to eight of
// them, evenly spread, and disturbs no reader: it attaches with no owner level, which the
// hub refuses while one is there.
// Any other error means that it could not tell.
func OtherReader(ctx context.Context, b Broker, partitions []string) error {
	checks, ctx := errgroup.WithContext(ctx)
	count := min(len(partitions), otherReaderChecks)
	for i := range count {
		id := partitions[i*len(partitions)/count]
		checks.Go(func() error {
			if err := tryAttach(ctx, b, id); err != nil {
				return fmt.Errorf("partition %s: %w", id, err)
			}
			return nil
		})
	}
	return checks.Wait()
}

// tryAttach returns nil once the hub has accepted a link with no owner level.
func tryAttach(ctx context.Context, b Broker, partition string) error {
	accepted := errors.New("the link was accepted")
	link := Link{Partition: partition, Sequence: -1, Plain: true, Attached: func() error { return accepted }}
	if err := b.Stream(ctx, link, nil); !errors.Is(err, accepted) {
		return err
	}
	return nil
}
