package processor

import (
	"context"
	"errors"
	"slices"
	"sync"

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
	filled retry.Signal

	mu      sync.Mutex
	clients []issued
}

func newClientQueue() *clientQueue { return &clientQueue{filled: retry.NewSignal()} }

func (q *clientQueue) push(next issued) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.clients = append(slices.DeleteFunc(q.clients, func(old issued) bool {
		return old.client.PartitionID() == next.client.PartitionID()
	}), next)
	q.filled.Raise()
}

// pop skips clients that ended while they waited, unless they have a fault to report.
func (q *clientQueue) pop() (issued, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.clients) > 0 {
		next := q.clients[0]
		q.clients = slices.Delete(q.clients, 0, 1)
		if stopped := next.control.Stopped(); stopped.Err() == nil || isRefusal(context.Cause(stopped)) {
			return next, true
		}
	}
	return issued{}, false
}

// signal passes a wake-up on while clients remain, so that every waiter gets one.
func (q *clientQueue) signal() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.clients) > 0 {
		q.filled.Raise()
	}
}

func (q *clientQueue) clear() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.clients = nil
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*partitionclient.CheckpointError](err)
	return refused
}
