package broker

import (
	"math/bits"
	"sync"
)

// smallestReused is the size from which an event's bytes are worth keeping for another.
// Each event is in memory twice, as it arrived and decoded, and with large ones the
// garbage collector would otherwise take over a third of the time.
const smallestReused = 2 << 10

// spares has unused buffers, in eight sizes for each power of two.
var spares [8 * bits.UintSize]sync.Pool

// sparesFor returns the pool of the smallest buffers that hold so many bytes, and their size.
func sparesFor(size int) (*sync.Pool, int) {
	shift := bits.Len(uint(size-1)) - 4
	eighths := (size-1)>>shift + 1 // 9 to 16
	return &spares[8*shift+eighths-9], eighths << shift
}

// newMessage returns one with a copy of the tag, and of the parts as its bytes.
func newMessage(tag []byte, parts ...[]byte) (m Message) {
	size := len(tag)
	for _, part := range parts {
		size += len(part)
	}
	if size < smallestReused {
		m.Bytes = make([]byte, 0, size)
	} else {
		pool, room := sparesFor(size)
		if m.buffer, _ = pool.Get().(*[]byte); m.buffer == nil {
			m.buffer = new(make([]byte, 0, room))
		}
		m.Bytes = *m.buffer
	}
	for _, part := range parts {
		m.Bytes = append(m.Bytes, part...)
	}
	m.tag = append(m.Bytes, tag...)[len(m.Bytes):]
	return m
}

// Release lets another event use the message's bytes. No copy of the message may be read or
// released afterwards. Events that were decoded from it stay whole. Calling it is optional.
func (m *Message) Release() {
	if m.buffer != nil {
		pool, _ := sparesFor(cap(*m.buffer))
		pool.Put(m.buffer)
	}
	m.Bytes, m.tag, m.buffer = nil, nil, nil
}
