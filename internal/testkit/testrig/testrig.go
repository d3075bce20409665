// Package testrig is what the tests over real sockets share: Azurite, PostgreSQL, a loopback
// proxy that breaks on demand, a fake credential, the released command, and
// waiting on a condition. Only tests import it.
package testrig

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Patience bounds every wait. It is no measure of speed: only a test that fails
// uses it up.
const Patience = 90 * time.Second

// parallelTests replaces go test's default of one test a core. These tests mostly
// wait, and the costly ones queue for a slot of their own kind.
const parallelTests = "64"

// Main runs a package's tests, stops their servers and reports what was skipped. It
// returns the exit code.
func Main(m *testing.M) int {
	flag.Parse()
	chosen := false
	flag.Visit(func(f *flag.Flag) { chosen = chosen || f.Name == "test.parallel" })
	if !chosen {
		if err := flag.Set("test.parallel", parallelTests); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	defer reportSkips()
	defer removeBuilds()
	defer stopAzurites()
	defer stopPostgres()
	return m.Run()
}

// Await polls check until it returns nil. When patience runs out, the test fails
// with check's last error.
func Await(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(pause)
	}
}

// Until polls until holds is true.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	Await(t, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("not yet true that %s", what)
	})
}

// Receive returns the next value of ch, or fails the test when patience runs out.
func Receive[T any](t testing.TB, what string, ch <-chan T) T {
	t.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

// Slots bounds how many tests of one kind run at once. Processors poll while they
// wait, so too many on a small machine slow each other until their deadlines pass.
type Slots chan struct{}

// Hold waits for a slot, and keeps it until the test ends.
func (s Slots) Hold(t testing.TB) {
	s <- struct{}{}
	t.Cleanup(func() { <-s })
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Root returns the directory of the module under test.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	Check(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("there is no go.mod above the working directory")
	return ""
}
