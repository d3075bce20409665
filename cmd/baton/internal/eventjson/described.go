package eventjson

import (
	"errors"
	"math/big"
	"reflect"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

// .NET sends a Uri, a DateTimeOffset and a TimeSpan as described values. The last two
// count ticks, a time's from the year 1.
const (
	dotNetPrefix   = "com.microsoft:"
	dotNetURI      = "uri"
	dotNetTime     = "datetime-offset"
	dotNetSpan     = "timespan"
	tick           = 100 * time.Nanosecond
	ticksPerSecond = int64(time.Second / tick)
	lastTick       = 3155378975999999999 // of the year 9999
)

var yearOne = time.Time{}.Unix()

// dotNetForm returns the type and the text of one of .NET's values.
func dotNetForm(value any) (name, text string, ok bool) {
	v := reflect.ValueOf(value)
	if v.Type() != amqpvalue.DescribedType {
		return "", "", false
	}
	descriptor := v.FieldByName("Descriptor").Elem()
	if descriptor.Kind() != reflect.String {
		return "", "", false
	}
	if name, ok = strings.CutPrefix(descriptor.String(), dotNetPrefix); !ok {
		return "", "", false
	}
	switch inner := v.FieldByName("Value").Interface().(type) {
	case string:
		return name, inner, name == dotNetURI && utf8.ValidString(inner)
	case int64:
		if name == dotNetSpan {
			seconds := new(big.Rat).Abs(big.NewRat(inner, ticksPerSecond)).FloatString(7)
			if text = "PT" + strings.TrimSuffix(strings.TrimRight(seconds, "0"), ".") + "S"; inner < 0 {
				text = "-" + text
			}
			return name, text, true
		}
		t := time.Unix(yearOne+inner/ticksPerSecond, inner%ticksPerSecond*int64(tick))
		return name, t.UTC().Format(time.RFC3339Nano), name == dotNetTime && inner >= 0 && inner <= lastTick
	}
	return "", "", false
}

var spanForm = regexp.MustCompile(`^(-?)PT(\d{1,12}(?:\.\d{1,7})?)S$`)

// parseDotNet is the reverse of dotNetForm.
func parseDotNet(name, text string) (any, error) {
	switch name {
	case dotNetTime:
		t, err := parseTime(text, tick)
		if year := t.UTC().Year(); err != nil || year < 1 || year > 9999 {
			return nil, errors.New("must be a time such as 2026-01-31T09:00:00.1234567Z")
		}
		return amqpvalue.Describe(dotNetPrefix+name, (t.Unix()-yearOne)*ticksPerSecond+int64(t.Nanosecond())/int64(tick)), nil
	case dotNetSpan:
		if parts := spanForm.FindStringSubmatch(text); parts != nil {
			seconds, _ := new(big.Rat).SetString(parts[1] + parts[2])
			if ticks := seconds.Mul(seconds, big.NewRat(ticksPerSecond, 1)).Num(); ticks.IsInt64() {
				return amqpvalue.Describe(dotNetPrefix+name, ticks.Int64()), nil
			}
		}
		return nil, errors.New("must be a duration in seconds such as PT90.5S")
	}
	return amqpvalue.Describe(dotNetPrefix+name, text), nil
}
