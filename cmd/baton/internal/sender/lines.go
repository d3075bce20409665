package sender

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxLine bounds memory. It is above the event size limit of every tier.
	maxLine = 32 << 20
	// Most hubs take no event over usualEvent. Escapes and types make a line of JSON several
	// times as long as its event, and reading it takes many times that in memory.
	usualEvent = 1 << 20
	usualLine  = 16 * usualEvent
)

type line struct {
	number int
	body   []byte
}

// lines yields each line without its ending, and stops after an error. UTF-16 with a byte
// order mark becomes UTF-8, and any other bytes stay as they are.
func lines(r io.Reader, limit int) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		scanner.Buffer(make([]byte, 64<<10), limit)
		scanner.Split(new(splitter).split)
		number := 1
		for ; scanner.Scan(); number++ {
			// Joining files leaves a mark at the start of each.
			body := bytes.TrimPrefix(scanner.Bytes(), []byte("\uFEFF"))
			if scanner.Err() != nil {
				break // the line may be cut short
			}
			if !yield(line{number, bytes.Clone(body)}, nil) {
				return
			}
		}
		switch err := scanner.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(line{}, fmt.Errorf("line %d is too large for an event: it has over %d MiB", number, limit>>20))
		case err != nil:
			yield(line{}, fmt.Errorf("reading line %d: %w", number, err))
		}
	}
}

// splitter ends lines at LF or CRLF. A lone CR is content, except in input that
// has no LF at all.
type splitter struct {
	sawLF, byCR bool
	// searched is how much of the current line has no LF. A long line comes in thousands of
	// reads, and to search all of it after each would take quadratic time.
	searched int
}

func (s *splitter) split(data []byte, atEOF bool) (int, []byte, error) {
	if !atEOF && bytes.IndexByte(data[s.searched:], '\n') < 0 {
		s.searched = len(data)
		return 0, nil, nil
	}
	s.searched = 0
	if !s.byCR {
		advance, token, err := bufio.ScanLines(data, atEOF)
		s.sawLF = s.sawLF || advance > 0 && data[advance-1] == '\n'
		if s.sawLF {
			return advance, bytes.TrimRight(token, "\r"), err
		}
		s.byCR = true
	}
	if len(data) == 0 {
		return 0, nil, nil
	}
	token, rest, _ := bytes.Cut(data, []byte("\r"))
	return len(data) - len(rest), token, nil
}
