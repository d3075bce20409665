package testrig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// The released commits. What each of them stored must still open.
const (
	// FirstRelease knows nothing of suspensions, loads, hints or PostgreSQL.
	FirstRelease = "40058ff52c5adc8267fc4304c646d89577304645"
	// Release is the latest. A rolling deploy from it, and back, must work.
	Release = "e8a04879a3f36596b90366b4085188d300a2cebb"
)

// ReleasedBaton returns the path of the command as it was at a commit, which it
// builds once. It skips the test in a clone without that commit, and never fetches it.
func ReleasedBaton(t testing.TB, commit string) string {
	t.Helper()
	// In a partial clone the commit may be there without its files.
	source, err := sourceOf(commit)
	if err != nil {
		skip(t, "a released commit, which `git fetch --unshallow` brings", err)
	}
	return buildOnce(t, commit, func(dir string) (string, error) { return source.Build("./cmd/baton", dir) })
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

// Build unpacks the files into an empty directory, builds one program there and returns its path.
func (a archive) Build(program, dir string) (string, error) {
	unpack := exec.Command("tar", "-xf", "-", "-C", dir)
	unpack.Stdin = bytes.NewReader(a)
	if _, err := output(unpack); err != nil {
		return "", err
	}
	return compile(dir, program, dir)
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
