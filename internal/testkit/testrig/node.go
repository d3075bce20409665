package testrig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// requireNode names the variable that turns a skip for want of Node into a failure.
const requireNode = "BATON_REQUIRE_NODE"

var skipped struct {
	sync.Mutex
	tests int
}

// NodeDir returns the directory with the pinned npm packages. Without them, or
// without Node, it skips the test.
func NodeDir(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(Root(t), "integration", "testdata", "node")
	_, err := exec.LookPath("node")
	if err == nil {
		_, err = os.Stat(filepath.Join(dir, "node_modules", ".package-lock.json"))
	}
	if err == nil {
		return dir
	}
	if os.Getenv(requireNode) != "" {
		t.Fatalf("%s is set, but Node.js or the npm packages are missing: %v", requireNode, err)
	}
	skipped.Lock()
	skipped.tests++
	skipped.Unlock()
	t.Skipf("needs Node.js with Azurite and the JavaScript SDK, which `make test` installs: %v", err)
	return ""
}

// reportSkips writes to the terminal itself, because go test hides the output of
// a package that passes.
func reportSkips() {
	skipped.Lock()
	defer skipped.Unlock()
	if skipped.tests == 0 {
		return
	}
	out := os.Stdout
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer func() { _ = terminal.Close() }()
		out = terminal
	}
	dir, _ := os.Getwd()
	_, _ = fmt.Fprintf(out, "%s: skipped %d test(s) that need Azurite or the JavaScript SDK; `make test` runs them\n", filepath.Base(dir), skipped.tests)
}
