package clean

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// ErrNoTime is text that does not look like a time at all.
var ErrNoTime = errors.New("not a valid time such as 2026-01-31T09:00:00Z")

// Time reads a time in RFC 3339 or close to it, or a date, which means its
// start in UTC. It refuses a time of day without a zone: a wrong guess would skip
// or repeat hours of events.
func Time(text string) (time.Time, error) {
	compact := strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if len(compact) > len(time.DateOnly) && compact[len(time.DateOnly)] == ' ' {
		compact = strings.Replace(compact, " ", "T", 1)
	}
	compact = strings.NewReplacer(" ", "", "UTC", "Z", "GMT", "Z").Replace(strings.Replace(compact, "+0000 UTC", "Z", 1))
	if t, err := time.Parse(time.DateOnly, compact); err == nil {
		return t, nil
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(layout+zone, compact); err == nil {
				return t, nil
			}
		}
		if _, err := time.Parse(layout, compact); err == nil {
			return time.Time{}, fmt.Errorf("%q has no time zone: write %sZ for UTC, or add an offset such as +02:00", text, compact)
		}
	}
	return time.Time{}, fmt.Errorf("%.60q is %w", text, ErrNoTime)
}
