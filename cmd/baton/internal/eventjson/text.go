package eventjson

import (
	"encoding/hex"
	"unicode/utf8"
)

// appendString escapes every control character, those above ASCII too, so a line
// is safe on a terminal. A byte that is not UTF-8 becomes the text \xNN, which
// keeps two such keys apart.
func appendString[Text string | []byte](out []byte, s Text) []byte {
	out, _ = appendChecked(out, s)
	return out
}

// appendChecked is appendString, and reports whether s is UTF-8.
func appendChecked[Text string | []byte](out []byte, s Text) (_ []byte, valid bool) {
	out, valid = append(out, '"'), true
	copied := 0 // the bytes of s that are in out
	for i := 0; i < len(s); {
		if i += plainPrefix(s[i:]); i == len(s) {
			break
		}
		r, size := rune(s[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(string(s[i:min(i+utf8.UTFMax, len(s))]))
			if size > 1 && r > 0x9F && r != '\u2028' && r != '\u2029' {
				i += size
				continue
			}
		}
		out = append(out, s[copied:i]...)
		switch r {
		case '"', '\\':
			out = append(out, '\\', s[i])
		case '\n':
			out = append(out, `\n`...)
		case '\t':
			out = append(out, `\t`...)
		case utf8.RuneError:
			out = hex.AppendEncode(append(out, `\\x`...), []byte{s[i]})
			valid = false
		default:
			out = hex.AppendEncode(append(out, `\u`...), []byte{byte(r >> 8), byte(r)})
		}
		i += size
		copied = i
	}
	return append(append(out, s[copied:]...), '"'), valid
}

// plainPrefix counts the bytes at the start of s that are plain. It takes four at a
// step, since this loop is most of a line's cost.
func plainPrefix[Text string | []byte](s Text) int {
	i := 0
	for i+4 <= len(s) && plain[s[i]] && plain[s[i+1]] && plain[s[i+2]] && plain[s[i+3]] {
		i += 4
	}
	for i < len(s) && plain[s[i]] {
		i++
	}
	return i
}

// plain holds the ASCII characters that need no escape.
var plain = func() (plain [256]bool) {
	for c := ' '; c <= '~'; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()
