package amqpvalue

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"
)

const (
	unsentPrefix  = "baton-unsent-"
	keyAnnotation = "x-opt-partition-key"
	maxKeyLength  = 128 // the service's limit
)

// Resendable returns a message that has all that the received one had, or an error that
// names the place of a value that would change. Its maps are its own.
//
// The SDK cannot send an [Undecoded], a null data section or a partition key that fails
// [IsPartitionKey]. A part that has one is left out, and its AMQP encoding goes in a property named
// "baton-unsent-" and the part's place in an event line, such as "properties.price".
func Resendable(m azeventhubs.AMQPAnnotatedMessage) (azeventhubs.AMQPAnnotatedMessage, error) {
	c := copier{unsent: map[string]any{}}
	var properties azeventhubs.AMQPAnnotatedMessageProperties
	if m.Properties != nil {
		properties = *m.Properties
	}
	id, _ := c.part("message_id", properties.MessageID)
	properties.MessageID = MessageID(id)
	properties.CorrelationID, _ = c.part("correlation_id", properties.CorrelationID)
	m.Properties, m.DeliveryAnnotations, m.DeliveryTag = &properties, nil, nil
	m.ApplicationProperties = copySection(&c, "properties", m.ApplicationProperties)
	m.MessageAnnotations, m.Footer = copySection(&c, "annotations", m.MessageAnnotations), copySection(&c, "footer", m.Footer)
	if key := m.MessageAnnotations[keyAnnotation]; key != nil && !IsPartitionKey(key) {
		c.place = "annotations." + keyAnnotation
		c.setAside(key)
		delete(m.MessageAnnotations, keyAnnotation)
	}
	m.Body = c.body(m.Body)
	for name := range m.ApplicationProperties {
		if c.unsent[name] != nil {
			c.place = "properties." + name
			c.fail(errNameTaken)
		}
	}
	if len(c.unsent) > 0 {
		maps.Copy(c.unsent, m.ApplicationProperties)
		m.ApplicationProperties = c.unsent
	}
	return m, c.err
}

// IsPartitionKey reports whether a value can be sent as one.
func IsPartitionKey(value any) bool {
	key, _ := value.(string)
	return key != "" && utf8.ValidString(key) && utf8.RuneCountInString(key) <= maxKeyLength
}

var errNameTaken = errors.New("two values would have the same name")

// copier copies a message part by part.
type copier struct {
	place     string // of the current part
	undecoded bool   // the current part has an Undecoded
	unsent    map[string]any
	err       error
}

func (c *copier) fail(err error) {
	if c.err == nil {
		c.err = fmt.Errorf("%.80q: %w", c.place, err)
	}
}

// part returns a copy of a value, or sets the value aside.
func (c *copier) part(place string, value any) (copied any, sendable bool) {
	c.place, c.undecoded = place, false
	if copied = c.value(value); c.undecoded {
		c.setAside(copied)
		return nil, false
	}
	return copied, true
}

func (c *copier) setAside(value any) {
	var e encoder
	if e.value(value); e.err != nil {
		c.fail(e.err)
	}
	if c.unsent[unsentPrefix+c.place] != nil {
		c.fail(errNameTaken)
	}
	c.unsent[unsentPrefix+c.place] = e.out
}

func copySection[K comparable](c *copier, name string, section map[K]any) map[K]any {
	if section == nil {
		return nil
	}
	copied := make(map[K]any, len(section))
	for key, value := range section {
		if undecoded, ok := any(key).(Undecoded); ok {
			c.part(fmt.Sprintf("%s.%x", name, undecoded.Encoding), map[any]any{key: value})
			continue
		}
		value, sendable := c.part(fmt.Sprint(name, ".", key), value)
		if !sendable {
			continue
		}
		copied[key] = value
		switch any(key).(type) {
		case string, int64:
		default:
			c.fail(errors.New("the AMQP library can send only keys that are strings or longs"))
		}
	}
	return copied
}

func (c *copier) body(body azeventhubs.AMQPAnnotatedMessageBody) azeventhubs.AMQPAnnotatedMessageBody {
	body.Value, _ = c.part("amqp_body.value", body.Value)
	sections, _ := c.part("amqp_body.sequence", copyEach(body.Sequence, func(list []any) any { return list }))
	lists, _ := sections.([]any)
	body.Sequence = copyEach(lists, func(list any) []any { return list.([]any) })
	if slices.ContainsFunc(body.Data, func(section []byte) bool { return section == nil }) {
		c.place = "amqp_body.data"
		c.setAside(copyEach(body.Data, func(section []byte) any {
			if section == nil {
				return nil
			}
			return section
		}))
		body.Data = nil
	}
	if body.Value == nil && len(body.Data)+len(body.Sequence) == 0 {
		body.Value = amqp.Null{} // AMQP demands a section, and this one reads as none
	}
	return body
}

func (c *copier) value(value any) any {
	switch v := value.(type) {
	case nil, []byte:
	case string:
		if !utf8.ValidString(v) {
			c.fail(errors.New("the AMQP library cannot send a string that is not UTF-8"))
		}
	case Undecoded:
		c.undecoded = true
	case []any:
		return copyEach(v, c.value)
	case map[string]any:
		return copyMap(c, v)
	case map[any]any:
		return copyMap(c, v)
	case []map[any]any:
		return copyEach(v, func(m map[any]any) map[any]any { return copyMap(c, m) })
	default:
		if descriptor, inner, ok := partsOf(value); ok {
			return Describe(c.value(descriptor), c.value(inner))
		}
		if !Survives(value) {
			c.fail(fmt.Errorf("the AMQP library would change a value of type %T on the way", value))
		}
	}
	return value
}

func copyEach[From, To any](list []From, copyOne func(From) To) (copied []To) {
	for _, element := range list {
		copied = append(copied, copyOne(element))
	}
	return copied
}

func copyMap[K comparable](c *copier, m map[K]any) map[K]any {
	copied := make(map[K]any, len(m))
	for key, value := range m {
		if sendable, ok := c.value(key).(K); ok {
			key = sendable
		}
		copied[key] = c.value(value)
	}
	return copied
}
