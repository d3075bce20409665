package decode

import (
	"errors"
	"reflect"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

// The annotations that a hub adds.
const (
	sequenceName = "x-opt-sequence-number"
	offsetName   = "x-opt-offset"
	enqueuedName = "x-opt-enqueued-time"
	segmentName  = "x-opt-sequence-number-epoch"
	keyName      = "x-opt-partition-key"
)

// name returns a key that is text. Those on every event cost no allocation.
func name(text []byte) any {
	switch string(text) {
	case sequenceName:
		return sequenceName
	case offsetName:
		return offsetName
	case enqueuedName:
		return enqueuedName
	case segmentName:
		return segmentName
	case keyName:
		return keyName
	}
	return string(text)
}

// Stamp is what the hub adds to an event.
type Stamp struct {
	SequenceNumber int64
	Offset         string    // as the SDK gives it
	Enqueued       time.Time // zero if missing
}

var errNoSequenceNumber = errors.New("the event has no readable sequence number")

// ReadStamp is cheap: it walks only as far as the message annotations. It fails only if
// the bytes have no readable sequence number, which no hub sends. [Event] gives the same
// position.
func ReadStamp(message []byte) (Stamp, error) {
	encoded, loose := stampOf(message, len(message))
	if loose && misleads(message) {
		encoded, _ = stampOf(message, 0)
	}
	code, content := Split(encoded.sequence)
	if !isSigned(code) {
		return Stamp{}, errNoSequenceNumber
	}
	stamp := Stamp{SequenceNumber: signed(content)}
	if code, content := Split(encoded.offset); isText(code) {
		stamp.Offset = string(content)
	}
	if code, content := Split(encoded.enqueued); code == codeTimestamp {
		stamp.Enqueued = time.UnixMilli(signed(content))
	}
	return stamp, nil
}

func isSigned(code byte) bool {
	switch code {
	case codeLong, codeSmallLong, codeInt, codeSmallInt, codeShort, codeByte:
		return true
	}
	return false
}

// Split returns the code of one encoded value, and the bytes after that and its size.
func Split(value []byte) (code byte, payload []byte) {
	r := reader{message: value, end: len(value)}
	code = r.code()
	return code, r.payload(code)
}

type encodedStamp struct{ sequence, offset, enqueued []byte }

func stampOf(message []byte, sizedFrom int) (s encodedStamp, loose bool) {
	r := newReader(message, sizedFrom)
	s = r.stamp()
	if loose = r.loose; r.broken {
		r = newReader(message, r.sizedFrom)
		s = r.stamp()
	}
	return s, loose
}

// misleads reports whether going by counts misses the hub's stamp. A hub passes a producer's
// values by their sizes, so a wrong count can make bytes within them look like another stamp.
func misleads(message []byte) bool {
	sized, _ := stampOf(message, 0)
	if sized.sequence == nil || sized.offset == nil || sized.enqueued == nil {
		return false
	}
	counted, _ := stampOf(message, len(message))
	return !reflect.DeepEqual(counted, sized)
}

// stamp takes the steps of [reader.event], so that both find the same annotations in a
// malformed message too.
func (r *reader) stamp() (s encodedStamp) {
	for found := false; !found && r.pos < r.end; {
		start, fits := r.pos, false
		switch kind := r.beginSection(); {
		case kind == sectionAnnotations && isMap(r.peek()):
			found, fits = true, r.findStamp(&s)
		case r.sized: // its size leads to the next section
		case kind == sectionHeader:
			fits = r.header(&azeventhubs.AMQPAnnotatedMessageHeader{})
		default:
			fits = r.section(kind, &azeventhubs.AMQPAnnotatedMessage{})
		}
		r.endSection(start, fits)
	}
	return s
}

func (r *reader) findStamp(s *encodedStamp) bool {
	c := r.open(r.code())
	for count := c.count; count > 0; count -= 2 {
		name, _ := r.key().(string)
		start := r.pos
		if code := r.peek(); isSigned(code) || isText(code) || code == codeTimestamp {
			r.payload(r.code())
		} else {
			r.value()
		}
		if r.broken {
			break
		}
		switch value := r.message[start:r.pos]; name {
		case sequenceName:
			s.sequence = value
		case offsetName:
			s.offset = value
		case enqueuedName:
			s.enqueued = value
		}
	}
	return r.close(c)
}
