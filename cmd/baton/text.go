package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var secret = regexp.MustCompile(`(?i)\b(SharedAccessKey|AccountKey|SharedAccessSignature|sig)(\s*=\s*)(\\?["'])?(SharedAccessSignature\s+)?[^;"'\s]+`)

// redact hides keys in a message. Baton's own errors hold none, but a flag
// parser's quote whatever was typed in the wrong place.
func redact(message string) string { return secret.ReplaceAllString(message, "${1}${2}${3}REDACTED") }

// printable spells out what could move the cursor, colour a terminal or reorder text.
func printable(text string) string {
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

// printableLines is printable for a message, which may have several lines.
func printableLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(text), "\t", "  "), "\n")
	for i := range lines {
		lines[i] = printable(lines[i])
	}
	return strings.Join(lines, "\n")
}

// count returns "1 event" or "2 events".
func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
