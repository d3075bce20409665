package processor

import (
	"context"
	"errors"
	"slices"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/partitionclient"
)

// issued is a client with the processor's controls on it.
type issued struct {
	client  *partitionclient.Client
	control tenure.Control
}

// clientQueue holds the clients that the application has yet to take, one at most
// for each partition.
type clientQueue struct {
	shared[[]issued]
	filled retry.Signal
}

func (q *clientQueue) push(next issued) {
	replaced := func(old issued) bool { return old.client.PartitionID() == next.client.PartitionID() }
	q.post(func(clients *[]issued) { *clients = append(slices.DeleteFunc(*clients, replaced), next) })
	q.filled.Raise()
}

// pop skips clients that ended while they waited, unless they have a fault to report.
func (q *clientQueue) pop() (next issued, ok bool) {
	q.post(func(clients *[]issued) {
		for !ok && len(*clients) > 0 {
			next = (*clients)[0]
			*clients = slices.Delete(*clients, 0, 1)
			stopped := next.control.Stopped()
			ok = stopped.Err() == nil || isRefusal(context.Cause(stopped))
		}
	})
	return next, ok
}

func (q *clientQueue) clear() { q.post(func(clients *[]issued) { *clients = nil }) }

func isRefusal(err error) bool { return errors.As(err, new(*partitionclient.CheckpointError)) }
