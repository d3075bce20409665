package main

import (
	"go/parser"
	"go/token"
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

func TestEveryRuleIsStatedAndTestedWhereItsCodeIs(t *testing.T) {
	t.Chdir("../../..")
	comments := map[string]string{} // by package
	for _, m := range all {
		if m.rule == "" {
			continue
		}
		home := path.Dir(m.edits[0].file)
		if comments[home] == "" {
			comments[home] = commentsOf(t, home)
		}
		if !strings.Contains(comments[home], m.rule) {
			t.Errorf("%s: the comments of %s no longer say %q", m.name, home, m.rule)
		}
		if m.dir() != home {
			t.Errorf("%s: its test is in %s, and its code in %s", m.name, m.dir(), home)
		}
	}
}

func TestWordsInCodeOrInATestStateNoRule(t *testing.T) {
	dir := t.TempDir()
	for name, source := range map[string]string{
		"a.go":      "package a\n\n// A rule may\n// span lines.\nconst text = `words in code`\n",
		"a_test.go": "package a\n\n// Words in a test.\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got := commentsOf(t, dir); got != "A rule may span lines." {
		t.Errorf("the comments are %q", got)
	}
}

// commentsOf returns the comments of a package outside its tests, each on a line of its own.
func commentsOf(t *testing.T, dir string) string {
	t.Helper()
	var comments []string
	files, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, name := range files {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, comment := range file.Comments {
			comments = append(comments, strings.Join(strings.Fields(comment.Text()), " "))
		}
	}
	return strings.Join(comments, "\n")
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
