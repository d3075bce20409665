package admin

import "github.com/ehbaton/baton/internal/place"

// Place names the first event to deliver. It is a struct with these fields:
//
//	Kind     PlaceKind
//	Time     time.Time     // for AtTime
//	Sequence int64         // for AtSequence; not negative
//	Age      time.Duration // for Ago; above zero
//
// Set Kind and only the field that goes with it, as in Place{Kind: Ago, Age: time.Hour}.
// Any other field is an error. The zero value is the earliest event. Its String method
// returns the place as the baton command takes it.
type Place = place.Place

// PlaceKind says how a [Place] is given: [Earliest], [Latest], [AtTime], [AtSequence] or [Ago].
type PlaceKind = place.Kind

// The kinds of place.
const (
	Earliest   = place.Earliest   // the oldest event that the hub retains
	Latest     = place.Latest     // the next event to be sent
	AtTime     = place.AtTime     // the first event enqueued at or after Time
	AtSequence = place.AtSequence // the event whose sequence number is Sequence
	Ago        = place.Ago        // as AtTime, for Age before the call by the store's clock
)
