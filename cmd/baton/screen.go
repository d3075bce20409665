package main

import (
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// line is one line of a screen. Its text may be anything.
type line struct {
	text  string
	style style
}

// style is the parameter of an SGR escape sequence.
type style string

const (
	bold   style = "1"
	red    style = "31"
	yellow style = "33"
)

type screenSize struct{ columns, rows int }

func sizeOf(w io.Writer) screenSize {
	if file, ok := direct(w).(*os.File); ok {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 && rows > 0 {
			return screenSize{columns, rows}
		}
	}
	return screenSize{80, 24}
}

// room is the lines that can be painted. The last row is the cursor's.
func (s screenSize) room() int { return max(1, s.rows-1) }

// paint returns what replaces the screen with lines. It leaves no mode set, so the
// terminal needs no restoring however the process ends or is stopped.
func (s screenSize) paint(lines []line, colour bool) string {
	const home, eraseLine, eraseBelow, wrapOff, wrapOn = "\x1b[H", "\x1b[2K", "\x1b[J", "\x1b[?7l", "\x1b[?7h"
	var out strings.Builder
	out.WriteString(home + wrapOff) // a terminal may think a character wider than we do
	for _, l := range lines[:min(len(lines), s.room())] {
		text := clip(printable(l.text), s.columns)
		if colour && l.style != "" {
			text = "\x1b[" + string(l.style) + "m" + text + "\x1b[m"
		}
		out.WriteString(eraseLine + text + "\r\n")
	}
	return out.String() + eraseBelow + wrapOn
}

// fit splits printable text after as much as fits in some columns, or after one character.
func fit(text string, columns int) (head, rest string) {
	for i, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns -= 2
		default:
			columns--
		}
		if columns < 0 && i > 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

func clip(text string, columns int) string {
	if _, rest := fit(text, columns); rest == "" {
		return text
	}
	head, _ := fit(text, columns-1)
	return head + "…"
}

// wrap breaks printable text between words where it can. It indents the further lines,
// so that stored text cannot pass for a line of ours.
func wrap(text string, columns int, s style) (lines []line) {
	for indent := ""; text != ""; indent = "    " {
		head, rest := fit(text, columns-len(indent))
		if space := strings.LastIndex(head, " "); rest != "" && space > len(head)/2 {
			head, rest = head[:space], text[space+1:]
		}
		lines, text = append(lines, line{indent + head, s}), rest
	}
	return lines
}
