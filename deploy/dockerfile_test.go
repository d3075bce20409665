package deploy

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// findLine returns what a pattern captures from a whole line of a file.
func findLine(t *testing.T, file, pattern string) []string {
	t.Helper()
	match := regexp.MustCompile("(?m)^" + pattern + "$").FindStringSubmatch(string(readFile(t, file)))
	if match == nil {
		t.Fatalf("%s has no line like %s", file, pattern)
	}
	return match[1:]
}

func TestTheImageIsBuiltWithTheModulesVersionOfGo(t *testing.T) {
	t.Parallel()
	image, module := findLine(t, "../Dockerfile", `FROM golang:(\S+) .*`)[0], findLine(t, "../go.mod", `go (\d+\.\d+).*`)[0]
	if image != module {
		t.Errorf("the Dockerfile has Go %s, and go.mod has %s", image, module)
	}
}

// The image has no C library. Go links statically unless the program uses cgo, and listing
// its packages shows that without compiling them all a second time.
func TestTheImageRunsAStaticBatonAsANumberedUser(t *testing.T) {
	t.Parallel()
	build := findLine(t, "../Dockerfile", `RUN (.*)go build -trimpath -o (\S+) (\S+)`)
	variables, binary, pkg := strings.Fields(build[0]), regexp.QuoteMeta(build[1]), build[2]
	list := exec.Command("go", "list", "-deps", pkg)
	list.Dir, list.Env = "..", append(append(os.Environ(), "GOOS=linux", "CGO_ENABLED=1"), variables...) // as in the golang image
	packages, err := list.Output()
	testrig.Check(t, err)
	if !strings.HasSuffix(string(packages), "/cmd/baton\n") {
		t.Errorf("%s is not the command", pkg)
	}
	if strings.Contains(string(packages), "runtime/cgo\n") {
		t.Error("the build uses cgo, so the command would need a C library")
	}
	findLine(t, "../Dockerfile", `COPY --from=build `+binary+` `+binary)
	findLine(t, "../Dockerfile", `ENTRYPOINT \["`+binary+`"\]`)
	findLine(t, "../Dockerfile", `USER [1-9]\d*:\d+`)
}

func TestTheImageHasCertificatesWhereGoLooksForThem(t *testing.T) {
	t.Parallel()
	root, err := exec.Command("go", "env", "GOROOT").Output()
	testrig.Check(t, err)
	searched := string(readFile(t, filepath.Join(strings.TrimSpace(string(root)), "src/crypto/x509/root_linux.go")))
	copied := findLine(t, "../Dockerfile", `FROM scratch\n(?:.*\n)*COPY --from=build (\S+\.crt) (\S+)/`)
	for _, file := range []string{copied[0], path.Join(copied[1], path.Base(copied[0]))} {
		if !strings.Contains(searched, strconv.Quote(file)) {
			t.Errorf("Go does not look for certificates in %s", file)
		}
	}
}

// Without a tracked file, the build fails or its version says "+dirty".
func TestDockerIgnoresOnlyWhatGitIgnores(t *testing.T) {
	t.Parallel()
	var ignored []string
	for _, pattern := range strings.Fields(string(readFile(t, "../.gitignore"))) {
		// Docker's patterns start at the root, and git's match at any depth unless they have a slash.
		if pattern = strings.TrimSuffix(pattern, "/"); !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		ignored = append(ignored, strings.TrimPrefix(pattern, "/"))
	}
	for line := range strings.Lines(string(readFile(t, "../.dockerignore"))) {
		if pattern := strings.TrimSpace(line); pattern != "" && pattern[0] != '#' && !slices.Contains(ignored, pattern) {
			t.Errorf(".dockerignore has %s, and .gitignore does not", pattern)
		}
	}
}
