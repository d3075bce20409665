package eventjson

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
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
	case map[string]any:
		return appendProperties(out, v)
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

// appendProperties is appendMap for the map that most events have, without
// reflection, and without allocation if it is small.
func appendProperties(out []byte, properties map[string]any) []byte {
	// The members are encoded behind out, and then move to its end in order.
	start := len(out)
	members := make([][]byte, 0, 16)
	for key, value := range properties {
		from := len(out)
		out = appendValue(append(appendString(out, key), ':'), value)
		members = append(members, out[from:])
	}
	slices.SortFunc(members, bytes.Compare)
	sorted := len(out)
	out = append(out, '{')
	for i, member := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, member...)
	}
	return append(append(out[:start], out[sorted:]...), '}')
}

func appendMap(out []byte, m reflect.Value) []byte {
	members := make([]string, 0, m.Len())
	for key, value := range m.Seq2() {
		member := appendValue(nil, key.Interface())
		if member[0] != '"' {
			member = appendString(nil, member)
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
func appendString[Text string | []byte](out []byte, s Text) []byte {
	out = append(out, '"')
	copied := 0 // the bytes of s that are in out
	for i := 0; i < len(s); {
		if plain[s[i]] {
			i++
			continue
		}
		r, size := rune(s[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(string(s[i:min(i+utf8.UTFMax, len(s))]))
			if size > 1 && r > 0x9F && r != '\u2028' && r != '\u2029' {
				i += size
				continue
			}
		}
		out = append(out, s[copied:i]...)
		switch r {
		case '"', '\\':
			out = append(out, '\\', s[i])
		case '\n':
			out = append(out, `\n`...)
		case '\t':
			out = append(out, `\t`...)
		case utf8.RuneError:
			out = hex.AppendEncode(append(out, `\\x`...), []byte{s[i]})
		default:
			out = hex.AppendEncode(append(out, `\u`...), []byte{byte(r >> 8), byte(r)})
		}
		i += size
		copied = i
	}
	return append(append(out, s[copied:]...), '"')
}

// plain holds the ASCII characters that need no escape.
var plain = func() (plain [256]bool) {
	for c := ' '; c <= '~'; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()
