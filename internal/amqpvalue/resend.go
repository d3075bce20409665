package amqpvalue

import (
	"fmt"
	"reflect"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"
)

// Resendable returns a message that will arrive as the received one did, or an error
// if there is none. Its maps are its own.
func Resendable(m azeventhubs.AMQPAnnotatedMessage) (azeventhubs.AMQPAnnotatedMessage, error) {
	var c copier
	var properties azeventhubs.AMQPAnnotatedMessageProperties
	if m.Properties != nil {
		properties = *m.Properties
	}
	properties.MessageID, properties.CorrelationID = MessageID(c.value(properties.MessageID)), c.value(properties.CorrelationID)
	m.Properties, m.DeliveryAnnotations, m.DeliveryTag = &properties, nil, nil
	m.ApplicationProperties, m.MessageAnnotations, m.Footer = copyMap(&c, m.ApplicationProperties), copyMap(&c, m.MessageAnnotations), copyMap(&c, m.Footer)
	m.Body.Value, m.Body.Sequence = c.value(m.Body.Value), copyEach(m.Body.Sequence, c.list)
	if m.Body.Value == nil && len(m.Body.Data)+len(m.Body.Sequence) == 0 {
		m.Body.Value = amqp.Null{} // AMQP demands a section, and this one reads as none
	}
	return m, c.err
}

// copier keeps the error for a value that it cannot copy.
type copier struct{ err error }

func (c *copier) value(value any) any {
	switch v := value.(type) {
	case nil, string, []byte:
		return value
	case []any:
		return c.list(v)
	case map[string]any:
		return copyMap(c, v)
	case map[any]any:
		return copyMap(c, v)
	case []map[any]any:
		value = copyEach(v, func(m map[any]any) map[any]any { return copyMap(c, m) })
	}
	if v := reflect.ValueOf(value); v.Type() == DescribedType {
		return Describe(v.FieldByName("Descriptor").Interface(), c.value(v.FieldByName("Value").Interface()))
	}
	if !Survives(value) {
		c.err = fmt.Errorf("the AMQP library would change a value of type %T on the way", value)
	}
	return value
}

func (c *copier) list(list []any) []any { return copyEach(list, c.value) }

func copyEach[T any](list []T, copyOne func(T) T) (copied []T) {
	for _, element := range list {
		copied = append(copied, copyOne(element))
	}
	return copied
}

func copyMap[K comparable](c *copier, m map[K]any) map[K]any {
	if m == nil {
		return nil
	}
	copied := make(map[K]any, len(m))
	for key, value := range m {
		if sendable, ok := c.value(key).(K); ok {
			key = sendable
		}
		copied[key] = c.value(value)
	}
	return copied
}
