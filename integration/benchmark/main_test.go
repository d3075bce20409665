//go:build linux

package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestMain lets the test binary stand in for the consumers.
func TestMain(m *testing.M) {
	if _, ok := os.LookupEnv(specVariable); ok {
		main()
		return
	}
	os.Exit(m.Run())
}

func wantRows(t *testing.T, args string, patterns ...string) {
	t.Helper()
	if testing.Short() {
		t.Skip("starts processes")
	}
	var report strings.Builder
	if err := run(t.Context(), strings.Fields(args), &report, io.Discard); err != nil {
		t.Fatal(err)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(report.String()) {
			t.Errorf("nothing matches %s in:\n%s", pattern, &report)
		}
	}
}

func TestAQuickRunMeasuresEverySideAndWritesProfiles(t *testing.T) {
	profiles := t.TempDir()
	wantRows(t, "-quick -only concurrency,finishing,latency -cpuprofile "+profiles,
		`\d+ cores, .* go1\.`,
		`Baton, Concurrency 64 \| [1-9]`, `Official, greedy, in order \| [1-9]`, `at least 30 \| (yes|\*\*no\*\*)`,
		`50ms late, Window 1000: share of the 20000 .* \| [\d.]+ \| at least 0.8 \|`,
		`4 partitions; Async handler, 50ms late, Window 250: share of the 20000 .* \| [\d.]+ \| at least 0.8 \|`,
		`100 B, 4 partitions; Async handler, prompt: .* \| [\d.]+ \| at least 0.85 \|`,
		`10 KB, 4 partitions; Sink handler: .* \| [\d.]+ \| at least 0.85 \|`,
		`Bare loop \| [\d.]+ ms \| [\d.]+ ms`, `Baton, event handler \| [\d.]+ ms`)
	if info, err := os.Stat(filepath.Join(profiles, "latency-bare-loop-1.pprof")); err != nil || info.Size() == 0 {
		t.Errorf("no profile: %v", err)
	}
}

// One test has all that needs the command, so that it is built once.
func TestAQuickRunMeasuresTheCommandBesideTheOfficialProcessor(t *testing.T) {
	wantRows(t, "-quick -only consume,post,distance,cold,shutdown -sides baton,greedy",
		`100 B, 4 partitions \| --post \| [1-9]\d* \| [1-9]`,
		`100 B, 32 partitions \| baton consume \| [1-9]\d* \| [1-9][\d.]* µs`,
		`100 B, 32 partitions \| Official, greedy \| [1-9]\d* \| [1-9][\d.]* µs`, `\| [\d.]+ \| at most 1 \|`,
		`4 partitions at 5ms \| Baton \| [\d.]+ s \| 1 \| 0 \| 0 \| 0 \|`,
		`4 partitions at 5ms \| Official, greedy \| [\d.]+ s \| 1 \| 0 \| 0 \| - \|`, `\| [\d.]+ \| at most 0.2 in every run`,
		`One instance starts \| Baton \| 0 \| 0 \| 0 \| [\d.]+ s \| [\d.]+ s`,
		`One instance starts \| Official, greedy \| 0 \| 0 \| 0 \| [\d.]+ s \| [\d.]+ s`,
		`Shutdown and Run return \| [\d.]+ s`)
}

func TestTheFrameCounterNeedsEveryEvent(t *testing.T) {
	r, err := startBacklog(site{partitions: 3}, 50, bodyOf(10_000))
	if err != nil {
		t.Fatal(err)
	}
	defer r.stop()
	if rate, err := r.ceiling(3, 50); err != nil || rate <= 0 {
		t.Errorf("got %v, %v", rate, err)
	}
	if _, err := r.ceiling(4, 50); err == nil {
		t.Error("got a rate for a partition that does not exist")
	}
}

func TestBadFlagsAreRefusedWithTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"-only speed": `"speed"`, "-sides bare": `"bare"`, "-parallel 0": "-parallel",
		"-runs -1": "-runs", "-longer 5": "-longer", "latency": "-only",
	} {
		if _, err := parseFlags(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error naming %s", args, err, want)
		}
	}
}
