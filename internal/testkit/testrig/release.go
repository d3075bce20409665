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

// The released commits. What each of them stored must still open.
const (
	// FirstRelease knows nothing of suspensions, loads, hints or PostgreSQL.
	FirstRelease = "40058ff52c5adc8267fc4304c646d89577304645"
	// Release is the latest. A rolling deploy from it, and back, must work.
	Release = "e8a04879a3f36596b90366b4085188d300a2cebb"
)

// released has a *build for each commit that a test has asked for.
var released sync.Map

type build struct {
	once      sync.Once
	dir, path string
	err       error
}

// ReleasedBaton returns the path of the command as it was at a commit, which it
// builds once. It skips the test in a clone without that commit, and never fetches it.
func ReleasedBaton(t testing.TB, commit string) string {
	t.Helper()
	// In a partial clone the commit may be there without its files.
	source, err := sourceOf(commit)
	if err != nil {
		skip(t, "a released commit, which `git fetch --unshallow` brings", err)
	}
	entry, _ := released.LoadOrStore(commit, new(build))
	b := entry.(*build)
	b.once.Do(func() {
		if b.dir, b.err = os.MkdirTemp("", "baton-released-"); b.err == nil {
			b.path, b.err = source.Build("./cmd/baton", b.dir)
		}
	})
	Check(t, b.err)
	return b.path
}

// archive is the files of a commit.
type archive []byte

// sourceOf reads a commit of the clone that holds the working directory.
func sourceOf(commit string) (archive, error) {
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
func (a archive) Build(program, dir string) (string, error) {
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
	for _, b := range released.Range {
		_ = os.RemoveAll(b.(*build).dir)
	}
}
