package wire

import (
	"bufio"
	"encoding/binary"
	"io"
)

// Protocol headers, which open the SASL layer and the AMQP layer.
const (
	SASLHeader = "AMQP\x03\x01\x00\x00"
	AMQPHeader = "AMQP\x00\x01\x00\x00"
)

// Frame types.
const (
	FrameAMQP byte = 0
	FrameSASL byte = 1
)

const (
	// FrameHeaderSize is the size of a frame with no body, which is a heartbeat.
	FrameHeaderSize = 8
	// MinFrameSize is the frame size that every peer must accept.
	MinFrameSize = 512
	// MaxFrameSize is the largest frame that a Reader accepts.
	MaxFrameSize = 64 << 10
)

// Frame is one frame. Its Body is empty in a heartbeat.
type Frame struct {
	Type    byte
	Channel uint16
	Body    []byte
}

// Reader reads frames through one buffer of MaxFrameSize bytes.
type Reader struct{ in *bufio.Reader }

// NewReader returns a Reader of r.
func NewReader(r io.Reader) *Reader { return &Reader{bufio.NewReaderSize(r, MaxFrameSize)} }

// ProtocolHeader reads a protocol header.
func (r *Reader) ProtocolHeader() (string, error) {
	b, err := r.take(len(AMQPHeader))
	return string(b), err
}

// Frame reads a frame, whose body is valid until the next call. A frame that
// breaks the framing rules gives an *Error.
func (r *Reader) Frame() (Frame, error) {
	header, err := r.in.Peek(FrameHeaderSize)
	if err != nil {
		return Frame{}, err
	}
	size, bodyStart := binary.BigEndian.Uint32(header), 4*uint32(header[4])
	if size > MaxFrameSize {
		return Frame{}, Errorf(FramingError, "a frame of %d bytes exceeds the limit of %d", size, MaxFrameSize)
	}
	if bodyStart < FrameHeaderSize || bodyStart > size {
		return Frame{}, Errorf(FramingError, "a frame of %d bytes cannot have its body at byte %d", size, bodyStart)
	}
	b, err := r.take(int(size))
	if err != nil {
		return Frame{}, err
	}
	return Frame{Type: b[5], Channel: binary.BigEndian.Uint16(b[6:]), Body: b[bodyStart:]}, nil
}

func (r *Reader) take(n int) ([]byte, error) {
	b, err := r.in.Peek(n)
	if err == nil {
		_, err = r.in.Discard(n)
	}
	return b, err
}

// AppendFrame appends a frame with the given body.
func AppendFrame(b []byte, frameType byte, channel uint16, body []byte) []byte {
	return append(appendFrameHeader(b, frameType, channel, len(body)), body...)
}

func appendFrameHeader(b []byte, frameType byte, channel uint16, bodySize int) []byte {
	b = binary.BigEndian.AppendUint32(b, uint32(FrameHeaderSize+bodySize))
	return binary.BigEndian.AppendUint16(append(b, FrameHeaderSize/4, frameType), channel)
}
