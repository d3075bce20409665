package eventjson

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

// appendValue writes any value that AMQP can carry. Package json would fail on
// NaN, on years past 9999 and on maps with keys of mixed types.
func appendValue(out []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(out, "null"...)
	case string:
		return appendString(out, v)
	case bool:
		return strconv.AppendBool(out, v)
	case int64:
		return strconv.AppendInt(out, v, 10)
	case int32:
		return strconv.AppendInt(out, int64(v), 10)
	case []byte:
		return appendBase64(out, v)
	case time.Time:
		return appendTime(out, v)
	case amqp.UUID:
		return appendString(out, v.String())
	case amqpvalue.Undecoded:
		return appendBase64(out, []byte(v.Encoding))
	}
	switch v := reflect.Indirect(reflect.ValueOf(value)); {
	case !v.IsValid():
		return append(out, "null"...)
	case v.Kind() == reflect.String:
		return appendString(out, v.String())
	case v.CanInt():
		return strconv.AppendInt(out, v.Int(), 10)
	case v.CanUint():
		return strconv.AppendUint(out, v.Uint(), 10)
	case v.CanFloat():
		return appendFloat(out, v.Float(), v.Type().Bits())
	case isCompound(v):
		return append(out, compoundForm(v).text...)
	}
	return appendString(out, fmt.Sprint(value))
}

// enclose puts brackets around the items in out[start:], each of which follows a comma.
func enclose(out []byte, start int, opening, closing byte) []byte {
	if len(out) == start {
		return append(out, opening, closing)
	}
	out[start] = opening
	return append(out, closing)
}

func appendFloat(out []byte, f float64, bits int) []byte {
	switch {
	case math.IsNaN(f):
		return append(out, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(out, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(out, `"-Infinity"`...)
	}
	return strconv.AppendFloat(out, f, 'g', -1, bits)
}

// appendMembers writes the map that most events have in order, without reflection, and
// without allocation if it is small. It leaves out a member for which write writes
// nothing, and reports whether all their types are evident. A map with a key that is
// not UTF-8 is written whole, like any other map.
func appendMembers(out []byte, m map[string]any, write func([]byte, any) []byte) (_ []byte, evident bool) {
	// The members are encoded behind out, and then move to its end in order.
	start := len(out)
	members := make([][]byte, 0, 16)
	evident = true
	for key, value := range m {
		from := len(out)
		named, valid := appendChecked(append(out, ','), key)
		if !valid {
			return write(out[:start], m), false
		}
		evident = evident && isEvident(value)
		if out = write(append(named, ':'), value); len(out) == len(named)+1 {
			out = out[:from]
			continue
		}
		members = append(members, out[from:])
	}
	slices.SortFunc(members, bytes.Compare)
	sorted := len(out)
	for _, member := range members {
		out = append(out, member...)
	}
	return enclose(append(out[:start], out[sorted:]...), start, '{', '}'), evident
}

// appendTime writes RFC 3339 in UTC. Package time takes a third of a short line's time
// over that, so it gets only the times that no hub gives an event.
func appendTime(out []byte, t time.Time) []byte {
	t = t.UTC()
	year, month, day := t.Date()
	milli := t.Nanosecond() / 1e6
	if year < 0 || year > 9999 || milli*1e6 != t.Nanosecond() {
		return append(t.AppendFormat(append(out, '"'), time.RFC3339Nano), '"')
	}
	hour, minute, second := t.Clock()
	digit := func(n, place int) byte { return '0' + byte(uint(n)/uint(place)%10) }
	out = append(out, '"', digit(year, 1000), digit(year, 100), digit(year, 10), digit(year, 1),
		'-', digit(int(month), 10), digit(int(month), 1), '-', digit(day, 10), digit(day, 1),
		'T', digit(hour, 10), digit(hour, 1), ':', digit(minute, 10), digit(minute, 1), ':', digit(second, 10), digit(second, 1))
	if milli > 0 {
		out = append(out, '.', digit(milli, 100), digit(milli, 10), digit(milli, 1))
		for out[len(out)-1] == '0' {
			out = out[:len(out)-1]
		}
	}
	return append(out, 'Z', '"')
}
