package decode

import (
	"reflect"
	"slices"
	"time"

	"github.com/Azure/go-amqp"
)

// present reports whether none of the first n fields is missing or null.
func present(fields []any, n int) bool {
	return len(fields) >= n && !slices.Contains(fields[:n], nil)
}

// assign stores each field that is not null through the pointer of the same index, and
// reports whether all had a place of the right type.
func assign(fields []any, places ...any) bool {
	fits := len(fields) <= len(places)
	for i, field := range fields[:min(len(fields), len(places))] {
		fits = (field == nil || store(field, places[i])) && fits
	}
	return fits
}

func store(field, place any) bool {
	switch p := place.(type) {
	case *any:
		*p = field
		return true
	case *bool:
		return set(p, field)
	case *uint8:
		return set(p, field)
	case *uint32:
		return set(p, field)
	case *uint64:
		return set(p, field)
	case *string:
		return set(p, field)
	case *[]byte:
		return set(p, field)
	case **amqp.Error:
		return set(p, field)
	case **string:
		return point(p, field)
	case **uint32:
		return point(p, field)
	case **time.Time:
		return point(p, field)
	case *time.Duration:
		return setMilliseconds(p, field)
	case *map[string]any:
		if m, ok := field.(map[any]any); ok && len(m) == 0 {
			field = map[string]any{}
		}
		return set(p, field)
	case *amqp.Annotations:
		m, ok := field.(map[any]any)
		if named, narrowed := field.(map[string]any); narrowed {
			m, ok = make(map[any]any, len(named)), true
			for name, value := range named {
				m[name] = value
			}
		}
		*p = m
		return ok
	}
	return false
}

func set[T any](place *T, field any) bool {
	value, ok := field.(T)
	if ok {
		*place = value
	}
	return ok
}

func point[T any](place **T, field any) bool {
	value, ok := field.(T)
	if ok {
		*place = new(value)
	}
	return ok
}

func setMilliseconds(place *time.Duration, field any) bool {
	switch field.(type) {
	case uint8, uint16, uint32, uint64:
		*place = time.Duration(reflect.ValueOf(field).Uint()) * time.Millisecond
		return true
	}
	return false
}
