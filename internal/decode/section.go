package decode

import (
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

// The descriptors of a message's sections.
const (
	sectionHeader = 0x70 + iota
	sectionDeliveryAnnotations
	sectionAnnotations
	sectionProperties
	sectionApplicationProperties
	sectionData
	sectionSequence
	sectionValue
	sectionFooter
)

// sectionNames may stand for those descriptors, and are in their order.
var sectionNames = []string{
	"amqp:header:list", "amqp:delivery-annotations:map", "amqp:message-annotations:map", "amqp:properties:list",
	"amqp:application-properties:map", "amqp:data:binary", "amqp:amqp-sequence:list", "amqp:amqp-value:*", "amqp:footer:map",
}

const defaultPriority = 4

// beginSection reads a section's descriptor, and returns 0 if it is none.
func (r *reader) beginSection() byte {
	start := r.pos
	if r.sized = start >= r.sizedFrom; r.sized {
		r.skip()
		r.pos, r.end, r.broken = start, r.pos, false
	}
	if r.code() != codeDescribed {
		return 0
	}
	switch code := r.code(); code {
	case codeSmallUlong, codeUlong:
		return byte(unsigned(r.payload(code))) // the SDK too looks only at the lowest byte
	case codeSymbol8, codeSymbol32:
		if i := slices.Index(sectionNames, string(r.payload(code))); i >= 0 {
			return sectionHeader + byte(i)
		}
	}
	return 0
}

// endSection ends the section that began at start, and reports whether all of it was
// read. If going by counts has failed, it leaves the reader broken.
func (r *reader) endSection(start int, fits bool) bool {
	fits = fits && !r.broken
	if r.sized {
		r.pos, r.end, r.broken = r.end, len(r.message), false
	} else if !fits || r.pos < r.end && r.peek() != codeDescribed {
		r.sizedFrom = start
		r.fail()
	}
	return fits
}

// section reads as much of a section as m has a place for, and reports whether that is all.
func (r *reader) section(kind byte, m *azeventhubs.AMQPAnnotatedMessage) bool {
	switch kind {
	case sectionHeader:
		if m.Header == nil {
			m.Header = &azeventhubs.AMQPAnnotatedMessageHeader{}
		}
		return r.header(m.Header)
	case sectionDeliveryAnnotations:
		return r.annotations(&m.DeliveryAnnotations)
	case sectionAnnotations:
		// A second section would give the event another position than its stamp.
		return m.MessageAnnotations == nil && r.annotations(&m.MessageAnnotations)
	case sectionProperties:
		if m.Properties == nil {
			m.Properties = &azeventhubs.AMQPAnnotatedMessageProperties{}
		}
		return r.properties(m.Properties)
	case sectionApplicationProperties:
		return r.applicationProperties(&m.ApplicationProperties)
	case sectionData:
		return r.data(&m.Body)
	case sectionSequence:
		list, fits := []any(nil), r.null()
		if !fits {
			list, fits = r.list(nil)
		}
		if fits {
			m.Body.Sequence = append(m.Body.Sequence, list)
		}
		return fits
	case sectionValue:
		if value := r.value(); value != nil {
			m.Body.Value = value
		}
		return true
	case sectionFooter:
		return r.annotations(&m.Footer)
	}
	return false
}

// null passes the next value if it is null.
func (r *reader) null() bool {
	if r.peek() != codeNull {
		return false
	}
	r.pos++
	return true
}

// list appends a list's elements, up to the first that is broken. Its loop is apart from
// that of [reader.elements], whose recursion would move the caller's room to the heap.
func (r *reader) list(room []any) ([]any, bool) {
	code := r.code()
	if !isList(code) {
		return nil, false
	}
	c := r.open(code)
	for count := c.count; count > 0 && !r.broken; count-- {
		if element := r.value(); !r.broken {
			room = append(room, element)
		}
	}
	return room, r.close(c)
}

func (r *reader) header(h *azeventhubs.AMQPAnnotatedMessageHeader) bool {
	fields, whole := r.list(make([]any, 0, 5))
	h.Priority = defaultPriority
	return assign(fields, &h.Durable, &h.Priority, &h.TTL, &h.FirstAcquirer, &h.DeliveryCount) && whole
}

func (r *reader) properties(p *azeventhubs.AMQPAnnotatedMessageProperties) bool {
	fields, whole := r.list(make([]any, 0, 13))
	return assign(fields, &p.MessageID, &p.UserID, &p.To, &p.Subject, &p.ReplyTo, &p.CorrelationID, &p.ContentType, &p.ContentEncoding,
		&p.AbsoluteExpiryTime, &p.CreationTime, &p.GroupID, &p.GroupSequence, &p.ReplyToGroupID) && whole
}

func (r *reader) annotations(m *map[any]any) bool {
	if !isMap(r.peek()) {
		return r.null()
	}
	c := r.open(r.code())
	*m = r.entries(c.count)
	return r.close(c)
}

func (r *reader) applicationProperties(m *map[string]any) bool {
	if !isMap(r.peek()) {
		return r.null()
	}
	c, fits := r.open(r.code()), true
	*m = make(map[string]any, min(c.count/2, maxReserved))
	for count := c.count; count > 0 && !r.broken; count -= 2 {
		if !isText(r.peek()) {
			r.skip()
			r.skip()
			fits = false
		} else if name, value := r.payload(r.code()), r.value(); !r.broken {
			(*m)[string(name)] = value
		}
	}
	return r.close(c) && fits
}

// data keeps a null section as nil, and an empty one as an empty slice.
func (r *reader) data(body *azeventhubs.AMQPAnnotatedMessageBody) bool {
	code := r.code()
	content := r.payload(code)
	switch {
	case r.broken:
		return false
	case code == codeNull:
		body.Data = append(body.Data, nil)
	case code == codeBinary8 || code == codeBinary32:
		body.Data = append(body.Data, append([]byte{}, content...))
	default:
		return false
	}
	return true
}
