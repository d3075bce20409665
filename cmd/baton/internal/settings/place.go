package settings

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/clean"
)

// ParsePlace reads "earliest", "latest", "sequence:N" or a time.
func ParsePlace(text string) (admin.Place, error) {
	text = clean.Value(strings.TrimRight(clean.Value(text), ";"))
	word := strings.ToLower(text)
	switch word {
	case "earliest":
		return admin.Place{Kind: admin.Earliest}, nil
	case "latest", "@latest":
		return admin.Place{Kind: admin.Latest}, nil
	}
	if kind, number, ok := strings.Cut(word, ":"); ok && strings.TrimSpace(kind) == "sequence" {
		n, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
		if err != nil || n < 0 {
			return admin.Place{}, fmt.Errorf("%.40q is not a sequence number: use a whole number from 0, as in sequence:42", number)
		}
		return admin.Place{Kind: admin.AtSequence, Sequence: n}, nil
	}
	t, err := ParseTime(text)
	if err == nil && t.Unix() <= 0 {
		err = fmt.Errorf("%q is before any event: use earliest", text)
	} else if errors.Is(err, errNoTime) {
		err = fmt.Errorf("%w, nor earliest, latest or sequence:N", err)
	}
	return admin.Place{Kind: admin.AtTime, Time: t.UTC()}, err
}

var errNoTime = errors.New("not a valid time such as 2026-01-31T09:00:00Z")

// ParseTime reads a time in RFC 3339 or close to it, or a date, which means its
// start in UTC. It refuses a time of day without a zone: a wrong guess would skip
// or repeat hours of events.
func ParseTime(text string) (time.Time, error) {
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
	return time.Time{}, fmt.Errorf("%.60q is %w", text, errNoTime)
}
