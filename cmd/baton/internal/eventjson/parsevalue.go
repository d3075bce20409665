package eventjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

// maxValueDepth keeps a value within what a hub will decode.
const maxValueDepth = 60

var (
	errBadType   = errors.New(`its entry in "types" does not fit it`)
	errUndecoded = errors.New(`it could not be decoded, and the Azure SDK cannot send it as it was: remove it, or change its entry in "types" to "binary" to send its AMQP encoding as bytes`)
	errNotUTF8   = errors.New("it held text that is not UTF-8, which AMQP does not allow: remove its entry in \"types\" to send it as it is written")
)

// typeEntry is a part of "types", as appendType writes it.
type typeEntry struct {
	name          string
	members, keys map[string]any
}

func readTypeEntry(node any) (t typeEntry, err error) {
	ok := true
	switch node := node.(type) {
	case nil:
	case string:
		if t.name = strings.ToLower(strings.TrimSpace(node)); t.name == undecodedType {
			return t, errUndecoded
		}
	case map[string]any:
		t.members = node
	case []any:
		if len(node) < 2 || len(node) > 3 {
			return t, errBadType
		}
		if t.name, _ = node[0].(string); t.name == "not_utf8" {
			return t, errNotUTF8
		}
		if t.members, ok = node[1].(map[string]any); ok && len(node) == 3 {
			t.keys, ok = node[2].(map[string]any)
		}
	default:
		ok = false
	}
	if !ok {
		return t, errBadType
	}
	return t, nil
}

// parseValue is the reverse of appendValue and appendType.
func parseValue(value, types any, depth int) (any, error) {
	t, err := readTypeEntry(types)
	if err != nil {
		return nil, err
	}
	if depth > maxValueDepth {
		return nil, fmt.Errorf("values nest more than %d deep", maxValueDepth)
	}
	switch v := value.(type) {
	case nil:
		return nil, nil
	case []any:
		if element, ok := strings.CutSuffix(t.name, "[]"); ok {
			return parseArray(v, element, t, depth)
		} else if t.name == "" {
			return parseList(v, t, depth)
		}
	case map[string]any:
		switch t.name {
		case "described":
			return parseDescribed(v, t, depth)
		case "", "map":
			return parseMap(v, t, depth)
		}
	default:
		if t.members == nil {
			return parseScalar(value, t.name)
		}
	}
	if t.name != "" {
		return nil, fmt.Errorf("it cannot be sent as the type %.40q", t.name)
	}
	return nil, errBadType
}

// within names the member in which an error was found.
func within(name string, err error) error { return fmt.Errorf("%.40q: %w", name, err) }

func parseList(elements []any, t typeEntry, depth int) (list []any, err error) {
	list = make([]any, len(elements))
	for i, element := range elements {
		if list[i], err = parseValue(element, t.members[strconv.Itoa(i)], depth+1); err != nil {
			return nil, within(strconv.Itoa(i), err)
		}
	}
	return list, nil
}

func parseMap(members map[string]any, t typeEntry, depth int) (map[any]any, error) {
	m := make(map[any]any, len(members))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		key, err := parseKey(name, t.keys[name], depth)
		if _, twice := m[key]; twice && err == nil {
			err = errors.New("another member has the same key")
		}
		if err == nil {
			m[key], err = parseValue(members[name], t.members[name], depth+1)
		}
		if err != nil {
			return nil, within(name, err)
		}
	}
	return m, nil
}

// parseKey reads what [form.typed] has written, if anything.
func parseKey(name string, typed any, depth int) (any, error) {
	if typed == nil {
		return name, nil
	}
	pair, _ := typed.([]any)
	if len(pair) < 1 || len(pair) > 2 {
		return nil, errBadType
	}
	var types any
	if len(pair) == 2 {
		types = pair[1]
	}
	key, err := parseValue(pair[0], types, depth+1)
	if err != nil {
		return nil, err
	}
	if key != nil && !reflect.ValueOf(key).Comparable() {
		return nil, errors.New("a list, a map or bytes cannot be a key")
	}
	return key, nil
}

func parseDescribed(members map[string]any, t typeEntry, depth int) (any, error) {
	m, err := parseMap(members, t, depth)
	if err != nil {
		return nil, err
	}
	_, hasValue := m["value"]
	_, named := m["descriptor"].(string)
	// The library takes the low codes for AMQP's own composites.
	if code, _ := m["descriptor"].(uint64); !named && code <= 0xFF || !hasValue || len(m) != 2 {
		return nil, errors.New(`a described value has "value", and a "descriptor" that is text or a ulong above 255`)
	}
	return amqpvalue.Describe(m["descriptor"], m["value"]), nil
}

func parseArray(elements []any, name string, t typeEntry, depth int) (any, error) {
	var array reflect.Value
	switch {
	case name == "map":
		array = reflect.ValueOf([]map[any]any{})
	case name == "ubyte":
		array = reflect.MakeSlice(amqpvalue.UbyteArrayType, 0, len(elements))
	case scalars[name] != nil:
		array = reflect.MakeSlice(reflect.SliceOf(scalars[name]), 0, len(elements))
	default:
		return nil, fmt.Errorf("an array cannot have the type %.40q", name)
	}
	for i, element := range elements {
		types := t.members[strconv.Itoa(i)]
		if types == nil {
			types = name
		}
		value, err := parseValue(element, types, depth+1)
		if err == nil && reflect.TypeOf(value) != array.Type().Elem() {
			err = fmt.Errorf("must be of the array's type, %s", name)
		}
		if err != nil {
			return nil, within(strconv.Itoa(i), err)
		}
		array = reflect.Append(array, reflect.ValueOf(value))
	}
	if !amqpvalue.Survives(array.Interface()) {
		return nil, errors.New("the AMQP library would change this array on the way: remove its entry in \"types\" to send a list")
	}
	return array.Interface(), nil
}

// evidentType names the type of a scalar that has no entry in "types".
func evidentType(value any) string {
	switch v := value.(type) {
	case bool:
		return "boolean"
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") || v == "-0" {
			return "double"
		}
		if _, err := v.Int64(); err != nil && v[0] != '-' {
			return "ulong"
		}
		return "long"
	}
	return "string"
}
