//go:build linux

package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

// The AMQP 1.0 descriptors that the frame counter uses.
const (
	amqpOpen     = 0x10
	amqpBegin    = 0x11
	amqpAttach   = 0x12
	amqpFlow     = 0x13
	amqpTransfer = 0x14
	amqpDetach   = 0x16
	amqpSource   = 0x28
	saslInit     = 0x41
)

const (
	frameHeaderSize = 8
	maxFrameSize    = 64 << 10 // so that each event is one frame
	ceilingLimit    = time.Minute
)

// ceiling returns the events a second that the emulator delivers to a client that
// asks for the whole backlog at once and decodes nothing.
func (r *rig) ceiling(partitions, each int) (float64, error) {
	requests, err := r.requestBacklog(partitions, each)
	if err != nil {
		return 0, err
	}
	conn, err := net.Dial("tcp", r.Namespace())
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }()
	began := time.Now()
	if err := conn.SetDeadline(began.Add(ceilingLimit)); err != nil {
		return 0, err
	}
	if _, err := conn.Write(requests); err != nil {
		return 0, err
	}
	if err := skipTransfers(conn, partitions*each); err != nil {
		return 0, err
	}
	return float64(partitions*each) / time.Since(began).Seconds(), nil
}

// requestBacklog returns all that the client sends, from signing in to link credit.
func (r *rig) requestBacklog(partitions, each int) ([]byte, error) {
	key, err := azeventhubs.ParseConnectionString(r.ConnectionString())
	if err != nil {
		return nil, err
	}
	const symbol, binaryData, text, sasl, amqp = 0xa3, 0xa0, 0xa1, 1, 0
	null, receiver, zero, window := []byte{0x40}, []byte{0x41}, encodeUint(0), encodeUint(1<<30)
	requests := slices.Concat(
		[]byte("AMQP\x03\x01\x00\x00"),
		encodeFrame(sasl, encodeList(saslInit, encodeShort(symbol, "PLAIN"),
			encodeShort(binaryData, "\x00"+*key.SharedAccessKeyName+"\x00"+*key.SharedAccessKey))),
		[]byte("AMQP\x00\x01\x00\x00"),
		encodeFrame(amqp, encodeList(amqpOpen, encodeShort(text, "ceiling"), null, encodeUint(maxFrameSize))),
		encodeFrame(amqp, encodeList(amqpBegin, null, zero, window, window)))
	for i := range partitions {
		address := encodeShort(text, fmt.Sprintf("%s/ConsumerGroups/$Default/Partitions/%d", r.HubName(), i))
		requests = slices.Concat(requests,
			encodeFrame(amqp, encodeList(amqpAttach, address, encodeUint(i), receiver, null, null, encodeList(amqpSource, address))),
			encodeFrame(amqp, encodeList(amqpFlow, zero, window, zero, window, encodeUint(i), zero, encodeUint(each))))
	}
	return requests, nil
}

// skipTransfers reads frames until n transfers have passed.
func skipTransfers(from io.Reader, n int) error {
	stream := bufio.NewReaderSize(from, 4*maxFrameSize)
	for n > 0 {
		head, err := stream.Peek(frameHeaderSize + 3)
		if err != nil {
			return fmt.Errorf("%d events are missing: %w", n, err)
		}
		size, descriptor := int(binary.BigEndian.Uint32(head)), head[frameHeaderSize+2]
		switch {
		case bytes.HasPrefix(head, []byte("AMQP")):
			size = frameHeaderSize
		case size < frameHeaderSize || descriptor == amqpDetach:
			return errors.New("the emulator refused the requests")
		case descriptor == amqpTransfer:
			n--
		}
		if _, err := stream.Discard(size); err != nil {
			return err
		}
	}
	return nil
}

func encodeFrame(kind byte, body []byte) []byte {
	header := binary.BigEndian.AppendUint32(nil, uint32(frameHeaderSize+len(body)))
	return slices.Concat(header, []byte{2, kind, 0, 0}, body)
}

// encodeList returns a described list of under 255 bytes.
func encodeList(descriptor byte, fields ...[]byte) []byte {
	body := slices.Concat(fields...)
	return append([]byte{0, 0x53, descriptor, 0xc0, byte(len(body) + 1), byte(len(fields))}, body...)
}

func encodeShort(kind byte, value string) []byte {
	return append([]byte{kind, byte(len(value))}, value...)
}

func encodeUint(value int) []byte { return binary.BigEndian.AppendUint32([]byte{0x70}, uint32(value)) }
