package testrig

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Baton returns the path of the checkout's command, which it builds once.
func Baton(t testing.TB) string {
	t.Helper()
	root := Root(t)
	return buildOnce(t, root, func(dir string) (string, error) { return compile(root, "./cmd/baton", dir) })
}

// builds has a *build for each source that a test has asked for: the checkout, or a commit.
var builds sync.Map

type build struct {
	once      sync.Once
	dir, path string
	err       error
}

// buildOnce returns the program that the first caller for a source has made, in a directory that Main removes.
func buildOnce(t testing.TB, source string, makeIn func(dir string) (string, error)) string {
	t.Helper()
	entry, _ := builds.LoadOrStore(source, new(build))
	b := entry.(*build)
	b.once.Do(func() {
		if b.dir, b.err = os.MkdirTemp("", "baton-build-"); b.err == nil {
			b.path, b.err = makeIn(b.dir)
		}
	})
	Check(t, b.err)
	return b.path
}

// compile builds a module's program into dir, and returns its path. It uses -trimpath, so that
// the build cache serves it from any directory.
func compile(module, program, dir string) (string, error) {
	path := filepath.Join(dir, filepath.Base(program))
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", path, program)
	cmd.Dir, cmd.Env = module, append(os.Environ(), "GOWORK=off")
	_, err := output(cmd)
	return path, err
}

func removeBuilds() {
	for _, b := range builds.Range {
		_ = os.RemoveAll(b.(*build).dir)
	}
}
