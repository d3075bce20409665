package broker

import (
	"strconv"
	"strings"

	"github.com/ehbaton/baton/emulator/internal/eventlog"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

// geoPrefix starts the offsets of a geo-replicated hub, which go on with the
// sequence number, a colon and the byte offset.
const geoPrefix = "2:"

// appendOffset appends a position's offset as an AMQP string.
func appendOffset(b []byte, p eventlog.Position, geoReplicated bool) []byte {
	var space [48]byte
	text := space[:0]
	if geoReplicated {
		text = append(strconv.AppendInt(append(text, geoPrefix...), p.Sequence, 10), ':')
	}
	return wire.AppendString(b, strconv.AppendInt(text, p.Offset, 10))
}

// parseOffset returns the byte offset within an offset of the hub's present form.
func parseOffset(text string, geoReplicated bool) (int64, *wire.Error) {
	offset, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err == nil && (!geoReplicated || offset == -1):
		return offset, nil
	case err == nil:
		return 0, wire.Errorf(wire.InvalidGeoOffset, "The supplied offset '%s' is an integer, which a geo-replicated event hub does not accept.", text)
	}
	if rest, ok := strings.CutPrefix(text, geoPrefix); ok && geoReplicated {
		_, rest, _ = strings.Cut(rest, ":")
		if offset, err = strconv.ParseInt(rest, 10, 64); err == nil {
			return offset, nil
		}
	}
	return 0, wire.Errorf(wire.ArgumentError, "The supplied offset '%s' is invalid.", text)
}
