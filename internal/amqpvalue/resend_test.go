package amqpvalue

import (
	"bytes"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"
)

func TestAReceivedValueIsSentAsItCameOrRefused(t *testing.T) {
	const uri = "\x00\xa3\x11com.microsoft:uri\xa1\x01u"
	for encoded, kept := range map[string]bool{
		uri: true,
		"\xd0\x00\x00\x00\x1b\x00\x00\x00\x01" + uri:       true,
		"\x83\x00\x00\xe6\x77\xd2\x1f\xdb\xff":             true,  // the year 9999
		"\xe0\x0a\x01\x83\x00\x00\xe6\x77\xd2\x1f\xdb\xff": false, // in an array
		"\xe0\x0a\x02\x71\xff\xff\xfc\x18\x00\x00\x00\x01": false, // -1000 and 1
	} {
		var received amqp.Message
		if err := received.UnmarshalBinary([]byte("\x00\x53\x77" + encoded)); err != nil {
			t.Fatal(err)
		}
		m, err := Resendable(azeventhubs.AMQPAnnotatedMessage{ApplicationProperties: map[string]any{"v": received.Value}})
		sent, _ := (&amqp.Message{Value: m.ApplicationProperties["v"]}).MarshalBinary()
		if (err == nil) != kept || kept && !bytes.HasSuffix(sent, []byte(encoded)) {
			t.Errorf("%q: sent %q, %v", encoded, sent, err)
		}
	}
}
