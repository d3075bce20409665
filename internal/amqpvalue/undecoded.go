package amqpvalue

import "encoding/base64"

// Undecoded stands for a value that could not be decoded.
type Undecoded struct {
	// Encoding is the value's AMQP encoding, from its format code on. It is bytes, not
	// text: only a string lets an Undecoded be a map's key.
	Encoding string
}

// MarshalText returns the encoding in base64, so that package json keeps every byte.
func (u Undecoded) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(u.Encoding)), nil
}
