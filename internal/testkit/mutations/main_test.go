package main

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These take a moment, where the mutations take a minute to find the same.

func TestEveryMutationStillApplies(t *testing.T) {
	t.Chdir("../../..")
	names := map[string]bool{}
	for _, m := range all {
		if _, err := plan("", []mutation{m}); err != nil {
			t.Error(err)
		}
		if names[m.name] {
			t.Errorf("%s: another mutation has this name, so both would be in effect", m.name)
		}
		names[m.name] = true
		files, _ := filepath.Glob(m.dir() + "/*_test.go")
		if !slices.ContainsFunc(files, func(file string) bool { return strings.Contains(read(t, file), "func "+m.test+"(") }) {
			t.Errorf("%s: package %s has no %s", m.name, m.dir(), m.test)
		}
	}
}

func TestEveryRuleIsInTheGuaranteesAndTestedWhereItsCodeIs(t *testing.T) {
	t.Chdir("../../..")
	guarantees, _, _ := strings.Cut(read(t, "docs/guarantees.md"), "## How it is checked")
	guarantees = strings.Join(strings.Fields(guarantees), " ")
	for _, m := range all {
		if !strings.Contains(guarantees, m.rule) {
			t.Errorf("%s: docs/guarantees.md no longer says %q", m.name, m.rule)
		}
		if home := path.Dir(m.edits[0].file); m.rule != "" && m.dir() != home {
			t.Errorf("%s: its test is in %s, and its code in %s", m.name, m.dir(), home)
		}
	}
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
