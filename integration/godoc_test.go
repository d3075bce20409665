package integration

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// readDoc returns the documentation of the package in dir, and the examples in its tests.
func readDoc(t *testing.T, dir string) (*doc.Package, []*doc.Example) {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, "*.go"))
	testrig.Check(t, err)
	positions := token.NewFileSet()
	var sources, tests []*ast.File
	for _, name := range names {
		file, err := parser.ParseFile(positions, name, nil, parser.ParseComments)
		testrig.Check(t, err)
		if strings.HasSuffix(name, "_test.go") {
			tests = append(tests, file)
		} else {
			sources = append(sources, file)
		}
	}
	pkg, err := doc.NewFromFiles(positions, sources, dir)
	testrig.Check(t, err)
	return pkg, doc.Examples(tests...)
}

func TestEveryPublicPackageHasACommentAndAnExample(t *testing.T) {
	t.Parallel()
	for path := range importsByPackage(t) {
		if within(path, "integration") || slices.Contains(strings.Split(path, "/"), "internal") {
			continue
		}
		pkg, examples := readDoc(t, filepath.Join(testrig.Root(t), path))
		if pkg.Name == "main" || len(pkg.Types)+len(pkg.Funcs) == 0 {
			continue // nothing to call
		}
		if opening := "Package " + pkg.Name + " "; !strings.HasPrefix(pkg.Doc, opening) {
			t.Errorf("%s needs a package comment that starts with %q", path, opening)
		}
		if len(examples) == 0 {
			t.Errorf("%s needs an Example function", path)
		}
	}
}
