package eventjson

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"unicode/utf8"

	"github.com/Azure/go-amqp"
)

// form is a value's JSON and its entry in "types", which may be empty. A compound's form
// is put together from those of its parts, so each part is encoded once. Encoding parts
// anew to sort them would double the work at each level.
type form struct{ text, types []byte }

func formOf(value any) form {
	if v := reflect.Indirect(reflect.ValueOf(value)); isCompound(v) {
		return compoundForm(v)
	}
	return form{appendValue(nil, value), appendType(nil, value)}
}

func isCompound(v reflect.Value) bool {
	kind := v.Kind()
	return (kind == reflect.Slice || kind == reflect.Map || kind == reflect.Struct) && scalars[typeNames[v.Type()]] == nil
}

func compoundForm(v reflect.Value) form {
	switch v.Kind() {
	case reflect.Map:
		return mapForm(v)
	case reflect.Slice:
		return sliceForm(v)
	}
	if name, text, ok := dotNetForm(v.Interface()); ok {
		return form{appendString(nil, text), appendString(nil, name)}
	}
	// This is a described value, or one of AMQP's own composites.
	fields := map[string]any{}
	for field, value := range v.Fields() {
		if field.IsExported() {
			fields[strings.ToLower(field.Name)] = value.Interface()
		}
	}
	// A descriptor is sent as a symbol and received as a string. Both must sort alike as keys.
	if symbol, ok := fields["descriptor"].(amqp.Symbol); ok {
		fields["descriptor"] = string(symbol)
	}
	return mapForm(reflect.ValueOf(fields)).named(typeName(v.Type()))
}

// named puts a type's name before the types of its parts, if they need any.
func (f form) named(name string) form {
	if len(f.types) == 0 {
		return form{f.text, appendString(nil, name)}
	}
	return form{f.text, slices.Concat([]byte("["), appendString(nil, name), []byte(","), f.types, []byte("]"))}
}

// typed returns a list of the value and, unless that is evident, its type.
func (f form) typed() []byte {
	if len(f.types) == 0 {
		return slices.Concat([]byte("["), f.text, []byte("]"))
	}
	return slices.Concat([]byte("["), f.text, []byte(","), f.types, []byte("]"))
}

// appendMember writes a comma and a member, or nothing for an empty value.
func appendMember(out []byte, name string, value []byte) []byte {
	if len(value) == 0 {
		return out
	}
	return append(append(appendString(append(out, ','), name), ':'), value...)
}

// object encloses what appendMember has written, if anything.
func object(members []byte) []byte {
	if len(members) == 0 {
		return nil
	}
	return enclose(members, 0, '{', '}')
}

func sliceForm(v reflect.Value) (f form) {
	isList := v.Type().Elem().Kind() == reflect.Interface
	var types [][]byte
	for i := range v.Len() {
		e := v.Index(i)
		element := formOf(e.Interface())
		f.text = append(append(f.text, ','), element.text...)
		// An array's own type tells all about its other elements.
		if isList || e.Kind() == reflect.Map || e.Kind() == reflect.String && !utf8.ValidString(e.String()) {
			types = append(types, appendMember(nil, strconv.Itoa(i), element.types))
		}
	}
	if f.text = enclose(f.text, 0, '[', ']'); isList {
		return form{f.text, object(slices.Concat(types...))}
	}
	slices.SortFunc(types, bytes.Compare)
	return form{f.text, object(slices.Concat(types...))}.named(typeName(v.Type()))
}

// entry is a map's key and value, and the name that stands for the key in JSON.
type entry struct {
	key         any
	name        string
	quoted      []byte // the name as JSON
	keyed, held form
	tieBreak    []byte // held.typed(), once it is needed
}

func newEntry(key, value any) *entry {
	e := &entry{key: key, keyed: formOf(key), held: formOf(value)}
	if name, ok := key.(string); ok && len(e.keyed.types) == 0 {
		e.name, e.quoted = name, e.keyed.text
		return e
	}
	e.name = string(e.keyed.text)
	if unquoted, err := strconv.Unquote(e.name); err == nil {
		e.name = unquoted
	}
	e.quoted = appendString(nil, e.name)
	return e
}

// compareEntries sorts by name, as appendMembers does.
func compareEntries(a, b *entry) int {
	if order := cmp.Or(bytes.Compare(a.quoted, b.quoted), bytes.Compare(a.keyed.types, b.keyed.types)); order != 0 {
		return order
	}
	// Only keys such as NaN leave it to the values.
	for _, e := range []*entry{a, b} {
		if e.tieBreak == nil {
			e.tieBreak = e.held.typed()
		}
	}
	return cmp.Or(bytes.Compare(a.tieBreak, b.tieBreak), bytes.Compare(a.keyed.text, b.keyed.text))
}

// mapForm adds to the types of the values each key that is not just its name.
func mapForm(m reflect.Value) (f form) {
	entries := make([]*entry, 0, m.Len())
	for key, value := range m.Seq2() {
		entries = append(entries, newEntry(key.Interface(), value.Interface()))
	}
	slices.SortFunc(entries, compareEntries)
	var keys []byte
	taken := make(map[string]bool, len(entries))
	for i, e := range entries {
		// Keys such as 1 and "1" read alike, so all but the first get a suffix.
		for taken[e.name] {
			e.name += "#" + strconv.Itoa(i)
		}
		taken[e.name] = true
		f.text, f.types = appendMember(f.text, e.name, e.held.text), appendMember(f.types, e.name, e.held.types)
		if e.key != e.name {
			keys = appendMember(keys, e.name, e.keyed.typed())
		}
	}
	if f.text = enclose(f.text, 0, '{', '}'); keys == nil {
		return form{f.text, object(f.types)}
	}
	return form{f.text, slices.Concat([]byte(`["map",`), enclose(f.types, 0, '{', '}'), []byte(","), object(keys), []byte("]"))}
}
