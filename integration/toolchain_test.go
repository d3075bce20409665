package integration

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

const module = "github.com/ehbaton/baton"

// shell runs commands in one directory.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) in(dir string) shell {
	s.dir = dir
	return s
}

func (s shell) with(variables ...string) shell {
	s.env = slices.Concat(s.env, variables)
	return s
}

func (s shell) try(program string, args ...string) (string, error) {
	// The compiler takes every core that it can get, and other tests have leases to keep.
	if nice, err := exec.LookPath("nice"); err == nil && program == "go" {
		program, args = nice, append([]string{program}, args...)
	}
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	output, err := s.try(program, args...)
	if err != nil {
		s.t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return output
}

func (s shell) write(name, content string) {
	s.t.Helper()
	name = filepath.Join(s.dir, name)
	testrig.Check(s.t, os.MkdirAll(filepath.Dir(name), 0o755))
	testrig.Check(s.t, os.WriteFile(name, []byte(content), 0o644))
}

// offlineShell is in an empty directory. Its go command takes dependencies only
// from this machine's module cache, and its git reads only file URLs.
func offlineShell(t *testing.T) shell {
	t.Helper()
	toolchainSlots.Hold(t)
	testrig.Baton(t) // downloads and compiles the dependencies
	root := shell{t, testrig.Root(t), plainEnvironment()}
	root.run("go", "mod", "graph") // downloads the go.mod files that building did not need
	cache := root.run("go", "env", "GOMODCACHE")
	return root.in(t.TempDir()).with(
		"GOPROXY=file://"+filepath.ToSlash(cache)+"/cache/download", "GOSUMDB=off", "GOWORK=off", "GOFLAGS=-trimpath -modcacherw",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+filepath.Join(t.TempDir(), "gitconfig"))
}

// publishCheckout commits the working tree to a new repository, and returns its URL.
func (s shell) publishCheckout() string {
	s.t.Helper()
	repository, source := s.in(s.t.TempDir()), os.DirFS(testrig.Root(s.t))
	testrig.Check(s.t, fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", ".tools", "node_modules"}, entry.Name()) {
			return fs.SkipDir
		}
		// In a linked worktree .git is a file, and a copy would commit to the real repository.
		if !entry.Type().IsRegular() || entry.Name() == ".git" {
			return nil
		}
		content, err := fs.ReadFile(source, name)
		repository.write(name, string(content))
		return err
	}))
	repository.run("git", "init", "--initial-branch", "main")
	repository.run("git", "add", ".")
	repository.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "--message", "Snapshot")
	return "file://" + filepath.ToSlash(repository.dir)
}
