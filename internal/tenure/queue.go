package tenure

import "slices"

// queue is a FIFO that reuses its memory.
type queue[T any] struct {
	slots []T
	head  int
}

func (q *queue[T]) items() []T { return q.slots[q.head:] }

func (q *queue[T]) push(item T) {
	if len(q.slots) == cap(q.slots) && q.head >= len(q.slots)/2 {
		q.slots, q.head = slices.Delete(q.slots, 0, q.head), 0
	}
	q.slots = append(q.slots, item)
}

func (q *queue[T]) drop(n int) {
	clear(q.items()[:n])
	q.head += n
}
