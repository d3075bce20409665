package eventjson

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"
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
	case map[string]any:
		out, _ = appendProperties(out, v)
		return out
	case []byte:
		return appendBase64(out, v)
	case time.Time:
		return appendTime(out, v)
	case amqp.UUID:
		return appendString(out, v.String())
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
	case v.Kind() == reflect.Slice:
		start := len(out)
		for i := range v.Len() {
			out = appendValue(append(out, ','), v.Index(i).Interface())
		}
		return enclose(out, start, '[', ']')
	case v.Kind() == reflect.Map:
		return appendMap(out, entriesOf(v))
	case v.Kind() == reflect.Struct:
		if _, text, ok := dotNetForm(value); ok {
			return appendString(out, text)
		}
		return appendValue(out, fieldsOf(v))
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
// not UTF-8 is left to writeAll.
func appendMembers(out []byte, m map[string]any, write func([]byte, any) []byte, writeAll func([]byte, []entry) []byte) (_ []byte, evident bool) {
	// The members are encoded behind out, and then move to its end in order.
	start := len(out)
	members := make([][]byte, 0, 16)
	evident = true
	for key, value := range m {
		from := len(out)
		named, valid := appendChecked(append(out, ','), key)
		if !valid {
			return writeAll(out[:start], entriesOf(reflect.ValueOf(m))), false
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

func appendProperties(out []byte, m map[string]any) (_ []byte, evident bool) {
	return appendMembers(out, m, appendValue, appendMap)
}

func appendMap(out []byte, entries []entry) []byte {
	start := len(out)
	for _, e := range entries {
		out = appendValue(append(appendString(append(out, ','), e.name), ':'), e.value)
	}
	return enclose(out, start, '{', '}')
}

// entry is a map's key and value, and the name that stands for the key in JSON.
type entry struct {
	name       string
	key, value any
}

// entriesOf sorts a map. Keys such as 1 and "1" read alike, so all but the first get
// a suffix.
func entriesOf(m reflect.Value) []entry {
	entries := make([]entry, 0, m.Len())
	for key, value := range m.Seq2() {
		e := entry{key: key.Interface(), value: value.Interface()}
		e.name = nameOf(e.key)
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.name != b.name {
			// This is the order of appendMembers.
			var x, y [64]byte
			return bytes.Compare(appendString(x[:0], a.name), appendString(y[:0], b.name))
		}
		// Only keys that are NaN leave it to the values.
		return cmp.Or(bytes.Compare(appendType(nil, a.key), appendType(nil, b.key)),
			bytes.Compare(appendTyped(nil, a.value), appendTyped(nil, b.value)))
	})
	taken := make(map[string]bool, len(entries))
	for i := range entries {
		for taken[entries[i].name] {
			entries[i].name += "#" + strconv.Itoa(i)
		}
		taken[entries[i].name] = true
	}
	return entries
}

func nameOf(key any) string {
	if name, ok := key.(string); ok && utf8.ValidString(name) {
		return name
	}
	text := string(appendValue(nil, key))
	if unquoted, err := strconv.Unquote(text); err == nil {
		return unquoted
	}
	return text
}

// fieldsOf opens a described value, or one of AMQP's own composites.
func fieldsOf(v reflect.Value) map[string]any {
	fields := map[string]any{}
	for field, value := range v.Fields() {
		if field.IsExported() {
			fields[strings.ToLower(field.Name)] = value.Interface()
		}
	}
	return fields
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
