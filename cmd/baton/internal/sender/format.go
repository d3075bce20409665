package sender

import (
	"bytes"
	"fmt"
	"io"
	"iter"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/cmd/baton/internal/eventjson"
	"github.com/ehbaton/baton/internal/textfile"
)

// maxKey is 128 characters of the longest kind. A hub refuses a longer key only once
// its batch arrives.
const maxKey = 512

// Format says what a line is.
type Format int

const (
	// Text lines are each the body of an event.
	Text Format = iota
	// JSON lines are each a whole event, as package eventjson reads it.
	JSON
)

// event is what a line says. Its message is nil if the line is empty.
type event struct {
	eventjson.Event
	number, size int  // of its line
	wrapped      bool // it is text that looks like a line of consume
}

// events yields the event of each line, and stops after an error.
func (f Format) events(r io.Reader) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		for l, err := range lines(f.decode(r)) {
			var e event
			if err == nil {
				e, err = f.read(l)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

func (f Format) decode(r io.Reader) io.Reader {
	if f == JSON {
		return textfile.DecodeExactly(r)
	}
	return textfile.Decode(r)
}

func (f Format) read(l line) (e event, err error) {
	e.number, e.size = l.number, len(l.body)
	switch {
	case f == Text && len(l.body) > 0:
		e.wrapped = bytes.HasPrefix(l.body, []byte(`{"partition":"`)) && bytes.Contains(l.body, []byte(`,"sequence":`))
		e.Message = &azeventhubs.AMQPAnnotatedMessage{Body: azeventhubs.AMQPAnnotatedMessageBody{Data: [][]byte{l.body}}}
	case f == JSON && len(bytes.TrimSpace(l.body)) > 0:
		if e.Event, err = eventjson.Parse(l.body); err != nil {
			return e, fmt.Errorf("line %d: %w", l.number, err)
		}
		if e.Key != nil && len(*e.Key) > maxKey {
			return e, fmt.Errorf("line %d: its key of %d bytes is too long for a partition key", l.number, len(*e.Key))
		}
	}
	return e, nil
}
