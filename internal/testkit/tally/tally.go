// Package tally counts which events were handed out, and to whom, so that every
// checker means the same by lost, repeated and late.
//
// The demo links it into the command, so it imports only the standard library, and
// not package testing.
package tally

import (
	"maps"
	"slices"
)

// Kind is what one delivery was, among those before it.
type Kind int

// The kinds of delivery.
const (
	// Ahead is beyond all earlier events.
	Ahead Kind = iota
	// Late is an event's first delivery, after that of a later one.
	Late
	// Repeat is of an event that had been delivered.
	Repeat
)

// Partition is one partition's deliveries. The zero value has none. It is not safe
// for concurrent use.
type Partition[Reader any] struct {
	readers      map[int64][]Reader
	end, missing int64
}

// Record enters one delivery.
func (p *Partition[Reader]) Record(sequence int64, reader Reader) Kind {
	if p.readers == nil {
		p.readers = map[int64][]Reader{}
	}
	p.readers[sequence] = append(p.readers[sequence], reader)
	p.StartAt(p.missing)
	switch {
	case len(p.readers[sequence]) > 1:
		return Repeat
	case sequence < p.end:
		return Late
	}
	p.end = sequence + 1
	return Ahead
}

// Readers returns who was handed an event, in order, once for each delivery.
func (p *Partition[Reader]) Readers(sequence int64) []Reader {
	return slices.Clone(p.readers[sequence])
}

// Delivered returns, in order, the sequence numbers that anyone was handed.
func (p *Partition[Reader]) Delivered() []int64 { return slices.Sorted(maps.Keys(p.readers)) }

// End is one more than the highest sequence number delivered.
func (p *Partition[Reader]) End() int64 { return p.end }

// StartAt makes [Partition.FirstMissing] ignore the events below first.
func (p *Partition[Reader]) StartAt(first int64) {
	for p.missing = first; p.readers[p.missing] != nil; {
		p.missing++
	}
}

// FirstMissing returns the lowest sequence number that nobody was handed.
func (p *Partition[Reader]) FirstMissing() int64 { return p.missing }

// Count is what became of some events that were sent.
type Count struct {
	Events int
	// Lost of them were never delivered.
	Lost int
	// Repeated counts the deliveries after each one's first.
	Repeated int
}

// Add adds other to c.
func (c *Count) Add(other Count) {
	c.Events += other.Events
	c.Lost += other.Lost
	c.Repeated += other.Repeated
}

// Count covers the events from first up to, but not including, end.
func (p *Partition[Reader]) Count(first, end int64) (c Count) {
	for sequence := first; sequence < end; sequence++ {
		c.Events++
		if deliveries := len(p.readers[sequence]); deliveries == 0 {
			c.Lost++
		} else {
			c.Repeated += deliveries - 1
		}
	}
	return c
}
