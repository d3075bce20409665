package sender

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/cmd/baton/internal/eventjson"
)

// maxKey is 128 characters of the longest kind. A hub refuses a longer key only once
// its batch arrives.
const maxKey = 512

// deadLetterPrefix starts the names of the properties that processor.DeadLetterTo adds.
const deadLetterPrefix = "baton-dead-letter-"

// These refuse a line that could be sent, but is probably there by mistake.
var (
	ErrWholeEvent = errors.New("is a whole event as consume and peek write it, and would arrive wrapped in another")
	ErrDeadLetter = errors.New("is a dead letter: every consumer group of the hub would get its event, with the text of the handler's error")
	ErrZeroByte   = errors.New("has a zero byte, as UTF-32 and UTF-16 without a byte order mark do")
)

// Format says what a line is.
type Format int

const (
	// Unstated is Text that nobody asked for, so a line of consume is refused.
	Unstated Format = iota
	// Text lines are each the body of an event.
	Text
	// JSON lines are each a whole event, as package eventjson reads it.
	JSON
)

// event is what a line says. Its message is nil if the line is empty.
type event struct {
	eventjson.Event
	number, size int // of its line
}

// events yields the event of each line, and stops after an error.
func (o Options) events(r io.Reader, limit int) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		for l, err := range lines(r, limit) {
			var e event
			if err == nil {
				e, err = o.Format.read(l)
			}
			if err == nil && !o.Force {
				err = o.Format.suspect(l, e)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

func (f Format) read(l line) (e event, err error) {
	e.number, e.size = l.number, len(l.body)
	switch {
	case f != JSON && len(l.body) > 0:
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

func (f Format) suspect(l line, e event) error {
	if e.Message == nil {
		return nil
	}
	if bytes.Contains(l.body, []byte{0}) {
		return fmt.Errorf("line %d %w", l.number, ErrZeroByte)
	}
	if f == Unstated && eventjson.IsReceived(l.body) {
		return fmt.Errorf("line %d %w", l.number, ErrWholeEvent)
	}
	for name := range e.Message.ApplicationProperties {
		if strings.HasPrefix(name, deadLetterPrefix) {
			return fmt.Errorf("line %d %w", l.number, ErrDeadLetter)
		}
	}
	return nil
}
