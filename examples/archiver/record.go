package main

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"
)

// record is one line of a blob. The body is kept byte for byte, so even JSON is stored as text:
// read it with `jq '.text | fromjson'`.
type record struct {
	Sequence int64     `json:"sequence"`
	Enqueued time.Time `json:"enqueued"`
	Key      *string   `json:"key,omitempty"`
	// Properties are printed, since JSON cannot hold every AMQP value.
	Properties map[string]string `json:"properties,omitempty"`

	Text   string `json:"text,omitempty"`   // a body in UTF-8
	Base64 []byte `json:"base64,omitempty"` // any other bytes
	AMQP   []byte `json:"amqp,omitempty"`   // an AMQP value, sequence or several sections, encoded
}

func newRecord(event *azeventhubs.ReceivedEventData) (r record, err error) {
	r = record{Sequence: event.SequenceNumber, Enqueued: event.EnqueuedTime.UTC(), Key: event.PartitionKey, Properties: map[string]string{}}
	for name, value := range event.Properties {
		r.Properties[name] = fmt.Sprint(value)
	}
	switch raw := event.RawAMQPMessage; {
	case raw != nil && len(raw.Body.Data) != 1: // the SDK leaves Body empty
		r.AMQP, err = (&amqp.Message{Data: raw.Body.Data, Sequence: raw.Body.Sequence, Value: raw.Body.Value}).MarshalBinary()
	case utf8.Valid(event.Body):
		r.Text = string(event.Body)
	default:
		r.Base64 = event.Body
	}
	return r, err
}
