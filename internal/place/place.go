// Package place names the first event to deliver, for a processor's start and for an
// operator's reset or peek alike.
package place

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

// Kind says how a [Place] is given.
type Kind int

// The kinds of place.
const (
	Earliest Kind = iota
	Latest
	AtTime
	AtSequence
	Ago
)

// Place names the first event to deliver.
type Place struct {
	Kind     Kind
	Time     time.Time     // for AtTime
	Sequence int64         // for AtSequence
	Age      time.Duration // for Ago: how long before the call, by the store's clock
}

// String returns the place as the command takes it.
func (p Place) String() string {
	switch p.Kind {
	case Latest:
		return "latest"
	case AtTime:
		return p.Time.Format(time.RFC3339Nano)
	case AtSequence:
		return "sequence:" + strconv.FormatInt(p.Sequence, 10)
	case Ago:
		return (-p.Age).String()
	default:
		return "earliest"
	}
}

// Check refuses a place that no hub can have.
func Check(p Place) error {
	switch {
	case p.Kind < Earliest || p.Kind > Ago:
		return fmt.Errorf("%d is no kind of place", p.Kind)
	case p.Kind != AtTime && !p.Time.IsZero(), p.Kind != AtSequence && p.Sequence != 0, p.Kind != Ago && p.Age != 0:
		return errors.New("the place has a field that its Kind does not use: set Kind to AtTime, AtSequence or Ago")
	case p.Kind == AtTime && (p.Time.Unix() <= 0 || p.Time.Year() > 9999):
		return fmt.Errorf("the time %s is out of range: for the oldest event, use the earliest", p)
	case p.Sequence < 0:
		return fmt.Errorf("the sequence number must not be negative, but is %d", p.Sequence)
	case p.Kind == Ago && p.Age <= 0:
		return fmt.Errorf("the age must be above zero, but is %s", p.Age)
	}
	return nil
}

// Fix turns an age into a time, and leaves any other place as it is.
func Fix(p Place, now time.Time) Place {
	if p.Kind != Ago {
		return p
	}
	if t := now.Add(-p.Age).UTC(); t.Unix() > 0 {
		return Place{Kind: AtTime, Time: t}
	}
	return Place{Kind: Earliest}
}
