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
	once      sync.Once
	dir, path string
	err       error
}

// ReleasedBaton returns the path of the command as it was at [Release], which it
// builds once. It skips the test in a clone without that commit, and never fetches it.
func ReleasedBaton(t testing.TB) string {
	t.Helper()
	// In a partial clone the commit may be there without its files.
	source, err := Source(Release)
	if err != nil {
		skip(t, "the released commit, which `git fetch --unshallow` brings", err)
	}
	released.once.Do(func() {
		if released.dir, released.err = os.MkdirTemp("", "baton-released-"); released.err == nil {
			released.path, released.err = source.Build("./cmd/baton", released.dir)
		}
	})
	Check(t, released.err)
	return released.path
}

// Archive is the files of a commit.
type Archive []byte

// Source reads a commit of the clone that holds the working directory.
func Source(commit string) (Archive, error) {
	root, err := output(localGit("", "rev-parse", "--show-toplevel"))
	if err != nil {
		return nil, err
	}
	return output(localGit(string(bytes.TrimSpace(root)), "archive", "--end-of-options", commit))
}

// localGit may use no transport, so that a partial clone cannot ask its remote.
func localGit(dir string, args ...string) *exec.Cmd {
	git := exec.Command("git", args...)
	git.Dir, git.Env = dir, append(os.Environ(), "GIT_ALLOW_PROTOCOL=none")
	return git
}

// Build unpacks the files into an empty directory, builds one program there and returns its
// path. It uses -trimpath, so that the build cache serves it from any directory.
func (a Archive) Build(program, dir string) (string, error) {
	unpack := exec.Command("tar", "-xf", "-", "-C", dir)
	unpack.Stdin = bytes.NewReader(a)
	if _, err := output(unpack); err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(program))
	compile := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", path, program)
	compile.Dir, compile.Env = dir, append(os.Environ(), "GOWORK=off")
	_, err := output(compile)
	return path, err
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
