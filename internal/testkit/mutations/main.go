// Command mutations shows that the tests can fail. It breaks one behaviour at a
// time, in a build overlay that leaves the files alone, and requires the named
// test to notice. Run it from the root of the module. Arguments select the
// mutations whose names contain one of them.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// errSkipped cannot happen under BATON_REQUIRE_POSTGRES, which fails the test instead.
var errSkipped = errors.New("its test needs a PostgreSQL server")

var all = slices.Concat(groupMutations, operatorMutations, tenureMutations, handlerMutations, postgresMutations)

func main() {
	survivors, selection := 0, os.Args[1:]
	for _, m := range all {
		if len(selection) > 0 && !slices.ContainsFunc(selection, func(part string) bool { return strings.Contains(m.name, part) }) {
			continue
		}
		began := time.Now()
		if err := m.check(); errors.Is(err, errSkipped) {
			fmt.Printf("skipped     %s: %v\n", m.name, err)
		} else if err != nil {
			survivors++
			fmt.Printf("NOT CAUGHT  %s: %v\n", m.name, err)
		} else {
			fmt.Printf("caught      %s, by %s (%.1fs)\n", m.name, m.test, time.Since(began).Seconds())
		}
	}
	if survivors > 0 {
		os.Exit(1)
	}
}

type mutation struct {
	name  string
	edits []edit
	// test must fail with complaint in its output.
	test, complaint string
	// pkg is the directory of the test's package, if that is not processor.
	pkg string
}

func (m mutation) dir() string { return cmp.Or(m.pkg, "processor") }

// edit replaces the one occurrence of old in file.
type edit struct{ file, old, new string }

func (m mutation) check() (err error) {
	dir, err := os.MkdirTemp("", "baton-mutation")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	overlay, err := m.writeOverlay(dir)
	if err != nil {
		return err
	}
	args := []string{"test", "-overlay", overlay, "-vet=off", "-timeout=5m", "-run", "^" + m.test + "$", "./" + m.dir()}
	if m.test == "TestSimulation" {
		args = append(args, "-seeds=2000", "-until="+m.complaint)
	} else {
		args = append(args, "-v") // which shows a skip
	}
	output, err := exec.Command("go", args...).CombinedOutput()
	switch {
	case err == nil && strings.Contains(string(output), "--- SKIP: "+m.test):
		return errSkipped
	case err == nil:
		return fmt.Errorf("%s passed", m.test)
	case !strings.Contains(string(output), m.complaint):
		return fmt.Errorf("%s did not fail with %q:\n%.2000s", m.test, m.complaint, output)
	}
	return nil
}

func (m mutation) writeOverlay(dir string) (string, error) {
	mutants := map[string]string{}
	for i, e := range m.edits {
		source, err := os.ReadFile(e.file)
		if err != nil {
			return "", err
		}
		if count := strings.Count(string(source), e.old); count != 1 {
			return "", fmt.Errorf("%s has %q %d times: update the mutation", e.file, e.old, count)
		}
		mutants[e.file] = filepath.Join(dir, fmt.Sprintf("mutant%d.go", i))
		if err := os.WriteFile(mutants[e.file], []byte(strings.Replace(string(source), e.old, e.new, 1)), 0o600); err != nil {
			return "", err
		}
	}
	path := filepath.Join(dir, "overlay.json")
	overlay, err := json.Marshal(struct{ Replace map[string]string }{mutants})
	return path, errors.Join(err, os.WriteFile(path, overlay, 0o600))
}
