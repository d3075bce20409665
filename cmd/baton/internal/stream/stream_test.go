package stream

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, w io.Writer, lines string) {
	t.Helper()
	_, err := io.WriteString(w, lines)
	must(t, err)
}

func TestAFilesLineIsSafeOnlyAfterASyncHasSucceeded(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "lines"))
	must(t, err)
	s, safe := Open(file), 0
	write(t, s, "one\n")
	position := s.Then(func() { safe++ })
	if safe != 0 {
		t.Error("the line counts before a sync")
	}
	s.Await(t.Context(), position)

	write(t, s, "two\n")
	position = s.Then(func() { safe++ })
	must(t, file.Close()) // so that the sync fails
	s.Await(t.Context(), position)
	if err := s.Err(); safe != 1 || err == nil || !strings.Contains(err.Error(), "could not be synced") {
		t.Errorf("%d lines count, want 1; the error is %v", safe, err)
	}
}

func TestPartOfALineIsNotTakenBackFromBehindAnotherWriter(t *testing.T) {
	for content, want := range map[string]string{"one\ntw": "one\n", "one\ntwother\n": "one\ntwother\n"} {
		name := filepath.Join(t.TempDir(), "lines")
		file, err := os.Create(name)
		must(t, err)
		write(t, file, content)
		f := NewFile(file)
		f.takeBack([]byte("tw"))
		write(t, f, "next\n")
		must(t, file.Close())
		if got, _ := os.ReadFile(name); string(got) != want+"next\n" {
			t.Errorf("%q became %q", content, got)
		}
	}
}

// Each reader takes all that the pipe holds, works through it, and comes back.
func TestAPipeHoldsAFewSecondsOfReadingWhateverTheReadersPace(t *testing.T) {
	const line, pipeSize = 128, 64 << 10
	for _, perLine := range []time.Duration{10 * time.Microsecond, 10 * time.Millisecond, 100 * time.Millisecond, time.Second} {
		var w window
		var unread int64
		now := time.Now()
		for range 30 {
			w.add(unread, now)
			work := time.Duration(unread/line) * perLine
			for unread = 0; unread < pipeSize && w.admits(unread, line, now); {
				unread += line
			}
			now = now.Add(work)
		}
		held := time.Duration(unread/line) * perLine
		if held > 3*time.Second || held < 300*time.Millisecond && unread < pipeSize {
			t.Errorf("at %v a line, the pipe holds %d bytes, or %v", perLine, unread, held)
		}
	}
}
