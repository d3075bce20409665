package logging

import (
	"io"
	"strings"
	"testing"
)

func TestALineErasesTheFooterAndDrawsItAgain(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	s := New(&out, nil)
	s.SetFooter("50%")
	_, _ = io.WriteString(s, "during\n")
	s.SetFooter("")
	_, _ = io.WriteString(s, "after\n")
	s.Flush(true)
	if want := "50%\r\x1b[Kduring\n50%\r\x1b[Kafter\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
