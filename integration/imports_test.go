package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// layers is the product from the top down. A directory stands for all below it. A
// package imports only from its own layer and from later ones.
var layers = [][]string{
	{"cmd/baton"},
	{"examples"},
	{"service"},
	{"internal/logging", "internal/monitoring", "internal/preflight", "internal/settings", "internal/worker"},
	{"postgres"},
	{"admin"},
	{"processor"},
	{"partitionclient"},
	{"internal/dispatch"},
	{"ownership"},
	{"internal/tenure"},
	{"loadbalancer"},
	{"internal/amqpvalue", "internal/broker", "internal/budget", "internal/clean", "internal/connect", "internal/decode", "internal/place", "internal/proxy", "internal/records", "internal/retry", "internal/telemetry", "internal/timing"},
	{"checkpointstore"},
	{"emulator"},
}

const testkit = "internal/testkit"

func within(pkg, dir string) bool { return pkg == dir || strings.HasPrefix(pkg, dir+"/") }

// layerOf returns -1 for a package that is in none. The last match is the closest.
func layerOf(pkg string) int {
	for i, dirs := range slices.Backward(layers) {
		if slices.ContainsFunc(dirs, func(dir string) bool { return within(pkg, dir) }) {
			return i
		}
	}
	return -1
}

func mayImport(from, to string) bool {
	command := layerOf(from) == layerOf("cmd/baton")
	switch {
	case within(from, "integration"):
		return true
	case within(from, testkit):
		// The testkit imports nothing that it judges.
		return within(to, testkit) || layerOf(to) > layerOf("loadbalancer")
	case within(from, "examples") && slices.Contains(strings.Split(to, "/"), "internal"):
		return false // a copy in another module would not compile
	case within(to, testkit):
		return command && to == testkit+"/tally" || from == "cmd/baton/internal/yardstick"
	case within(to, "emulator"):
		return command || within(from, "emulator")
	}
	return layerOf(to) >= layerOf(from)
}

// importsByPackage has the module's packages, and what each imports of it outside its tests.
func importsByPackage(t *testing.T) map[string][]string {
	t.Helper()
	all := map[string][]string{}
	listing := shell{t, testrig.Root(t), plainEnvironment()}.run("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	for line := range strings.Lines(listing) {
		var own []string
		for path := range strings.FieldsSeq(line) {
			if pkg, ok := strings.CutPrefix(path, module+"/"); ok {
				own = append(own, pkg)
			}
		}
		if len(own) > 0 {
			all[own[0]] = own[1:]
		}
	}
	if len(all["processor"]) == 0 {
		t.Fatalf("the listing has no import of package processor:\n%s", listing)
	}
	return all
}

func TestEveryPackageHasALayerAndImportsOnlyDownward(t *testing.T) {
	t.Parallel()
	for pkg, imports := range importsByPackage(t) {
		if layerOf(pkg) < 0 && !within(pkg, testkit) && !within(pkg, "integration") && pkg != "deploy" {
			t.Errorf("%s is in no layer: add it here and to docs/architecture.md", pkg)
		}
		for _, imported := range imports {
			if !mayImport(pkg, imported) {
				t.Errorf("%s must not import %s", pkg, imported)
			}
		}
	}
}

func TestTheLayersRefuseImportsThatPointUp(t *testing.T) {
	for _, c := range [][2]string{
		{"service", "cmd/baton/internal/flags"},
		{"processor", "internal/settings"},
		{"examples/orders", "internal/settings"},
		{"admin", "emulator"},
		{"admin", "postgres"},
		{"internal/dispatch", "processor"},
		{"internal/timing", "loadbalancer"},
		{"checkpointstore", "internal/records"},
		{"emulator/internal/broker", "internal/retry"},
		{"processor", "integration"},
		{"processor", testkit + "/tally"},
		{"cmd/baton", testkit + "/simulation"},
		{testkit + "/simulation", "ownership"},
	} {
		if mayImport(c[0], c[1]) {
			t.Errorf("%s may import %s", c[0], c[1])
		}
	}
}

// linked returns the packages that match a pattern among all that these link.
func linked(t *testing.T, pattern string, packages ...string) []string {
	t.Helper()
	all := shell{t, testrig.Root(t), plainEnvironment()}.run("go", append([]string{"list", "-deps"}, packages...)...)
	return regexp.MustCompile(`(?m)^(`+pattern+`).*`).FindAllString(all, -1)
}

func TestTheLibraryLinksNoCommandExporterEmulatorOrTestCode(t *testing.T) {
	t.Parallel()
	const unwanted = `github.com/spf13/|github.com/prometheus/|go.opentelemetry.io/otel/(exporters|sdk)|` + module + `/(emulator|cmd|` + testkit + `)|testing$`
	var library []string
	for pkg := range importsByPackage(t) {
		// Packages below these, such as storetest, are for tests.
		if !strings.Contains(pkg, "/") && pkg != "emulator" && pkg != "service" && pkg != "integration" {
			library = append(library, "./"+pkg)
		}
	}
	if found := linked(t, unwanted, library...); len(found) > 0 {
		t.Errorf("the library links %q", found)
	}
	command := strings.Join(linked(t, unwanted, "./cmd/baton"), " ")
	for _, want := range []string{"cobra", "exporters/prometheus", "/emulator", testkit} {
		if !strings.Contains(command, want) {
			t.Errorf("the pattern does not find %s in the command, so it proves nothing of the library", want)
		}
	}
}

func TestNothingBelowPackagePostgresLinksPgx(t *testing.T) {
	t.Parallel()
	var others []string
	for pkg := range importsByPackage(t) {
		if layerOf(pkg) > layerOf("postgres") {
			others = append(others, "./"+pkg)
		}
	}
	const pgx = "github.com/jackc/"
	if found := linked(t, pgx, others...); len(found) > 0 || len(linked(t, pgx, "./postgres")) == 0 {
		t.Errorf("the other packages link %q, or the pattern finds nothing", found)
	}
}

func TestOnlyAProgramThatImportsServiceLinksItsDependencies(t *testing.T) {
	t.Parallel()
	heavy := []string{"github.com/Azure/azure-sdk-for-go/sdk/azidentity", "github.com/prometheus/", "go.opentelemetry.io/otel/sdk", "github.com/jackc/"}
	pattern := strings.Join(heavy, "|")
	if found := linked(t, pattern, "./processor", "./admin"); len(found) > 0 {
		t.Errorf("processor and admin link %q", found)
	}
	inService := strings.Join(linked(t, pattern, "./service"), " ")
	for _, want := range heavy {
		if !strings.Contains(inService, want) {
			t.Errorf("service does not link %s, so its absence elsewhere proves nothing", want)
		}
	}
	if found := linked(t, `github.com/spf13/|`+module+`/(emulator|cmd|`+testkit+`)|testing$`, "./service"); len(found) > 0 {
		t.Errorf("service links %q", found)
	}
}

func TestTheCommandLinksOfTheTestCodeOnlyTheTally(t *testing.T) {
	t.Parallel()
	if found := linked(t, module+"/"+testkit+"|testing$", "./cmd/baton"); !slices.Equal(found, []string{module + "/" + testkit + "/tally"}) {
		t.Errorf("the command links %q", found)
	}
}
