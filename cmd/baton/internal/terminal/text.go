// Package terminal makes text safe to show, and lays it out as a table or a whole screen.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Printable spells out what could move the cursor, colour a terminal or reorder text.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// PrintableLines is [Printable] for a message, which may have several lines. It
// leaves out the middle of a long one, whose last line may say what was changed.
func PrintableLines(text string) string {
	const maxLines, maxLine = 20, 2000
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(text), "\t", "  "), "\n")
	if last := len(lines) - 1; last > maxLines+1 {
		lines = append(lines[:maxLines], fmt.Sprintf("(and %d more lines)", last-maxLines), lines[last])
	}
	for i, line := range lines {
		if len(line) > maxLine {
			line = line[:maxLine] + "..."
		}
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}

// Count returns "1 event" or "2 events".
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
