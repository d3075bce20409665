package eventjson

import (
	"encoding/base64"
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
	case []byte:
		return appendString(out, base64.StdEncoding.EncodeToString(v))
	case time.Time:
		return appendTime(out, v)
	case amqp.UUID:
		return appendString(out, v.String())
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.String:
		return appendString(out, v.String())
	case v.Kind() == reflect.Bool:
		return strconv.AppendBool(out, v.Bool())
	case v.CanInt():
		return strconv.AppendInt(out, v.Int(), 10)
	case v.CanUint():
		return strconv.AppendUint(out, v.Uint(), 10)
	case v.CanFloat():
		return appendFloat(out, v.Float(), v.Type().Bits())
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		out = append(out, '[')
		for i := range v.Len() {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendValue(out, v.Index(i).Interface())
		}
		return append(out, ']')
	case v.Kind() == reflect.Map:
		return appendMap(out, v)
	}
	return appendString(out, fmt.Sprintf("%+v", value))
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

func appendMap(out []byte, m reflect.Value) []byte {
	members := make([]string, 0, m.Len())
	for key, value := range m.Seq2() {
		member := appendValue(nil, key.Interface())
		if member[0] != '"' {
			member = appendString(nil, string(member))
		}
		members = append(members, string(appendValue(append(member, ':'), value.Interface())))
	}
	slices.Sort(members)
	return append(append(append(out, '{'), strings.Join(members, ",")...), '}')
}

func appendTime(out []byte, t time.Time) []byte {
	return append(t.UTC().AppendFormat(append(out, '"'), time.RFC3339Nano), '"')
}

// appendString escapes every control character, those above ASCII too, so a line
// is safe on a terminal. A byte that is not UTF-8 becomes the text \xNN, which
// keeps two such keys apart.
func appendString(out []byte, s string) []byte {
	out = append(out, '"')
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case r == '"', r == '\\':
			out = append(out, '\\', s[i])
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\t':
			out = append(out, `\t`...)
		case r < ' ', r >= 0x7F && r <= 0x9F, r == '\u2028', r == '\u2029':
			out = fmt.Appendf(out, `\u%04x`, r)
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\\x%02x`, s[i])
		default:
			out = append(out, s[i:i+size]...)
		}
		i += size
	}
	return append(out, '"')
}
