package eventjson

import (
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

// scalars has the Go type of each AMQP type that is not made of others, by its name.
var scalars = map[string]reflect.Type{
	"boolean": reflect.TypeFor[bool](), "string": reflect.TypeFor[string](), "symbol": reflect.TypeFor[amqp.Symbol](),
	"byte": reflect.TypeFor[int8](), "short": reflect.TypeFor[int16](), "int": reflect.TypeFor[int32](), "long": reflect.TypeFor[int64](),
	"ubyte": reflect.TypeFor[uint8](), "ushort": reflect.TypeFor[uint16](), "uint": reflect.TypeFor[uint32](), "ulong": reflect.TypeFor[uint64](),
	"float": reflect.TypeFor[float32](), "double": reflect.TypeFor[float64](),
	"binary": reflect.TypeFor[[]byte](), "timestamp": reflect.TypeFor[time.Time](), "uuid": reflect.TypeFor[amqp.UUID](),
}

var typeNames = func() map[reflect.Type]string {
	names := map[reflect.Type]string{reflect.TypeFor[map[any]any](): "map", amqpvalue.DescribedType: "described"}
	for name, t := range scalars {
		names[t] = name
	}
	return names
}()

func typeName(t reflect.Type) string {
	if name, ok := typeNames[t]; ok {
		return name
	}
	if t.Kind() == reflect.Slice {
		return typeName(t.Elem()) + "[]"
	}
	return strings.ToLower(t.Name())
}

// isEvident reports whether a value is a scalar whose JSON form tells its type.
func isEvident(value any) bool {
	switch v := value.(type) {
	case nil, bool, int64, int:
		return true
	case string:
		return utf8.ValidString(v)
	case float64:
		// A tool on the way may respell a whole number, so its exponent is no sign.
		return v != math.Trunc(v) && !math.IsNaN(v)
	}
	return false
}

// appendType writes what a value's JSON form leaves open, which may be nothing. That is
// a type's name; or an object with the types of members, by name or index; or a list of
// a name and its details.
func appendType(out []byte, value any) []byte {
	if isEvident(value) {
		return out
	}
	switch v := value.(type) {
	// Kafka's headers and .NET's numbers are too common for a look-up.
	case []byte:
		return append(out, `"binary"`...)
	case int32:
		return append(out, `"int"`...)
	case string:
		return append(appendBase64(append(out, `["not_utf8",`...), []byte(v)), ']')
	case amqp.Symbol:
		if !utf8.ValidString(string(v)) {
			return appendType(out, string(v))
		}
	case map[string]any:
		start := len(out)
		out, _ = appendMembers(out, v, appendType, appendMapType)
		return dropEmpty(out, start)
	case []any:
		start := len(out)
		for i, element := range v {
			out = appendMemberType(out, strconv.Itoa(i), element)
		}
		return dropEmpty(enclose(out, start, '{', '}'), start)
	}
	v := reflect.Indirect(reflect.ValueOf(value))
	if !v.IsValid() {
		return out
	}
	name := typeName(v.Type())
	switch {
	case scalars[name] != nil:
	case v.Kind() == reflect.Map:
		return appendMapType(out, entriesOf(v))
	case v.Kind() == reflect.Slice:
		return appendDetailed(out, name, elementsWithDetail(v))
	case v.Kind() == reflect.Struct:
		if short, _, ok := dotNetForm(value); ok {
			return appendString(out, short)
		}
		return appendDetailed(out, name, fieldsOf(v))
	}
	return appendString(out, name)
}

// dropEmpty takes back an object without members.
func dropEmpty(out []byte, start int) []byte {
	if len(out) == start+len("{}") {
		return out[:start]
	}
	return out
}

// appendMemberType writes a comma and a member, or nothing.
func appendMemberType(out []byte, name string, value any) []byte {
	start := len(out)
	named := append(appendString(append(out, ','), name), ':')
	if out = appendType(named, value); len(out) == len(named) {
		return out[:start]
	}
	return out
}

// appendDetailed writes a name, with the types of the parts if they need any.
func appendDetailed(out []byte, name string, parts any) []byte {
	start := len(out)
	named := append(appendString(append(out, '['), name), ',')
	if out = appendType(named, parts); len(out) == len(named) {
		return appendString(out[:start], name)
	}
	return append(out, ']')
}

// elementsWithDetail returns those of an array of which its type does not tell all.
func elementsWithDetail(array reflect.Value) map[string]any {
	elements := map[string]any{}
	for i := range array.Len() {
		if e := array.Index(i); e.Kind() == reflect.Map || e.Kind() == reflect.String && !utf8.ValidString(e.String()) {
			elements[strconv.Itoa(i)] = e.Interface()
		}
	}
	return elements
}

// appendMapType adds to the types of the values each key that is not just its name.
func appendMapType(out []byte, entries []entry) []byte {
	var keys []byte
	for _, e := range entries {
		if e.key != e.name {
			keys = appendTyped(append(appendString(append(keys, ','), e.name), ':'), e.key)
		}
	}
	if keys != nil {
		out = append(out, `["map",`...)
	}
	start := len(out)
	for _, e := range entries {
		out = appendMemberType(out, e.name, e.value)
	}
	if out = enclose(out, start, '{', '}'); keys == nil {
		return dropEmpty(out, start)
	}
	return append(append(append(out, ','), enclose(keys, 0, '{', '}')...), ']')
}

// appendTyped writes a list of a value and, unless that is evident, its type.
func appendTyped(out []byte, value any) []byte {
	before := append(appendValue(append(out, '['), value), ',')
	if out = appendType(before, value); len(out) == len(before) {
		out = out[:len(out)-1]
	}
	return append(out, ']')
}
