package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const simulationTest = "TestSimulation"

// errSkipped cannot happen under BATON_REQUIRE_POSTGRES, which fails the test instead.
var errSkipped = errors.New("its test needs a PostgreSQL server")

var all = slices.Concat(groupMutations, operatorMutations, tenureMutations, handlerMutations, finishMutations, untilMutations, postgresMutations)

type mutation struct {
	name string
	// rule quotes a few words of the rule of safety that it breaks, if any. They are from the
	// comments of the package that its first edit changes.
	rule  string
	edits []edit
	// test must fail with complaint in its output.
	test, complaint string
	// pkg is the directory of the test's package, if that is not processor.
	pkg string
	// checker, if set, is a complaint that the simulation must make as well.
	checker string
}

// edit replaces the one occurrence of old in file.
type edit struct{ file, old, new string }

func (m mutation) dir() string { return cmp.Or(m.pkg, "processor") }

// trials returns the mutation once for each test that must catch it.
func (m mutation) trials() []mutation {
	if m.checker == "" {
		return []mutation{m}
	}
	return []mutation{m, {name: m.name, test: simulationTest, complaint: m.checker}}
}

func main() {
	selected := slices.DeleteFunc(slices.Clone(all), func(m mutation) bool {
		return len(os.Args) > 1 && !slices.ContainsFunc(os.Args[1:], func(part string) bool { return strings.Contains(m.name, part) })
	})
	if err := run(selected); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func run(mutations []mutation) (err error) {
	dir, err := os.MkdirTemp("", "baton-mutations")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	builds, err := plan(dir, mutations)
	if err != nil {
		return err
	}
	var checks errgroup.Group
	checks.SetLimit(runtime.GOMAXPROCS(0))
	for _, b := range builds {
		if err := b.compile(); err != nil {
			return errors.Join(err, checks.Wait())
		}
		for _, m := range b.trials {
			checks.Go(func() error { return m.report(b.binary(m)) })
		}
	}
	return checks.Wait()
}

func (m mutation) report(binary string) error {
	began := time.Now()
	switch err := m.check(binary); {
	case errors.Is(err, errSkipped):
		fmt.Printf("skipped     %s: %v\n", m.name, err)
	case err != nil:
		fmt.Printf("NOT CAUGHT  %s: %v\n", m.name, err)
		return errors.New("not every mutation was caught")
	default:
		fmt.Printf("caught      %s, by %s (%.1fs)\n", m.name, m.test, time.Since(began).Seconds())
	}
	return nil
}

func (m mutation) check(binary string) error {
	args := []string{"-test.timeout=5m", "-test.run=^" + m.test + "$"}
	if m.test == simulationTest {
		args = append(args, "-seeds=2000", "-until="+m.complaint)
	} else {
		args = append(args, "-test.v") // which shows a skip
	}
	test := exec.Command(binary, args...)
	test.Dir = m.dir()
	test.Env = append(test.Environ(), switchVariable+"="+m.name)
	output, err := test.CombinedOutput()
	switch {
	case err == nil && strings.Contains(string(output), "--- SKIP: "+m.test+" "):
		return errSkipped
	case err == nil:
		return fmt.Errorf("%s passed", m.test)
	case strings.Contains(string(output), "panic: test timed out"):
		return fmt.Errorf("%s timed out", m.test)
	case !strings.Contains(string(output), m.complaint):
		return fmt.Errorf("%s did not fail with %q:\n%.2000s", m.test, m.complaint, output)
	}
	return nil
}
