package eventjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

// Event is what a line says to send.
type Event struct {
	// Key is the partition key, or nil.
	Key *string
	// SourceKey is the Kafka key or else the IoT Hub device, or nil.
	SourceKey []byte
	// Message has no partition key, and nothing else that a hub adds.
	Message *azeventhubs.AMQPAnnotatedMessage
}

// Parse reads a line that [Append] or a person has written. It refuses one of which
// any part would be lost.
func Parse(line []byte) (Event, error) {
	d, err := readDocument(line)
	if err != nil {
		return Event{}, err
	}
	r := &reader{fields: d.fields}
	r.types = r.object("types")
	for _, name := range []string{"partition", "sequence", "offset", "enqueued", "delivery_annotations"} {
		r.take(name) // the hub gives these anew
	}
	e := Event{Key: optional[string](r, "key", "string"), Message: &azeventhubs.AMQPAnnotatedMessage{
		Properties: r.amqpProperties(), ApplicationProperties: r.properties(), Header: r.header(), Footer: r.annotations("footer"),
	}}
	e.Message.MessageAnnotations, e.SourceKey = r.messageAnnotations()
	var hasBody bool
	if e.Message.Body, hasBody = r.body(d.body); r.finish() == nil && !hasBody {
		r.err = errors.New(`it has no "body"`)
	}
	return e, r.err
}

// IsReceived reports whether the line is an event that [Append] has written, however
// another tool has since spaced or ordered it: an object with a body and its place in a hub.
func IsReceived(line []byte) bool {
	var fields struct {
		Partition, Sequence, Offset, Enqueued, Body present
		BodyBase64                                  present `json:"body_base64"`
	}
	// The searches spare ordinary lines the parse.
	if !bytes.Contains(line, []byte(`"sequence"`)) || !bytes.Contains(line, []byte(`"body`)) || json.Unmarshal(line, &fields) != nil {
		return false
	}
	return bool(fields.Sequence && (fields.Partition || fields.Offset || fields.Enqueued) && (fields.Body || fields.BodyBase64))
}

// present is a field of any value.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

// reader takes an object's fields one by one, and keeps the first error. A field that
// is null counts as absent, since jq writes that for one that is.
type reader struct {
	fields, types map[string]any
	err           error
}

func (r *reader) take(name string) any {
	value := r.fields[name]
	delete(r.fields, name)
	return value
}

func (r *reader) fail(name string, err error) {
	if r.err == nil && err != nil {
		r.err = within(name, err)
	}
}

// finish refuses what has not been taken.
func (r *reader) finish() error {
	if len(r.fields) > 0 {
		r.fail(slices.Min(slices.Collect(maps.Keys(r.fields))), errors.New(`no such field; data belongs in "body" or "properties"`))
	}
	return r.err
}

func (r *reader) object(name string) map[string]any {
	value := r.take(name)
	members, ok := value.(map[string]any)
	if !ok && value != nil {
		r.fail(name, errors.New("must be an object"))
	}
	return members
}

// value takes a field of any type.
func (r *reader) value(name string) any {
	value := r.take(name)
	if value == nil {
		return nil
	}
	value, err := parseValue(value, r.types[name], 0)
	r.fail(name, err)
	return value
}

// optional takes a field that always has the named type.
func optional[T any](r *reader, name, typeName string) *T {
	value := r.take(name)
	if value == nil {
		return nil
	}
	_, err := readTypeEntry(r.types[name])
	r.fail(name, err)
	switch value.(type) {
	case []any, map[string]any:
		value = nil // which no type accepts
	}
	value, err = parseScalar(value, typeName)
	r.fail(name, err)
	typed, _ := value.(T)
	return &typed
}

func orElse[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

// content takes what appendBytes has written. It returns nil for neither field.
func (r *reader) content(name string) []byte {
	text, binary := optional[string](r, name, "string"), optional[[]byte](r, name+"_base64", "binary")
	if text == nil {
		return orElse(binary, nil)
	}
	if binary != nil {
		r.fail(name, fmt.Errorf("give it or %s_base64, not both", name))
	}
	return []byte(*text)
}

func (r *reader) amqpProperties() *azeventhubs.AMQPAnnotatedMessageProperties {
	text := func(name string) *string { return optional[string](r, name, "string") }
	return &azeventhubs.AMQPAnnotatedMessageProperties{
		MessageID: amqpvalue.MessageID(r.value("message_id")), CorrelationID: r.value("correlation_id"),
		ContentType: text("content_type"), ContentEncoding: text("content_encoding"),
		Subject: text("subject"), To: text("to"), ReplyTo: text("reply_to"),
		GroupID: text("group_id"), ReplyToGroupID: text("reply_to_group_id"),
		GroupSequence:      optional[uint32](r, "group_sequence", "uint"),
		UserID:             orElse(optional[[]byte](r, "user_id", "binary"), nil),
		CreationTime:       optional[time.Time](r, "created", "timestamp"),
		AbsoluteExpiryTime: optional[time.Time](r, "expires", "timestamp"),
	}
}

func (r *reader) header() *azeventhubs.AMQPAnnotatedMessageHeader {
	h := &reader{fields: r.object("header")}
	if h.fields == nil {
		return nil
	}
	header := &azeventhubs.AMQPAnnotatedMessageHeader{
		Durable:       orElse(optional[bool](h, "durable", "boolean"), false),
		Priority:      orElse(optional[uint8](h, "priority", "ubyte"), defaultPriority),
		TTL:           time.Duration(orElse(optional[uint32](h, "ttl_ms", "uint"), 0)) * time.Millisecond,
		FirstAcquirer: orElse(optional[bool](h, "first_acquirer", "boolean"), false),
		DeliveryCount: orElse(optional[uint32](h, "delivery_count", "uint"), 0),
	}
	r.fail("header", h.finish())
	return header
}

// section takes a field that is a map. It returns nil for an empty one.
func (r *reader) section(name string) map[any]any {
	value := r.value(name)
	m, ok := value.(map[any]any)
	if !ok && value != nil {
		r.fail(name, errors.New("must be an object"))
	}
	if len(m) == 0 {
		return nil
	}
	return m
}

func (r *reader) properties() map[string]any {
	var properties map[string]any
	for key, value := range r.section("properties") {
		name, ok := key.(string)
		if !ok {
			r.fail("properties", errors.New("its keys must be strings"))
		}
		if properties == nil {
			properties = map[string]any{}
		}
		properties[name] = value
	}
	return properties
}

func (r *reader) annotations(name string) map[any]any {
	annotations := r.section(name)
	for key := range annotations {
		switch key.(type) {
		case string, int64:
		default:
			r.fail(name, errors.New("the AMQP library can send only keys that are strings or longs"))
		}
	}
	return annotations
}

func (r *reader) messageAnnotations() (all map[any]any, sourceKey []byte) {
	all = map[any]any{}
	maps.Copy(all, r.annotations("annotations"))
	maps.DeleteFunc(all, func(key, _ any) bool { return isPosition(key) || key == segmentAnnotation })
	if _, ok := all[keyAnnotation]; ok {
		r.fail("annotations", errors.New(`the partition key belongs in "key", and can be sent only as a string`))
	}
	add := func(name, annotation string, value any) {
		if _, twice := all[annotation]; twice {
			r.fail(name, fmt.Errorf("give it or the annotation %s, not both", annotation))
		}
		all[annotation] = value
	}
	if key := r.content("kafka_key"); key != nil {
		add("kafka_key", kafkaAnnotation, key)
	}
	if device := optional[string](r, "device_id", "string"); device != nil {
		add("device_id", deviceAnnotation, *device)
	}
	for _, annotation := range []string{kafkaAnnotation, deviceAnnotation} {
		switch key := all[annotation].(type) {
		case []byte:
			return all, key
		case string:
			return all, []byte(key)
		}
	}
	return all, nil
}

// body is given the JSON text of that field, which is what a body that is no string means.
func (r *reader) body(text []byte) (body azeventhubs.AMQPAnnotatedMessageBody, given bool) {
	if _, isString := r.fields["body"].(string); !isString && r.fields["body"] != nil {
		var compact bytes.Buffer
		r.fail("body", json.Compact(&compact, text))
		r.fields["body"] = compact.String()
	}
	content := r.content("body")
	parts := r.object("amqp_body")
	if parts == nil {
		return azeventhubs.AMQPAnnotatedMessageBody{Data: [][]byte{content}}, content != nil
	}
	types, _ := r.types["amqp_body"].(map[string]any)
	body, err := parseAMQPBody(&reader{fields: parts, types: types})
	r.fail("amqp_body", err)
	if content != nil && !bytes.Equal(content, flatten(body)) {
		r.fail("amqp_body", errors.New("it does not agree with the body: remove the one that is not to be sent"))
	}
	if body.Value == nil && len(body.Data)+len(body.Sequence) == 0 {
		body.Value = amqp.Null{} // AMQP demands a section, and this one reads as none
	}
	return body, true
}

func parseAMQPBody(r *reader) (body azeventhubs.AMQPAnnotatedMessageBody, err error) {
	body.Value = r.value("value")
	if sections, _ := r.fields["data"].([]any); slices.Contains(sections, nil) {
		r.fail("data", errors.New(`the Azure SDK cannot send a null data section: write "" for an empty one`))
	}
	for _, section := range sectionsOf[string](r, "data", "base64 strings") {
		content, err := parseBase64(section)
		r.fail("data", err)
		body.Data = append(body.Data, content)
	}
	body.Sequence = sectionsOf[[]any](r, "sequence", "arrays")
	if hasData, hasSequence := len(body.Data) > 0, len(body.Sequence) > 0; hasData && hasSequence || body.Value != nil && (hasData || hasSequence) {
		return body, errors.New(`AMQP allows only one of "data", "sequence" and "value"`)
	}
	return body, r.finish()
}

func sectionsOf[T any](r *reader, name, what string) (sections []T) {
	value := r.value(name)
	list, ok := value.([]any)
	for _, element := range list {
		section, fits := element.(T)
		sections, ok = append(sections, section), ok && fits
	}
	if !ok && value != nil {
		r.fail(name, fmt.Errorf("must be an array of %s", what))
	}
	return sections
}
