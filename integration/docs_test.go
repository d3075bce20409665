package integration

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

var (
	goFence  = regexp.MustCompile("(?m)^[ \t]*```go\\b")
	goBlock  = regexp.MustCompile("(?ms)^[ \t]*```go\\b[^\n]*\n(.*?)^[ \t]*```")
	testFile = regexp.MustCompile(`(?m)^\s*(package \w+_test$|func Test)`)
	program  = regexp.MustCompile(`(?m)^\s*package main$`)
)

// readPage takes a path from the repository's root.
func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testrig.Root(t), name))
	testrig.Check(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// allPages returns the text of each page of the manual and of the repository's root, by its path.
func allPages(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		names, err := fs.Glob(os.DirFS(testrig.Root(t)), pattern)
		testrig.Check(t, err)
		for _, name := range names {
			pages[name] = readPage(t, name)
		}
	}
	return pages
}

// blockUnder returns the first block in a language after a heading of a page.
func blockUnder(t *testing.T, page, heading, language string) string {
	t.Helper()
	_, section, _ := strings.Cut(readPage(t, page), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	_, block, found := strings.Cut(section, "\n```"+language+"\n")
	if !found {
		t.Fatalf("%s has no %s block under %q", page, language, heading)
	}
	block, _, _ = strings.Cut(block, "```")
	return block
}

// docsModule is a user's module with the same requirements as Baton, and Baton.
func docsModule(t *testing.T) shell {
	t.Helper()
	root, sh := testrig.Root(t), offlineShell(t)
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(root, name))
		testrig.Check(t, err)
		sh.write(name, string(content))
	}
	sh.run("go", "mod", "edit", "-module", "example.test/docs", "-require", module+"@v0.0.0", "-replace", module+"="+root)
	return sh
}

// addBlocks makes a package of each Go block in a page, and returns how many there are.
func (s shell) addBlocks(page, text string) int {
	s.t.Helper()
	blocks := goBlock.FindAllStringSubmatchIndex(text, -1)
	if fences := len(goFence.FindAllString(text, -1)); fences != len(blocks) {
		s.t.Errorf("%s opens %d Go blocks and closes %d", page, fences, len(blocks))
	}
	for _, at := range blocks {
		code, line := text[at[2]:at[3]], 1+strings.Count(text[:at[2]], "\n")
		file := "block.go"
		if testFile.MatchString(code) {
			file = "block_test.go"
		} else if program.MatchString(code) && !strings.Contains(code, "func main()") {
			s.t.Errorf("%s:%d: the program has no main function", page, line)
		}
		s.write(fmt.Sprintf("%s-line-%d/%s", page, line, file), code)
	}
	return len(blocks)
}

// compile stops short of linking, which takes a second a program.
func (s shell) compile() (string, error) {
	return s.try("go", "list", "-buildvcs=false", "-export", "-test", "-f", "{{/* nothing */}}", "./...")
}

func TestEveryGoBlockInTheDocsCompiles(t *testing.T) {
	t.Parallel()
	sh, blocks := docsModule(t), 0
	for name, text := range allPages(t) {
		blocks += sh.addBlocks(filepath.Base(name), text)
	}
	if output, err := sh.compile(); err != nil || blocks == 0 {
		t.Fatalf("compiling %d blocks: %v\n%s", blocks, err, output)
	}

	// The check can fail, in a program and in a test.
	sh.addBlocks("wrong.md", "```go\npackage main\nfunc main() { inProgram() }\n```\n```go\npackage a_test\nvar _ = inTest\n```\n")
	if output, err := sh.compile(); err == nil || !strings.Contains(output, "inProgram") || !strings.Contains(output, "inTest") {
		t.Errorf("two wrong blocks gave %v:\n%s", err, output)
	}
}

var releasedExamples = filepath.Join("testdata", "released", "examples.md")

func TestTheReleasedManualsExamplesStillCompile(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(releasedExamples)
	testrig.Check(t, err)
	if !strings.Contains(string(text), testrig.Release[:7]) {
		t.Errorf("%s is not of the latest release: record that, as the README beside it says", releasedExamples)
	}
	sh := docsModule(t)
	blocks := sh.addBlocks(filepath.Base(releasedExamples), strings.ReplaceAll(string(text), "\r\n", "\n"))
	if output, err := sh.compile(); err != nil || blocks == 0 {
		t.Errorf("compiling %d examples: %v\n%s\nIf the break is meant, give the upgrade step in CHANGELOG.md and take that step in %s.", blocks, err, output, releasedExamples)
	}
}

var codeLink = regexp.MustCompile("\\[`(?:(\\w+)\\.)?(\\w+)`\\]\\(\\.\\./([\\w/]+\\.go)\\)")

func TestTheArchitecturesLinksLeadToWhatTheyName(t *testing.T) {
	root, page := testrig.Root(t), readPage(t, "docs/architecture.md")
	links := codeLink.FindAllStringSubmatch(page, -1)
	if all := strings.Count(page, ".go)"); len(links) != all || all == 0 {
		t.Errorf("%d of the %d links to code name a declaration", len(links), all)
	}
	for _, link := range links {
		receiver, name, file := link[1], link[2], link[3]
		declaration := `(?m)^(func|var|type) ` + name + `\b`
		if receiver != "" {
			declaration = `(?m)^func \(\w+ \*?` + receiver + `\b[^)]*\) ` + name + `\(`
		}
		if source, err := os.ReadFile(filepath.Join(root, file)); !regexp.MustCompile(declaration).Match(source) {
			t.Errorf("%s is not declared there (%v)", link[0], err)
		}
	}
}
