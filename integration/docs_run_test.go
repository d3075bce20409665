package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestTheManualsTestOfAHandlerPasses(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(testrig.Root(t), "docs", "library.md"))
	testrig.Check(t, err)
	_, section, _ := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), "\n## Testing a handler\n")
	section, _, _ = strings.Cut(section, "\n## ")
	sh := docsModule(t)
	sh.addBlocks("library.md", section)
	if output, err := sh.try("go", "test", "-buildvcs=false", "-v", "-timeout", "1m", "./..."); err != nil || !strings.Contains(output, "--- PASS") {
		t.Errorf("the manual's test did not pass: %v\n%s", err, output)
	}
}
