package dispatch

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"testing"
)

// slotHeap is what readySlots is measured against.
type slotHeap []*slot

func (h *slotHeap) Len() int           { return len(*h) }
func (h *slotHeap) Less(i, j int) bool { return (*h)[i].before((*h)[j]) }
func (h *slotHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *slotHeap) Push(s any)         { *h = append(*h, s.(*slot)) }

func (h *slotHeap) Pop() any {
	s := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return s
}

// One event in four has waited behind its key, and so becomes ready out of order.
func BenchmarkReadySlots(b *testing.B) {
	for _, depth := range []int64{16, 128, 3200} {
		run := func(name string, push func(*slot), pop func() *slot) {
			b.Run(fmt.Sprint(name, "/", depth), func(b *testing.B) {
				next := int64(0)
				for ; next < depth; next++ {
					push(&slot{sequence: next})
				}
				for ; b.Loop(); next++ {
					s := pop()
					if s.sequence = next; next%4 == 0 {
						s.sequence -= rand.N(depth)
					}
					push(s)
				}
			})
		}
		sorted, h := new(readySlots), new(slotHeap)
		run("sorted", sorted.push, sorted.pop)
		run("heap", func(s *slot) { heap.Push(h, s) }, func() *slot { return heap.Pop(h).(*slot) })
	}
}
