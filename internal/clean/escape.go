package clean

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// EscapeControls spells out what could move the cursor, colour a terminal or reorder text.
// It keeps newlines and tabs, and uses JSON's escapes, so that JSON keeps its meaning.
func EscapeControls(lines string) string {
	var out strings.Builder
	for _, r := range lines {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
