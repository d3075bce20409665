package broker

import (
	"cmp"
	"regexp"
	"strconv"

	"github.com/ehbaton/baton/emulator/internal/eventlog"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

const selectorKey = "apache.org:selector-filter:string"

// selector allows for the SDKs' spellings: quotes and spaces are optional.
var selector = regexp.MustCompile(`^\s*amqp\.annotation\.([a-z-]+)\s*(>=?)\s*(?:'([^']*)'|([^'\s]+))\s*$`)

// start is where a consumer begins.
type start struct {
	sequence int64
	// wanted is set for a start time, which events yet to come may still precede.
	wanted func(eventlog.Position) bool
}

// resolveFilter finds where a filter starts in a log. No filter means the oldest event.
func resolveFilter(filter string, log *eventlog.Log, geoReplicated bool) (start, *wire.Error) {
	if filter == "" {
		return start{}, nil
	}
	match := selector.FindStringSubmatch(filter)
	if match == nil {
		return start{}, invalidFilter(filter)
	}
	annotation, inclusive, text := match[1], match[2] == ">=", match[3]+match[4]
	reaches := func(order int) bool { return order > 0 || inclusive && order == 0 }
	bounds := log.Bounds()
	last := bounds.Last

	if annotation == annotationOffset {
		if text == "@latest" {
			return start{sequence: last.Sequence + 1}, nil
		}
		from, ok := parseOffset(text)
		switch {
		case !ok || from.opaque && !geoReplicated:
			return start{}, invalidFilter(filter)
		case geoReplicated && !from.opaque && from.bytes != -1:
			return start{}, wire.Errorf(wire.InvalidGeoOffset, "The supplied offset '%s' is an integer, which a geo-replicated event hub does not accept.", text)
		case from.beyond(bounds):
			return start{}, wire.Errorf(wire.ArgumentError, "The supplied offset '%s' is invalid. The last offset in the system is '%d'.", text, last.Offset)
		}
		return start{sequence: log.Search(func(p eventlog.Position) bool { return reaches(from.compare(p)) })}, nil
	}

	bound, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err == nil && annotation == annotationEnqueued:
		wanted := func(p eventlog.Position) bool { return reaches(cmp.Compare(p.Enqueued, bound)) }
		return start{log.Search(wanted), wanted}, nil
	case err != nil || annotation != annotationSequence:
		return start{}, invalidFilter(filter)
	case bound > last.Sequence:
		return start{}, wire.Errorf(wire.ArgumentError, "The supplied sequence number '%d' is invalid. The last sequence number in the system is '%d'.", bound, last.Sequence)
	case inclusive:
		return start{sequence: bound}, nil
	}
	return start{sequence: bound + 1}, nil
}

// invalidFilter shortens the filter, so that the words that clients look for always fit.
func invalidFilter(filter string) *wire.Error {
	return wire.Errorf(wire.NotAllowed, "The filter '%.64s' is not a valid amqp filter for EventHub entities", filter)
}
