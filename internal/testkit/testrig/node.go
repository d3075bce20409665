package testrig

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// requireNode names the variable that turns a skip for want of Node into a failure.
const requireNode = "BATON_REQUIRE_NODE"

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
	skip(t, "Node.js with Azurite and the JavaScript SDK, which `make test` installs", err)
	return ""
}
