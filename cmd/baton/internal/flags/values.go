package flags

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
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

// duration stays zero until set, so the default stays with the code that uses it.
type duration struct {
	value     *time.Duration
	aboveZero bool
}

// AddDuration adds a flag for a duration above zero.
func AddDuration(cmd *cobra.Command, value *time.Duration, flag, usage string) {
	cmd.Flags().Var(duration{value, true}, flag, usage)
	Suggest(cmd, flag)
}

// AddLatency adds a flag for a duration that may be zero.
func AddLatency(cmd *cobra.Command, value *time.Duration, flag, usage string) {
	cmd.Flags().Var(duration{value, false}, flag, usage)
}

func (d duration) Type() string { return "duration" }

func (d duration) String() string {
	if *d.value == 0 {
		return ""
	}
	return d.value.String()
}

func (d duration) Set(text string) (err error) {
	if *d.value, err = parseDuration(text); err == nil && d.aboveZero && *d.value <= 0 {
		return errors.New("use a duration above zero, such as 500ms, 15s or 2m")
	}
	return err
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
	cmd.Flags().Var(place{value}, flag, usage)
	Suggest(cmd, flag, "earliest", "latest")
}

type place struct{ *Place }

func (p place) Type() string { return "place" }

func (p place) String() string {
	if !p.Given {
		return ""
	}
	return p.Place.String()
}

func (p place) Set(text string) (err error) {
	p.Place.Place, err = parsePlace(text)
	p.Given, p.Repeated = true, p.Given
	return err
}

// parsePlace reads "earliest", "latest", "sequence:N", an age such as "-1h", or a time.
func parsePlace(text string) (admin.Place, error) {
	text = withoutSemicolon(text)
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

// byteSize is a number of bytes above zero. It stays zero until set, so the default
// stays with the code that uses it.
type byteSize int64

// AddSize adds a flag for a number of bytes, such as 64MiB.
func AddSize(cmd *cobra.Command, value *int64, flag, usage string) {
	cmd.Flags().Var((*byteSize)(value), flag, usage)
	Suggest(cmd, flag)
}

func (b *byteSize) Type() string { return "size" }

func (b *byteSize) String() string {
	if *b == 0 {
		return ""
	}
	return strconv.FormatInt(int64(*b), 10)
}

func (b *byteSize) Set(text string) error {
	// The library drops commas, so 1,5GB would be ten times what was meant.
	n, err := humanize.ParseBytes(text)
	if err != nil || strings.Contains(text, ",") || n < 1 || n >= 1<<62 {
		return errors.New("use a size above zero, such as 64MiB, 500MB or 1.5GiB")
	}
	*b = byteSize(n)
	return nil
}
