package eventjson

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/go-amqp"
)

// parseScalar gives a JSON scalar the named type, or its evident one for "".
func parseScalar(value any, name string) (any, error) {
	if name == "" {
		name = evidentType(value)
		if number, ok := value.(json.Number); ok && name == "double" && losesDigits(string(number)) {
			return nil, errors.New(`it has more digits than a double can hold: write it as a whole number or a string, or give it the type "double" to round it`)
		}
	}
	text, isText := value.(string)
	dotNet := name == dotNetURI || name == dotNetTime || name == dotNetSpan
	t := scalars[name]
	switch {
	case t == nil && !dotNet, name == undecodedType:
		return nil, fmt.Errorf("it cannot be sent as the type %.40q", name)
	case name == "boolean":
		if _, ok := value.(bool); !ok {
			return nil, errors.New("must be true or false")
		}
		return value, nil
	case t != nil && t.ConvertibleTo(scalars["double"]):
		return parseNumber(value, name)
	case !isText:
		return nil, errors.New("must be a string")
	case dotNet:
		return parseDotNet(name, text)
	case name == "binary":
		return parseBase64(text)
	case name == "timestamp":
		return parseTime(text, time.Millisecond)
	case name == "uuid":
		return parseUUID(text)
	case name == "symbol":
		return amqp.Symbol(text), nil
	}
	return text, nil
}

// losesDigits reports whether the nearest double reads differently, both at its shortest
// and at the number's own precision.
func losesDigits(number string) bool {
	f, err := strconv.ParseFloat(number, 64)
	digits := significant(number)
	return err == nil && digits != significant(strconv.FormatFloat(f, 'e', -1, 64)) && digits != significant(strconv.FormatFloat(f, 'e', len(digits)-1, 64))
}

func significant(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

var notFinite = map[any]float64{"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}

func parseNumber(value any, name string) (any, error) {
	number, _ := value.(json.Number)
	if text, ok := value.(string); ok {
		number = json.Number(text) // which carries a large integer through tools that would round it
	}
	// Some tools write 1 as 1.0. One that does so has rounded anything above 15 digits.
	if whole, ok := strings.CutSuffix(string(number), ".0"); ok && len(whole) <= 15 {
		number = json.Number(whole)
	}
	v := reflect.New(scalars[name]).Elem()
	bits := v.Type().Bits()
	switch {
	case v.CanInt():
		n, err := strconv.ParseInt(string(number), 10, bits)
		if err != nil {
			return nil, fmt.Errorf("must be a whole number from %d to %d", int64(math.MinInt64)>>(64-bits), int64(math.MaxInt64)>>(64-bits))
		}
		v.SetInt(n)
	case v.CanUint():
		n, err := strconv.ParseUint(string(number), 10, bits)
		if err != nil {
			return nil, fmt.Errorf("must be a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-bits))
		}
		v.SetUint(n)
	default:
		f, named := notFinite[value]
		if !named {
			var err error
			if f, err = strconv.ParseFloat(string(number), bits); err != nil {
				return nil, fmt.Errorf("must be a number that a %s can hold", name)
			}
		}
		v.SetFloat(f)
	}
	return v.Interface(), nil
}

func parseBase64(text string) ([]byte, error) {
	content, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		return nil, errors.New("must be base64")
	}
	return content, nil
}

func parseUUID(text string) (id amqp.UUID, err error) {
	digits, _ := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if copy(id[:], digits); !strings.EqualFold(id.String(), text) {
		return id, errors.New("must be a UUID such as 0f8fad5b-d9cb-469f-a165-70867728950e")
	}
	return id, nil
}

var timeForm = regexp.MustCompile(`^(-?\d{4,9})(-.*)$`)

// parseTime reads RFC 3339 with any year that AMQP can carry, and no finer than step.
func parseTime(text string, step time.Duration) (time.Time, error) {
	if parts := timeForm.FindStringSubmatch(text); parts != nil {
		// The calendar repeats after 400 years, and package time reads only four digits.
		year, _ := strconv.Atoi(parts[1])
		standIn := 2000 + year%400
		t, err := time.Parse(time.RFC3339Nano, strconv.Itoa(standIn)+parts[2])
		t = t.UTC().AddDate(year-standIn, 0, 0)
		if rest := time.Duration(t.Nanosecond()) % time.Millisecond; err == nil && rest%step == 0 && time.UnixMilli(t.UnixMilli()).Add(rest).Equal(t) {
			return t, nil
		}
	}
	return time.Time{}, errors.New("must be a time such as 2026-01-31T09:00:00.123Z, with a zone and no finer than that")
}
