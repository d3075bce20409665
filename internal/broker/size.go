package broker

import "reflect"

const (
	// eventOverhead is about what the SDK's structures take for an event with no content.
	eventOverhead = 1024
	// valueOverhead is about what a value takes in a map or a list, beside its content.
	valueOverhead = 32
)

// Size estimates the bytes of memory that an event keeps alive.
func Size(event *Event) int64 {
	size := eventOverhead + namedSize(event.Properties) + namedSize(event.SystemProperties)
	if event.PartitionKey != nil {
		size += len(*event.PartitionKey)
	}
	if raw := event.RawAMQPMessage; raw != nil {
		for _, data := range raw.Body.Data {
			size += valueOverhead + len(data)
		}
		for _, list := range raw.Body.Sequence {
			size += valueSize(list)
		}
		size += valueSize(raw.Body.Value) + mapSize(raw.Footer)
	}
	return int64(size)
}

// namedSize is apart from mapSize because a string key would be allocated to pass for any value.
func namedSize(values map[string]any) (size int) {
	for name, value := range values {
		size += valueOverhead + len(name) + valueSize(value)
	}
	return size
}

func mapSize(values map[any]any) (size int) {
	for key, value := range values {
		size += valueSize(key) + valueSize(value)
	}
	return size
}

func valueSize(value any) int {
	size := valueOverhead
	switch value := value.(type) {
	case nil, int64:
	case string:
		size += len(value)
	case map[string]any:
		size += namedSize(value)
	case map[any]any:
		size += mapSize(value)
	case []any:
		for _, item := range value {
			size += valueSize(item)
		}
	default:
		if array := reflect.ValueOf(value); array.Kind() == reflect.Slice {
			size += arraySize(array)
		}
	}
	return size
}

func arraySize(array reflect.Value) int {
	item := array.Type().Elem()
	size := array.Len() * int(item.Size())
	if item.Kind() == reflect.String || item.Kind() == reflect.Slice {
		for i := range array.Len() {
			size += array.Index(i).Len()
		}
	}
	return size
}
