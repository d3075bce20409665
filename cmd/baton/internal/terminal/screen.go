package terminal

import (
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Line is one line of a screen. Its text may be anything.
type Line struct {
	Text  string
	Style Style
}

// Style is how a line stands out.
type Style ansi.Attr

// The styles.
const (
	Plain  = Style(0)
	Bold   = Style(ansi.AttrBold)
	Red    = Style(ansi.AttrRedForegroundColor)
	Yellow = Style(ansi.AttrYellowForegroundColor)
)

// Screen is a terminal's size.
type Screen struct{ Columns, Rows int }

// ScreenOf returns the size of the terminal that w is, or else the usual one.
func ScreenOf(w io.Writer) Screen {
	if file, ok := w.(*os.File); ok {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 && rows > 0 {
			return Screen{columns, rows}
		}
	}
	return Screen{80, 24}
}

// Room is how many lines can be painted. The last row is the cursor's.
func (s Screen) Room() int { return max(1, s.Rows-1) }

// Paint returns what replaces the screen with lines. It leaves no mode set, so the
// terminal needs no restoring however the process ends or is stopped.
func (s Screen) Paint(lines []Line, colour bool) string {
	var out strings.Builder
	out.WriteString(ansi.CursorHomePosition + ansi.ResetModeAutoWrap) // a terminal may think a character wider than we do
	for _, l := range lines[:min(len(lines), s.Room())] {
		text := Clip(l.Text, s.Columns)
		if colour && l.Style != Plain {
			text = ansi.SGR(ansi.Attr(l.Style)) + text + ansi.ResetStyle
		}
		out.WriteString(ansi.EraseEntireLine + text + "\r\n")
	}
	return out.String() + ansi.EraseScreenBelow + ansi.SetModeAutoWrap
}

// Clip returns as much of text, made [Printable], as fits in some columns.
func Clip(text string, columns int) string { return ansi.Truncate(Printable(text), columns, "…") }

// Wrap makes text [Printable], and breaks it between words if it does not fit on a line. It
// indents the further lines, so that stored text cannot pass for a line of ours.
func Wrap(text string, columns int, style Style) (lines []Line) {
	const indent = "    "
	if text = Printable(text); ansi.StringWidth(text) > columns {
		text = strings.ReplaceAll(ansi.Wrap(text, columns-len(indent), ""), "\n", "\n"+indent)
	}
	for part := range strings.SplitSeq(text, "\n") {
		lines = append(lines, Line{part, style})
	}
	return lines
}
