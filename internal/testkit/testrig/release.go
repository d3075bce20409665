package testrig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Release is the commit that later ones must stay compatible with. The Makefile
// names it too.
const Release = "40058ff52c5adc8267fc4304c646d89577304645"

var released struct {
	once sync.Once
	dir  string
	err  error
}

// ReleasedBaton returns the path of the command as it was at [Release], which it
// builds once. It skips the test in a clone without that commit, and never fetches it.
func ReleasedBaton(t testing.TB) string {
	t.Helper()
	root := Root(t)
	// In a partial clone the commit may be there without its files.
	source, err := output(localGit(root, "archive", Release))
	if err != nil {
		skip(t, "the released commit, which `git fetch --unshallow` brings", err)
	}
	released.once.Do(func() {
		if released.dir, released.err = os.MkdirTemp("", "baton-released-"); released.err == nil {
			released.err = build(source, released.dir)
		}
	})
	Check(t, released.err)
	return filepath.Join(released.dir, "baton")
}

// localGit may use no transport, so that a partial clone cannot ask its remote.
func localGit(dir string, args ...string) *exec.Cmd {
	git := exec.Command("git", args...)
	git.Dir, git.Env = dir, append(os.Environ(), "GIT_ALLOW_PROTOCOL=none")
	return git
}

// build uses -trimpath, so that the build cache serves it from any directory.
func build(archive []byte, dir string) error {
	unpack := exec.Command("tar", "-xf", "-", "-C", dir)
	unpack.Stdin = bytes.NewReader(archive)
	if _, err := output(unpack); err != nil {
		return err
	}
	compile := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", "baton", "./cmd/baton")
	compile.Dir, compile.Env = dir, append(os.Environ(), "GOWORK=off")
	_, err := output(compile)
	return err
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout, nil
}

func removeReleased() {
	if released.dir != "" {
		_ = os.RemoveAll(released.dir)
	}
}
