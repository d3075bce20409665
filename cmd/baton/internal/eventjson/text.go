package eventjson

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf8"
)

// appendString escapes every control character, those above ASCII too, so a line
// is safe on a terminal. A byte that is not UTF-8 becomes the text \xNN, which
// keeps two such keys apart.
func appendString[Text string | []byte](out []byte, s Text) []byte {
	out, _ = appendChecked(out, s)
	return out
}

// appendChecked is appendString, and reports whether s is UTF-8. It is most of a
// line's cost, so it takes eight bytes at a step.
func appendChecked[Text string | []byte](out []byte, s Text) (_ []byte, valid bool) {
	out, valid = append(out, '"'), true
	for len(s) > 0 {
		if len(s) >= 8 {
			word := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
				uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
			out = binary.LittleEndian.AppendUint64(out, word)
			marks := markSpecial(word)
			if marks == 0 {
				s = s[8:]
				continue
			}
			n := bits.TrailingZeros64(marks) / 8
			out, s = out[:len(out)-8+n], s[n:]
		}
		if c := s[0]; c == '"' || c == '\\' {
			out, s = append(out, '\\', c), s[1:]
			continue
		} else if c >= ' ' && c <= '~' {
			out, s = append(out, c), s[1:]
			continue
		}
		n, r, size := verbatim(s)
		out = append(out, s[:n]...)
		switch {
		case size == 0:
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\t':
			out = append(out, `\t`...)
		case r == utf8.RuneError:
			out, valid = hex.AppendEncode(append(out, `\\x`...), []byte{s[n]}), false
		default:
			out = hex.AppendEncode(append(out, `\u`...), []byte{byte(r >> 8), byte(r)})
		}
		s = s[n+size:]
	}
	return append(out, '"'), valid
}

// verbatim counts the bytes at the start of s that need no escape. It returns the
// character after them too, unless that is a quote or a backslash.
func verbatim[Text string | []byte](s Text) (n int, next rune, size int) {
	for n < len(s) {
		switch c := s[n]; {
		case c >= utf8.RuneSelf:
			next, size = utf8.DecodeRuneInString(string(s[n:min(n+utf8.UTFMax, len(s))]))
			if size == 1 || next <= 0x9F || next == '\u2028' || next == '\u2029' {
				return n, next, size
			}
			n += size
		case c == '"' || c == '\\':
			return n, 0, 0
		case c < ' ' || c > '~':
			return n, rune(c), 1
		default:
			n++
		}
	}
	return n, 0, 0
}

// markSpecial sets the top bit of the lowest byte that is a quote, a backslash or not
// printable ASCII. Carries may mark higher bytes too.
func markSpecial(word uint64) uint64 {
	const each = 0x0101010101010101
	control, high := word-each*' ', word|(word+each)
	quote, backslash := (word^each*'"')-each, (word^each*'\\')-each
	return (control | high | quote | backslash) & (each * 0x80)
}
