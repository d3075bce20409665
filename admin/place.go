package admin

import "github.com/ehbaton/baton/internal/place"

// Place names the first event to deliver. Set its Kind, and the field that goes with that:
//
//	Place{Kind: Earliest}
//	Place{Kind: Latest}
//	Place{Kind: AtTime, Time: t}
//	Place{Kind: AtSequence, Sequence: 1200}
//	Place{Kind: Ago, Age: time.Hour} // by the store's clock
type Place = place.Place

// PlaceKind says how a [Place] is given.
type PlaceKind = place.Kind

// The kinds of place.
const (
	Earliest   = place.Earliest
	Latest     = place.Latest
	AtTime     = place.AtTime
	AtSequence = place.AtSequence
	Ago        = place.Ago
)
