package processor

import (
	"context"
	"slices"
	"sync"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

// clientQueue holds the tenures that the application has yet to take, one at most
// for each partition.
type clientQueue struct {
	filled  retry.Signal
	mu      sync.Mutex
	waiting []*tenure.Tenure
}

func (q *clientQueue) push(next *tenure.Tenure) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(slices.DeleteFunc(q.waiting, func(old *tenure.Tenure) bool { return old.Partition() == next.Partition() }), next)
	q.filled.Raise()
}

// pop skips tenures that ended while they waited, unless they have a fault to report. It
// returns nil if there is no other.
func (q *clientQueue) pop() *tenure.Tenure {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		next := q.waiting[0]
		q.waiting = slices.Delete(q.waiting, 0, 1)
		if reason := context.Cause(next.Delivering()); reason == nil || tenure.IsRefusal(reason) {
			return next
		}
	}
	return nil
}

func (q *clientQueue) clear() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = nil
}
