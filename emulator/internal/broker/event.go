package broker

import (
	"slices"
	"time"

	"github.com/ehbaton/baton/emulator/internal/eventlog"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

const (
	annotationSequence = "x-opt-sequence-number"
	annotationSegment  = "x-opt-sequence-number-epoch"
	annotationOffset   = "x-opt-offset"
	annotationEnqueued = "x-opt-enqueued-time"
	annotationKey      = "x-opt-partition-key"

	// maxKeySize bounds what a batch's key can add to each of its events.
	maxKeySize = 512
)

// brokerAnnotations are those that the broker writes, whatever a sender put under their names.
var brokerAnnotations = []string{annotationKey, annotationSegment, annotationSequence, annotationOffset, annotationEnqueued}

// contentOf copies what is kept of a message: all but its delivery annotations
// and any position that it claims. The key, if any, replaces the message's own.
func contentOf(m wire.Message, key wire.Value) (eventlog.Content, error) {
	if key.IsNull() {
		key = m.Annotations.Lookup(annotationKey)
	}
	var space [128]byte
	annotations, count := space[:0], int32(0)
	if !key.IsNull() {
		if text, ok := key.Text(); len(text) > maxKeySize || !ok && len(key.Raw) > maxKeySize {
			return eventlog.Content{}, wire.Errorf(wire.ArgumentError, "A partition key may have at most %d bytes.", maxKeySize)
		}
		annotations = append(wire.AppendSymbol(annotations, annotationKey), key.Raw...)
		count++
	}
	for name, value := range m.Annotations.Entries() {
		if !slices.ContainsFunc(brokerAnnotations, name.Is) {
			annotations = append(append(annotations, name.Raw...), value.Raw...)
			count++
		}
	}
	annotationsEnd := len(m.Header) + len(annotations)
	data := make([]byte, 0, annotationsEnd+len(m.Bare))
	return eventlog.Content{
		Data:           append(append(append(data, m.Header...), annotations...), m.Bare...),
		HeaderEnd:      int32(len(m.Header)),
		AnnotationsEnd: int32(annotationsEnd),
		Annotations:    count,
	}, nil
}

// appendAnnotations appends an event's message annotations: its position, and
// then the sender's own. The position is not stored encoded, because the form
// of offsets can change.
func appendAnnotations(b []byte, e eventlog.Event, geoReplicated bool) []byte {
	segment := int32(noSegment)
	if geoReplicated {
		segment = e.Segment
	}
	b, start := wire.BeginMapSection(b, wire.TypeMessageAnnotations)
	b = wire.AppendInt(wire.AppendSymbol(b, annotationSegment), segment)
	b = wire.AppendLong(wire.AppendSymbol(b, annotationSequence), e.Sequence)
	b = appendOffset(wire.AppendSymbol(b, annotationOffset), e.Position, geoReplicated)
	b = wire.AppendTimestamp(wire.AppendSymbol(b, annotationEnqueued), e.Enqueued)
	b = append(b, e.Data[e.HeaderEnd:e.AnnotationsEnd]...)
	return wire.EndCompound(b, start, 2*(4+int(e.Annotations)))
}

// appendRuntimeMetric appends delivery annotations that tell where the partition ends.
func appendRuntimeMetric(b []byte, last eventlog.Position, geoReplicated bool) []byte {
	b, start := wire.BeginMapSection(b, wire.TypeDeliveryAnnotations)
	b = wire.AppendLong(wire.AppendSymbol(b, "last_enqueued_sequence_number"), last.Sequence)
	b = appendOffset(wire.AppendSymbol(b, "last_enqueued_offset"), last, geoReplicated)
	b = wire.AppendTimestamp(wire.AppendSymbol(b, "last_enqueued_time_utc"), last.Enqueued)
	b = wire.AppendTimestamp(wire.AppendSymbol(b, "runtime_info_retrieval_time_utc"), time.Now().UnixMilli())
	return wire.EndCompound(b, start, 2*4)
}
