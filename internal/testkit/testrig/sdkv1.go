package testrig

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// SDKv1Dir returns the directory of the module that runs version 1 of the official Go
// processor. It skips the test if that module's dependencies are not in the module
// cache, and never fetches them.
func SDKv1Dir(t testing.TB) string {
	t.Helper()
	cached := exec.Command("go", "mod", "download")
	cached.Dir, cached.Env = filepath.Join(Root(t), "integration", "testdata", "sdkv1"), append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if _, err := output(cached); err != nil {
		skip(t, "version 1 of the Go SDK, which `make test` downloads", err)
	}
	return cached.Dir
}
