package textfile

import (
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// wide is UTF-16 or UTF-32, by the size of a unit in bytes.
type wide struct {
	size  int
	order binary.ByteOrder
}

func (w wide) unit(b []byte) rune {
	if w.size == 2 {
		return rune(w.order.Uint16(b))
	}
	return rune(min(w.order.Uint32(b), utf8.MaxRune+1))
}

func (w wide) repairing(r io.Reader) io.Reader {
	big := w.order == binary.BigEndian
	switch {
	case w.size == 2 && big:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Reader(r)
	case w.size == 2:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Reader(r)
	case big:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM).NewDecoder().Reader(r)
	}
	return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM).NewDecoder().Reader(r)
}

func (w wide) exact(r io.Reader) io.Reader { return transform.NewReader(r, exactDecoder{wide: w}) }

type exactDecoder struct {
	transform.NopResetter
	wide
}

func (d exactDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		r, size := d.first(src[read:])
		switch {
		case size > len(src)-read && !atEOF:
			return written, read, transform.ErrShortSrc
		case len(dst)-written < utf8.UTFMax:
			return written, read, transform.ErrShortDst
		case utf8.ValidRune(r):
			written += utf8.EncodeRune(dst[written:], r)
		default:
			dst[written] = 0xFF
			written++
		}
		read = min(read+size, len(src))
	}
	return written, read, nil
}

// first returns the character that b starts with, which may be invalid, and its size,
// which is above len(b) if it is cut short.
func (w wide) first(b []byte) (r rune, size int) {
	if len(b) < w.size {
		return -1, w.size
	}
	if r = w.unit(b); w.size == 4 || !utf16.IsSurrogate(r) {
		return r, w.size
	}
	if len(b) < 4 {
		return -1, 4
	}
	if pair := utf16.DecodeRune(r, w.unit(b[2:])); pair != utf8.RuneError {
		return pair, 4
	}
	return -1, 2
}
