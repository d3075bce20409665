package connect

import (
	"cmp"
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
	accepted, err := tryAttach(ctx, b, partitions)
	for attempt := 1; attempt < attempts && err != nil && ctx.Err() == nil && !decisive(err) && !errors.Is(err, errSilent); attempt++ {
		accepted, err = tryAttach(ctx, b, partitions)
	}
	if err == nil || ctx.Err() != nil || broker.IsSetup(err) {
		return err
	}
	if accepted > 0 && !decisive(err) {
		return nil // a fleet would have had that partition too, and a faulty one must not stop the rest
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

// decisive reports whether one partition's answer makes the others' needless.
func decisive(err error) bool { return broker.IsSetup(err) || errors.Is(err, broker.ErrStolen) }

// tryAttach counts the links that the hub accepts to a few partitions, evenly spread. If it
// does not accept all, the error is a decisive one, or else any.
func tryAttach(ctx context.Context, b broker.Broker, partitions []string) (accepted int, err error) {
	checks, ctx := errgroup.WithContext(ctx)
	results := make([]error, min(len(partitions), sample))
	for i := range results {
		id := partitions[i*len(partitions)/len(results)]
		checks.Go(func() error {
			_, err := broker.Read(ctx, b, broker.Link{Partition: id, Sequence: -1, Plain: true}, 0, 0, patience)
			if errors.Is(err, broker.ErrNoEvent) {
				results[i] = errSilent
			} else if err != nil {
				results[i] = fmt.Errorf("partition %s: %w", id, err)
			}
			if decisive(results[i]) {
				return results[i]
			}
			return nil
		})
	}
	err = checks.Wait()
	for _, result := range results {
		if err = cmp.Or(err, result); result == nil {
			accepted++
		}
	}
	return accepted, err
}
