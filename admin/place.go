package admin

import (
	"strconv"
	"time"
)

// PlaceKind says how a [Place] is given.
type PlaceKind int

// The kinds of place.
const (
	Earliest PlaceKind = iota
	Latest
	AtTime
	AtSequence
)

// Place names the first event to deliver.
type Place struct {
	Kind     PlaceKind
	Time     time.Time // for AtTime
	Sequence int64     // for AtSequence
}

func (p Place) String() string {
	switch p.Kind {
	case Latest:
		return "latest"
	case AtTime:
		return p.Time.Format(time.RFC3339Nano)
	case AtSequence:
		return "sequence:" + strconv.FormatInt(p.Sequence, 10)
	default:
		return "earliest"
	}
}
