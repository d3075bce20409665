// Package eventjson writes an event as one line of JSON, whatever it holds.
package eventjson

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"unicode/utf8"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

// Append adds the event's line, with its newline, to line.
func Append(line []byte, partition string, event *azeventhubs.ReceivedEventData) []byte {
	line = appendString(append(line, `{"partition":`...), partition)
	line = strconv.AppendInt(append(line, `,"sequence":`...), event.SequenceNumber, 10)
	line = appendString(append(line, `,"offset":`...), event.Offset)
	if event.EnqueuedTime != nil {
		line = appendTime(append(line, `,"enqueued":`...), *event.EnqueuedTime)
	}
	if event.PartitionKey != nil {
		line = appendString(append(line, `,"key":`...), *event.PartitionKey)
	}
	if len(event.Properties) > 0 {
		line = appendValue(append(line, `,"properties":`...), event.Properties)
	}
	if body := bodyOf(event); utf8.Valid(body) {
		line = appendString(append(line, `,"body":`...), body)
	} else {
		line = append(base64.StdEncoding.AppendEncode(append(line, `,"body_base64":"`...), body), '"')
	}
	return append(line, "}\n"...)
}

// bodyOf covers the AMQP bodies that the SDK leaves out of Body. Text and bytes
// stay as they are; any other value becomes its JSON text.
func bodyOf(event *azeventhubs.ReceivedEventData) []byte {
	if event.Body != nil || event.RawAMQPMessage == nil {
		return event.Body
	}
	body := event.RawAMQPMessage.Body
	switch value := body.Value.(type) {
	case nil:
	case string:
		return []byte(value)
	case []byte:
		return value
	default:
		return appendValue(nil, value)
	}
	if len(body.Sequence) > 0 {
		return appendValue(nil, body.Sequence)
	}
	return bytes.Join(body.Data, nil)
}
