package broker

import (
	"bytes"
	"encoding/binary"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/retry"
)

// inbox has one link's events, from the tap's reading them until the link takes them.
type inbox struct {
	// These belong to the tap.
	parts  []Message // of an event that takes several frames
	begun  time.Time // when the first of them came
	held   []byte    // emptied frames that go-amqp is yet to get
	frames int

	filled retry.Signal
	mu     sync.Mutex
	events []Message
}

func (in *inbox) add(transfer performative) {
	event := newMessage(content(transfer.fields[transferTag]), transfer.payload)
	switch {
	case isTrue(transfer.fields[transferAborted]):
		in.parts = nil
		return
	case isTrue(transfer.fields[transferMore]):
		if in.parts = append(in.parts, event); len(in.parts) == 1 {
			in.begun = time.Now()
		}
		return
	case in.parts != nil:
		event, in.parts = assemble(append(in.parts, event)), nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.events = append(in.events, event); len(in.events) == 1 {
		in.filled.Raise()
	}
}

func assemble(parts []Message) Message {
	all := make([][]byte, len(parts))
	for i := range parts {
		all[i] = parts[i].Bytes
	}
	whole := newMessage(parts[0].tag, all...)
	for i := range parts {
		parts[i].Release()
	}
	return whole
}

// hold takes a frame without its payload, and returns how many it has.
func (in *inbox) hold(frame []byte) int {
	in.held = append(binary.BigEndian.AppendUint32(in.held, uint32(len(frame))), frame[4:]...)
	in.frames++
	return in.frames
}

func (in *inbox) pass(to *bytes.Buffer) {
	to.Write(in.held)
	in.held, in.frames = in.held[:0], 0
}

// take returns the events that have come. It keeps spare, which is empty, for the next.
func (in *inbox) take(spare []Message) (events []Message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	events, in.events = in.events, spare
	return events
}
