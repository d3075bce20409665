//go:build unix

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// newWorkerModule starts a user's module, which does not yet require Baton.
func (s shell) newWorkerModule() {
	s.t.Helper()
	source, err := os.ReadFile(filepath.Join("testdata", "worker", "main.go"))
	testrig.Check(s.t, err)
	s.write("main.go", string(source))
	s.run("go", "mod", "init", "example.test/worker")
}

func (s shell) wantWorkerToRead() {
	s.t.Helper()
	s.run("go", "build", "-buildvcs=false", "-o", "worker", ".")
	e := emulator.StartForTest(s.t, nil)
	testrig.Check(s.t, e.Append("2", []byte("order 1")))
	if output := s.with(e.Environment()...).run("./worker"); output != "order 1" {
		s.t.Errorf("the worker printed %q", output)
	}
}

// wantDemoToPass relies on the demo's own verdict, its exit status.
func (s shell) wantDemoToPass(baton string) {
	s.t.Helper()
	output := strings.ToLower(s.run(baton, "demo", "--duration", "2s"))
	for _, want := range []string{"crash", "lost", "repeated"} {
		if !strings.Contains(output, want) {
			s.t.Errorf("the demo does not mention %q:\n%s", want, output)
		}
	}
}

func TestAProgramOutsideImportsTheLibraryFromACheckout(t *testing.T) {
	t.Parallel()
	sh := offlineShell(t)
	sh.newWorkerModule()
	sh.run("go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+testrig.Root(t))
	sh.run("go", "get", ".")
	sh.wantWorkerToRead()
}

func TestABuiltBinaryRunsItsDemoOutsideTheCheckoutWithNothingElse(t *testing.T) {
	t.Parallel()
	emulatorSlots.Hold(t)
	shell{t, t.TempDir(), []string{"PATH="}}.wantDemoToPass(testrig.Baton(t))
}

func TestTheCommandInstallsAndTheLibraryImportsFromAGitURL(t *testing.T) {
	t.Parallel()
	// A module cache of its own keeps the snapshot out of the user's.
	bin := t.TempDir()
	sh := offlineShell(t).with("GOMODCACHE="+t.TempDir(), "GOBIN="+bin, "GOPRIVATE="+module)
	sh.run("git", "config", "--global", "url."+sh.publishCheckout()+".insteadOf", "https://"+module)

	sh.run("go", "install", module+"/cmd/baton@main")
	baton := filepath.Join(bin, "baton")
	if version := sh.run(baton, "version"); !strings.Contains(version, "v0.0.0-") {
		t.Errorf("the installed command's version is %q; want the commit's pseudo-version", version)
	}
	sh.wantDemoToPass(baton)

	sh.newWorkerModule()
	sh.run("go", "get", module+"/processor@main")
	sh.wantWorkerToRead()
}
