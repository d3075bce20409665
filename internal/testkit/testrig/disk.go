package testrig

import (
	"bytes"
	"errors"
	"strings"
	"sync"
)

// FullDisk is a writer that takes Room lines and a few bytes of the next, and fails once with
// "no space left". It takes more after that, so a test sees a caller that goes on writing.
type FullDisk struct {
	Room int

	mu    sync.Mutex
	lines strings.Builder
}

func (d *FullDisk) Write(p []byte) (taken int, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for line := range bytes.Lines(p) {
		if d.Room--; d.Room == -1 {
			return taken + 5, errors.New("no space left")
		}
		d.lines.Write(line)
		taken += len(line)
	}
	return taken, nil
}

// String returns the lines that were taken whole.
func (d *FullDisk) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lines.String()
}
