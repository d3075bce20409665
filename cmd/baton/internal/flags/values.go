package flags

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/clean"
	"github.com/ehbaton/baton/internal/settings"
)

var (
	errNoDuration = errors.New("use a duration with a unit, such as 500ms, 15s or 2m")
	errMonths     = errors.New("a capital M could mean months or minutes: write m for minutes, or days as in 30d")

	// After hours, or before an s, an M can only be minutes or milliseconds.
	months = regexp.MustCompile(`^[^hH]*M($|[^sS])`)
	// Without its space, "1 2h" would be twelve hours.
	splitNumber = regexp.MustCompile(`[\d.] +[\d.]`)
)

// parsed is a flag's value. It stays zero until set, so the default stays with the code that uses it.
type parsed[T comparable] struct {
	value *T
	kind  string
	parse func(string) (T, error)
}

func (p parsed[T]) Type() string { return p.kind }

func (p parsed[T]) String() string {
	var zero T
	if *p.value == zero {
		return ""
	}
	return fmt.Sprint(*p.value)
}

func (p parsed[T]) Set(text string) (err error) {
	*p.value, err = p.parse(text)
	return err
}

// AddDuration adds a flag for a duration above zero.
func AddDuration(cmd *cobra.Command, value *time.Duration, flag, usage string) {
	cmd.Flags().Var(parsed[time.Duration]{value, "duration", func(text string) (time.Duration, error) {
		d, err := parseDuration(text)
		if err == nil && d <= 0 {
			err = errors.New("use a duration above zero, such as 500ms, 15s or 2m")
		}
		return d, err
	}}, flag, usage)
	Suggest(cmd, flag)
}

// AddLatency adds a flag for a duration that may be zero.
func AddLatency(cmd *cobra.Command, value *time.Duration, flag, usage string) {
	cmd.Flags().Var(parsed[time.Duration]{value, "duration", parseDuration}, flag, usage)
}

// parseDuration reads a Go duration, which may start with whole days of 24 hours.
// Letter case and spaces do not matter, unless they leave its meaning in doubt.
func parseDuration(text string) (time.Duration, error) {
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

// Place is the value of a flag that says where in a partition to start.
type Place struct {
	admin.Place
	Given, Repeated bool
}

// AddPlace adds a flag for earliest, latest, a time, an age such as -1h, or sequence:N.
func AddPlace(cmd *cobra.Command, value *Place, flag, usage string) {
	cmd.Flags().Var(parsed[Place]{value, "place", func(text string) (Place, error) {
		place, err := parsePlace(text)
		return Place{Place: place, Given: true, Repeated: value.Given}, err
	}}, flag, usage)
	Suggest(cmd, flag, "earliest", "latest")
}

// parsePlace reads "earliest", "latest", "sequence:N", an age such as "-1h", or a time.
func parsePlace(text string) (admin.Place, error) {
	text = settings.WithoutSemicolon(text)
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
		d, err := parseDuration(age)
		if errors.Is(err, errMonths) {
			return admin.Place{}, fmt.Errorf("%.40q is not an age: %w", text, err)
		}
		if err != nil || d <= 0 {
			return admin.Place{}, fmt.Errorf("%.40q is not an age: use one above zero with a unit, such as -90s, -15m, -1h30m or -2d", text)
		}
		return admin.Place{Kind: admin.Ago, Age: d}, nil
	}
	if d, err := parseDuration(text); err == nil && d > 0 {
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

// AddSize adds a flag for a number of bytes above zero, such as 64MiB.
func AddSize(cmd *cobra.Command, value *int64, flag, usage string) {
	cmd.Flags().Var(parsed[int64]{value, "size", parseSize}, flag, usage)
	Suggest(cmd, flag)
}

func parseSize(text string) (int64, error) {
	// The library drops commas, so 1,5GB would be ten times what was meant.
	n, err := humanize.ParseBytes(text)
	if err != nil || strings.Contains(text, ",") || n < 1 || n >= 1<<62 {
		return 0, errors.New("use a size above zero, such as 64MiB, 500MB or 1.5GiB")
	}
	return int64(n), nil
}
