package stream

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func openPipe(t *testing.T) (s *Stream, reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return Open(writer), reader, writer
}

func take(t *testing.T, reader io.Reader, bytes int) {
	t.Helper()
	_, err := io.ReadFull(reader, make([]byte, bytes))
	must(t, err)
}

func TestALineIsSafeOnceItsLastByteIsTaken(t *testing.T) {
	s, reader, _ := openPipe(t)
	safe := 0
	for _, line := range []string{"one\n", "two\n"} {
		write(t, s, line)
		s.Then(func() { safe++ })
	}
	for taken := 1; taken <= 8; taken++ {
		take(t, reader, 1)
		if s.settle(8); safe != taken/4 {
			t.Errorf("after %d bytes, %d lines count", taken, safe)
		}
	}
}

func TestAnotherWriterToThePipeNeitherStarvesThisOneNorMakesItsLinesSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, reader, other := openPipe(t)
		write(t, other, strings.Repeat("other\n", 100))
		write(t, s, "one\n")
		s.Then(func() { t.Error("a line counts that was not taken") })
		take(t, reader, 500)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if !s.Admit(ctx, 2*pipeWrite, func() bool { return true }) {
			t.Error("the write still waits")
		}
	})
}

func TestAFlushOutlastsItsPatienceOnlyWhileTheReaderMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, reader, _ := openPipe(t)
		write(t, s, strings.Repeat("one\n", 10))
		go func() {
			for range 9 {
				time.Sleep(time.Second)
				take(t, reader, 4)
			}
		}()
		began := time.Now()
		if safe := s.Flush(t.Context(), 2*time.Second); safe || time.Since(began).Round(time.Second) != 11*time.Second {
			t.Errorf("it returned %t after %v, want false after 11s", safe, time.Since(began))
		}
	})
}

func TestALastLineThatIsNotTakenIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _, _ := openPipe(t)
		ctx, stop := context.WithTimeout(t.Context(), time.Hour)
		time.AfterFunc(time.Minute, func() { write(t, s, "one\n") })
		began := time.Now()
		if s.Watch(ctx, 10*time.Second, stop); time.Since(began).Round(time.Second) != 70*time.Second {
			t.Errorf("the report came after %v, want 70s", time.Since(began))
		}
	})
}
