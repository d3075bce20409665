package settings

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/internal/clean"
)

var (
	errNoDuration = errors.New("use a duration with a unit, such as 500ms, 15s or 2m")
	errMonths     = errors.New("a capital M could mean months or minutes: write m for minutes, or days as in 30d")

	// After hours, or before an s, an M can only be minutes or milliseconds.
	months = regexp.MustCompile(`^[^hH]*M($|[^sS])`)
	// Without its space, "1 2h" would be twelve hours.
	splitNumber = regexp.MustCompile(`[\d.] +[\d.]`)
)

// ParseDuration reads a Go duration, which may start with whole days of 24 hours.
// Letter case and spaces do not matter, unless they leave its meaning in doubt.
func ParseDuration(text string) (time.Duration, error) {
	text = clean.Value(text)
	compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if count, rest, ok := strings.Cut(compact, "d"); ok {
		days, err := strconv.ParseUint(count, 10, 16)
		if err != nil || strings.HasPrefix(rest, ".") {
			return 0, errNoDuration
		}
		compact = strconv.FormatUint(24*days, 10) + "h" + rest
	}
	d, err := time.ParseDuration(compact)
	switch {
	case err != nil || splitNumber.MatchString(text):
		return 0, errNoDuration
	case months.MatchString(text):
		return 0, errMonths
	}
	return d, nil
}
