// Package textfile reads text in the encodings that editors and shells save.
package textfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
)

// BOM is the byte order mark in UTF-8.
const BOM = "\uFEFF"

// Decode returns r's content without a byte order mark, and as UTF-8 if it is
// UTF-16 or UTF-32. Any other bytes pass unchanged. It waits for the first two
// bytes, and for more only if those may start a mark.
func Decode(r io.Reader) io.Reader { return decode(r, wide.repairing) }

// DecodeExactly is like Decode, but what is no character in UTF-16 or UTF-32 becomes a
// byte that is not UTF-8, instead of U+FFFD. So a check of the result finds it.
func DecodeExactly(r io.Reader) io.Reader { return decode(r, wide.exact) }

func decode(r io.Reader, convert func(wide, io.Reader) io.Reader) io.Reader {
	in := bufio.NewReader(r)
	// A failed Peek drops its error. The next read meets it again, except for the
	// end of a terminal's input, which is only said once.
	head, err := in.Peek(2)
	if err != nil {
		return io.MultiReader(bytes.NewReader(head), failed{err})
	}
	if head[0] >= 0xEF || head[0] == 0 || head[1] == 0 {
		_, _ = in.Peek(4)
	}
	head, _ = in.Peek(in.Buffered())
	for _, w := range []wide{{4, binary.LittleEndian}, {4, binary.BigEndian}, {2, binary.LittleEndian}, {2, binary.BigEndian}} {
		if len(head) >= w.size && w.unit(head) == '\uFEFF' {
			_, _ = in.Discard(w.size)
			return convert(w, in)
		}
	}
	switch {
	case bytes.HasPrefix(head, []byte(BOM)):
		_, _ = in.Discard(len(BOM))
	case looksWide(head, 1):
		return convert(wide{2, binary.LittleEndian}, in)
	case looksWide(head, 0):
		return convert(wide{2, binary.BigEndian}, in)
	}
	return in
}

// looksWide recognises UTF-16 without a mark: its first characters, up to eight,
// are ASCII text with a zero byte at index zero of each pair.
func looksWide(head []byte, zero int) bool {
	for i := 0; i+1 < min(len(head), 16); i += 2 {
		c := head[i+1-zero]
		if head[i+zero] != 0 || c < ' ' && c != '\t' && c != '\r' && c != '\n' {
			return false
		}
	}
	return len(head) >= 4
}

type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }
