package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// switchVariable names, in a test's environment, the mutation that is in effect.
const switchVariable = "BATON_MUTATION"

// build is the test binaries of some mutations. Compiling takes far longer than testing, so
// mutations share one: each puts an edited copy of a function's body behind a switch.
type build struct {
	dir     string
	trials  []mutation
	splices map[string][]splice // by file
}

// splice replaces a range of a file's bytes.
type splice struct {
	from, to int
	text     string
	switched bool
}

// plan gives a mutation a build of its own if it edits something outside a function.
func plan(dir string, mutations []mutation) ([]*build, error) {
	var builds []*build
	add := func() *build {
		builds = append(builds, &build{dir: filepath.Join(dir, strconv.Itoa(len(builds))), splices: map[string][]splice{}})
		return builds[len(builds)-1]
	}
	shared := add()
	for _, m := range mutations {
		b, splices := shared, map[string]splice{}
		for _, e := range m.edits {
			s, err := e.splice(m.name)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", m.name, err)
			}
			if _, twice := splices[e.file]; twice {
				return nil, fmt.Errorf("%s: it has two edits of %s", m.name, e.file)
			}
			if splices[e.file] = s; !s.switched && b == shared {
				b = add()
			}
		}
		b.trials = append(b.trials, m.trials()...)
		for file, s := range splices {
			b.splices[file] = append(b.splices[file], s)
		}
	}
	return builds, nil
}

func (e edit) splice(name string) (splice, error) {
	content, err := os.ReadFile(e.file)
	if err != nil {
		return splice{}, err
	}
	source := string(content)
	if count := strings.Count(source, e.old); count != 1 {
		return splice{}, fmt.Errorf("%s has %q %d times: update the mutation", e.file, e.old, count)
	}
	file, err := parser.ParseFile(token.NewFileSet(), e.file, source, parser.SkipObjectResolution)
	if err != nil {
		return splice{}, err
	}
	offset := func(p token.Pos) int { return int(p - file.FileStart) }
	from := strings.Index(source, e.old)
	to := from + len(e.old)
	for _, declaration := range file.Decls {
		f, ok := declaration.(*ast.FuncDecl)
		if !ok || from <= offset(f.Body.Lbrace) || to > offset(f.Body.Rbrace) {
			continue
		}
		// The text from the end of the parameters has the results and the body.
		call := "func()" + source[offset(f.Type.Params.End()):from] + e.new + source[to:offset(f.End())] + "()"
		if f.Type.Results == nil {
			call += "\nreturn"
		} else {
			call = "return " + call
		}
		top := offset(f.Body.Lbrace) + 1
		return splice{top, top, fmt.Sprintf("\nif %s == %q {\n%s\n}\n", switchOf(e.file), name, call), true}, nil
	}
	return splice{from, to, e.new, false}, nil
}

// switchOf names the variable that holds the switch in a file.
func switchOf(file string) string { return fmt.Sprintf("mutation%x", filepath.Base(file)) }

func mutate(file string, splices []splice) ([]byte, error) {
	source, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	clause, err := parser.ParseFile(token.NewFileSet(), file, source, parser.PackageClauseOnly)
	if err != nil {
		return nil, err
	}
	top := int(clause.Name.End() - clause.FileStart)
	splices = append(slices.Clone(splices), splice{from: top, to: top, text: `; import mutationos "os"`})
	slices.SortFunc(splices, func(a, b splice) int { return cmp.Compare(b.from, a.from) })
	for _, s := range splices {
		source = slices.Replace(source, s.from, s.to, []byte(s.text)...)
	}
	return fmt.Appendf(source, "\nvar %s = mutationos.Getenv(%q)\n", switchOf(file), switchVariable), nil
}

func (b *build) writeOverlay() (string, error) {
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return "", err
	}
	mutants := map[string]string{}
	for file, splices := range b.splices {
		mutant, err := mutate(file, splices)
		if err != nil {
			return "", err
		}
		mutants[file] = filepath.Join(b.dir, strings.ReplaceAll(file, "/", "-"))
		if err := os.WriteFile(mutants[file], mutant, 0o600); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{mutants})
	if err != nil {
		return "", err
	}
	path := filepath.Join(b.dir, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o600)
}

func (b *build) compile() error {
	if len(b.trials) == 0 {
		return nil
	}
	overlay, err := b.writeOverlay()
	if err != nil {
		return err
	}
	args := []string{"test", "-c", "-o", b.dir + "/", "-overlay", overlay, "-vet=off", "-ldflags=-s -w"}
	for _, m := range b.trials {
		if !slices.Contains(args, "./"+m.dir()) {
			args = append(args, "./"+m.dir())
		}
	}
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("a mutation does not compile: %w\n%s", err, output)
	}
	return nil
}

func (b *build) binary(m mutation) string {
	return filepath.Join(b.dir, filepath.Base(m.dir())+".test")
}
