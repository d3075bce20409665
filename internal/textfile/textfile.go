// Package textfile reads text in the encodings that editors and shells save.
package textfile

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// BOM is the byte order mark in UTF-8.
const BOM = "\uFEFF"

// Decode returns r's content without a byte order mark, and as UTF-8 if it is
// UTF-16 or UTF-32. Any other bytes pass unchanged. It waits for the first two
// bytes, and for more only if those may start a mark.
func Decode(r io.Reader) io.Reader {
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
	switch starts := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }; {
	case starts(BOM):
		_, _ = in.Discard(len(BOM))
	case starts("\xFF\xFE\x00\x00"), starts("\x00\x00\xFE\xFF"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewDecoder().Reader(in)
	case starts("\xFF\xFE"), starts("\xFE\xFF"), looksWide(head, 1):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(in)
	case looksWide(head, 0):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Reader(in)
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
