package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
)

func TestTheShortestDemoStillDoesEveryStep(t *testing.T) {
	t.Parallel()
	output := newWorld(t, emulator.Options{}).run("demo", "--duration", "1ms").succeeds().out.String()
	for _, pattern := range []string{
		`start +[1-9]\d* +0 +0\n`, `join +[1-9]\d* +0 +0\n`, `retire +[1-9]\d* +0 +0\n`, `crash +[1-9]\d* +0 +\d+\n`,
		`s (  [CD]){12}\n\nPHASE`, `Every promise held`, `skip +[1-9]\d* +0 +0\n`, `skipped 1 event\.`,
		`status: partition 5 is held at event \d+: .*not a number`, `peek: event \d+ has the body "oops"`, `handled [1-9]\d* events`,
	} {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("nothing matches %s in:\n%s", pattern, output)
		}
	}
}

func TestAnInterruptedDemoClaimsNothing(t *testing.T) {
	t.Parallel()
	c := newWorld(t, emulator.Options{}).run("demo", "--duration", "1h")
	until(t, "a worker reads", func() bool { return strings.Contains(c.out.String(), "  A  ") })
	c.signal()
	if output := c.fails("baton: ").out.String(); strings.Contains(output, "promise") {
		t.Errorf("it concluded:\n%s", output)
	}
}
