package broker

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/ehbaton/baton/emulator/internal/eventlog"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

// appendOffset appends a position's offset as an AMQP string. That is the byte
// offset, which on a geo-replicated hub follows the segment and the sequence number.
func appendOffset(b []byte, p eventlog.Position, geoReplicated bool) []byte {
	var space [56]byte
	text := space[:0]
	if geoReplicated {
		text = append(strconv.AppendInt(text, int64(p.Segment), 10), ':')
		text = append(strconv.AppendInt(text, p.Sequence, 10), ':')
	}
	return wire.AppendString(b, strconv.AppendInt(text, p.Offset, 10))
}

// offset is a place in a log, as a client names it.
type offset struct {
	opaque  bool
	segment int32 // if opaque
	bytes   int64
}

// parseOffset reads either form.
func parseOffset(text string) (offset, bool) {
	if bytes, err := strconv.ParseInt(text, 10, 64); err == nil {
		return offset{bytes: bytes}, true
	}
	parts := strings.SplitN(text, ":", 3)
	if len(parts) != 3 {
		return offset{}, false
	}
	segment, segmentErr := strconv.ParseInt(parts[0], 10, 32)
	_, sequenceErr := strconv.ParseInt(parts[1], 10, 64)
	bytes, bytesErr := strconv.ParseInt(parts[2], 10, 64)
	return offset{true, int32(segment), bytes}, cmp.Or(segmentErr, sequenceErr, bytesErr) == nil
}

// compare is positive if p lies after o. The segment counts first, so an
// offset that a failover lost lies before every event written since.
func (o offset) compare(p eventlog.Position) int {
	if o.opaque && p.Segment != o.segment {
		return cmp.Compare(p.Segment, o.segment)
	}
	return cmp.Compare(p.Offset, o.bytes)
}

// beyond reports whether o lies after the end of a log. An offset in a closed segment never does.
func (o offset) beyond(bounds eventlog.Bounds) bool {
	return o.compare(bounds.Last) < 0 && (!o.opaque || o.segment >= bounds.Segment)
}
