package integration

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

var (
	anyBlock     = regexp.MustCompile("(?ms)^```.*?^```")
	pageLink     = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`) // one with a colon leaves the repository
	pageHeading  = regexp.MustCompile(`(?m)^#+ (.+)`)
	notInAnchors = regexp.MustCompile(`[^\w -]`)
)

// anchors are the names that GitHub gives a page's headings.
func anchors(text string) (names []string) {
	for _, heading := range pageHeading.FindAllStringSubmatch(anyBlock.ReplaceAllString(text, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkInTheDocsLeadsToAFileAndAHeading(t *testing.T) {
	pages, links := allPages(t), 0
	for name, text := range pages {
		for _, link := range pageLink.FindAllStringSubmatch(anyBlock.ReplaceAllString(text, ""), -1) {
			links++
			target, anchor := name, link[2]
			if link[1] != "" {
				target = path.Join(path.Dir(name), link[1])
			}
			if _, err := os.Stat(filepath.Join(testrig.Root(t), target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, target)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, which has no heading %q", name, target, anchor)
			}
		}
	}
	if links == 0 {
		t.Error("found no link")
	}
}

var (
	// A command begins a line, a span of code or a part of a pipeline, and ends where the shell takes over.
	shownCommand = regexp.MustCompile("(?m)(?:^|`|\\| )baton ([a-z][^`|>&;#\n]*)")
	shownFlag    = regexp.MustCompile(`--[a-z-]+`)
)

// The pages are those written by hand: command.md is generated, and the changelog names what is gone.
func TestEveryCommandInTheDocsHasTheFlagsThatItIsShownWith(t *testing.T) {
	t.Parallel()
	baton, sh := testrig.Baton(t), shell{t, t.TempDir(), plainEnvironment()}
	pages, helps := allPages(t), map[string]string{}
	delete(pages, "docs/command.md")
	delete(pages, "CHANGELOG.md")
	for name, text := range pages {
		for _, shown := range shownCommand.FindAllStringSubmatch(text, -1) {
			words := strings.Fields(shown[1])
			switch {
			case words[0] == "help" && len(words) > 1 && words[1] != "COMMAND":
				words = words[1:2]
			case words[0] == "checkpoints" && len(words) > 1:
				words = words[:2]
			default:
				words = words[:1]
			}
			command := strings.Join(words, " ")
			if helps[command] == "" {
				helps[command] = sh.run(baton, append([]string{"help"}, words...)...)
			}
			for _, flag := range shownFlag.FindAllString(shown[1], -1) {
				if !regexp.MustCompile(`(?m)^\s+(-\w, )?` + flag + `\s`).MatchString(helps[command]) {
					t.Errorf("%s shows %s, which baton %s does not have", name, flag, command)
				}
			}
		}
	}
	if len(helps) == 0 {
		t.Error("found no command")
	}
}
