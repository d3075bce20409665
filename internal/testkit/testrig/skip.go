package testrig

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

var skipped struct {
	sync.Mutex
	tests map[string]int // by what they need
}

// skip ends a test that lacks something, and counts it for reportSkips.
func skip(t testing.TB, need string, cause error) {
	t.Helper()
	skipped.Lock()
	if skipped.tests == nil {
		skipped.tests = map[string]int{}
	}
	skipped.tests[need]++
	skipped.Unlock()
	t.Skipf("needs %s: %v", need, cause)
}

// reportSkips writes to the terminal itself, because go test hides the output of
// a package that passes.
func reportSkips() {
	skipped.Lock()
	defer skipped.Unlock()
	if len(skipped.tests) == 0 {
		return
	}
	out := os.Stdout
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer func() { _ = terminal.Close() }()
		out = terminal
	}
	dir, _ := os.Getwd()
	for need, tests := range skipped.tests {
		_, _ = fmt.Fprintf(out, "%s: skipped %d test(s) that need %s\n", filepath.Base(dir), tests, need)
	}
}
