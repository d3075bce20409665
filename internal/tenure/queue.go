package tenure

import (
	"cmp"
	"slices"
)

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

// search returns where a sequence number is among items in order, or would be.
func search[T interface{ sequence() int64 }](items []T, sequence int64) (int, bool) {
	if len(items) > 0 { // most partitions have no gaps in their numbers
		if i := sequence - items[0].sequence(); i >= 0 && i < int64(len(items)) && items[i].sequence() == sequence {
			return int(i), true
		}
	}
	return slices.BinarySearchFunc(items, sequence, func(item T, sequence int64) int { return cmp.Compare(item.sequence(), sequence) })
}
