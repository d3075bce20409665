package settings

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/clean"
)

// ParsePlace reads "earliest", "latest", "sequence:N", an age such as "-1h", or a time.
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
	if age, relative := strings.CutPrefix(strings.Replace(text, "\u2212", "-", 1), "-"); relative {
		d, err := ParseDuration(age)
		if errors.Is(err, errMonths) {
			return admin.Place{}, fmt.Errorf("%.40q is not an age: %w", text, err)
		}
		if err != nil || d <= 0 {
			return admin.Place{}, fmt.Errorf("%.40q is not an age: use one above zero with a unit, such as -90s, -15m, -1h30m or -2d", text)
		}
		return admin.Place{Kind: admin.Ago, Age: d}, nil
	}
	if d, err := ParseDuration(text); err == nil && d > 0 {
		return admin.Place{}, fmt.Errorf("%.40q has no minus sign: for that long ago, write -%.40s", text, strings.TrimPrefix(word, "+"))
	}
	t, err := clean.Time(text)
	if err == nil && t.Unix() <= 0 {
		err = fmt.Errorf("%q is before any event: use earliest", text)
	} else if errors.Is(err, clean.ErrNoTime) {
		err = fmt.Errorf("%w, nor earliest, latest or sequence:N, nor an age such as -1h", err)
	}
	return admin.Place{Kind: admin.AtTime, Time: t.UTC()}, err
}
