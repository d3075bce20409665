package sender

import (
	"encoding/binary"
	"net"
	"slices"
	"strings"
	"testing"
)

type discarding struct{ net.Conn }

func (discarding) Write(data []byte) (int, error) { return len(data), nil }

func frame(body string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(frameHeader+len(body)))) + "\x02\x00\x00\x00" + body
}

func TestOnlyTheFirstFrameOfABatchCountsHoweverTheWritesAreCut(t *testing.T) {
	const fields = "\x43\x43\xA0\x01t" + batchFormat
	stream := "AMQP\x00\x01\x00\x00" + frame("") +
		frame(transferFrame+"\xD0\x00\x00\x00\x0E\x00\x00\x00\x04"+fields+strings.Repeat("data", 100)) +
		frame(transferFrame+"\xC0\x02\x01\x43"+batchFormat+frame(attachFrame)) + // more of it, whose data looks like frames
		frame(attachFrame+"\x45") +
		frame(transferFrame+"\xC0\x07\x04\x43\x43\xA0\x01t\x43") + // a request for a token
		frame(transferFrame+"\xC0\x0B\x04"+fields)
	for size := 1; size <= len(stream); size++ {
		var counted tally
		socket := counted.watch(discarding{})
		for part := range slices.Chunk([]byte(stream), size) {
			if _, err := socket.Write(part); err != nil {
				t.Fatal(err)
			}
		}
		if batches, beforeAttach := counted.read(); batches != 2 || beforeAttach != 1 {
			t.Fatalf("in writes of %d bytes: %d batches, and %d before the attach; want 2 and 1", size, batches, beforeAttach)
		}
	}
}
