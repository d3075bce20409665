//go:build unix

package integration

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

var toRecord = flag.String("record", "", "write testdata/released for this released `commit`")

// The partitions of the recorded group, by what happens to each.
const (
	busyPartition      = "0" // has traffic, and so a load
	emptyPartition     = "1"
	postponedPartition = "2" // is reset to a time in the future
	markedPartition    = "3" // ends with an unused sequence number
	suspendedPartition = "4" // by a release that can
	overtakenPartition = "5" // stops, since its unread events expire
	heldPartition      = "6" // at an event that the first two releases cannot decode

	recordedPartitions = 7
	// Each partition starts with firstEvents, but for the empty one. The busy one gets busyEvents more.
	firstEvents, busyEvents = 10, 100
	// The overtaken one gets as many again, and loses those before this.
	firstRetained = 15
)

func releasedFile(commit string, name ...string) string {
	return filepath.Join("testdata", "released", commit[:7], filepath.Join(name...))
}

func (s *site) sendFirstEvents() {
	s.t.Helper()
	for _, partition := range []string{busyPartition, postponedPartition, markedPartition, suspendedPartition, overtakenPartition, heldPartition} {
		s.sendTo(partition, firstEvents)
	}
	testrig.Check(s.t, s.emulator.AppendMarker(markedPartition))
}

// output runs a command on the site, and returns its standard output.
func (s *site) output(program string, args ...string) []byte {
	s.t.Helper()
	var log bytes.Buffer
	cmd := exec.CommandContext(patient(s.t), program, args...)
	cmd.Env, cmd.Stderr = s.environment(), &log
	output, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s %s: %v\n%s", filepath.Base(program), strings.Join(args, " "), err, &log)
	}
	return output
}

// TestRecordARelease is how testdata/released is made. Its README says when to run it.
func TestRecordARelease(t *testing.T) {
	if *toRecord == "" {
		t.Skip("runs only with -record")
	}
	commit, first := *toRecord, *toRecord == testrig.FirstRelease
	for store, use := range stores {
		if first && store != "blob" {
			continue
		}
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			baton, s := testrig.ReleasedBaton(t, commit), newSite(t, emulator.Options{Partitions: recordedPartitions})
			use(s)
			s.runAndCrash(baton, first)
			sh := shell{t: t, dir: releasedFile(commit, store)}
			sh.write("status.json", indented(t, json.RawMessage(s.output(baton, "status", "--json"))))
			sh.write("export.json", string(s.output(baton, "checkpoints", "export")))
			if s.database != "" {
				sh.write("table.sql", s.dumpTable())
			} else {
				sh.write("records.json", indented(t, s.records()))
			}
		})
	}
	if commit == testrig.Release {
		recordExamples(t, commit)
	}
}

// runAndCrash leaves the store as a busy group with troubles has it.
func (s *site) runAndCrash(baton string, first bool) {
	// The long lease keeps the dead member alive in a later status.
	flags := []string{"--lease", "10m", "--checkpoint-interval", "200ms", "--probe-interval", "1s", "--ownership-refresh", "1s", "--fail-on-expired"}
	s.sendFirstEvents()
	s.output(baton, "reset", "--to", "2200-01-01", "--partition", postponedPartition, "--execute")
	earlier := s.consumeWith(baton, "earlier", flags...)
	s.awaitCheckpoints(marks{busyPartition: firstEvents - 1, markedPartition: firstEvents - 1, suspendedPartition: firstEvents - 1, overtakenPartition: firstEvents - 1, heldPartition: firstEvents - 1})
	earlier.terminate()

	s.sendTo(overtakenPartition, firstEvents)
	testrig.Check(s.t, s.emulator.ExpireEvents(overtakenPartition, firstRetained))
	testrig.Check(s.t, s.emulator.AppendEncoded(heldPartition, []byte(withProperty(decimal))))
	if !first {
		flags = append(flags, "--balance", "load")
		s.output(baton, "suspend", "--partition", suspendedPartition, "--reason", "the sink is down: 100% & more, café")
	}
	last := s.consumeWith(baton, "last", flags...)
	if !first {
		s.awaitRecorded("checkpoint/"+markedPartition, "unused")
		s.awaitRecorded("ownership/"+overtakenPartition, "trouble")
	}
	for range busyEvents {
		s.sendTo(busyPartition, 1)
		time.Sleep(100 * time.Millisecond)
	}
	s.awaitCheckpoints(marks{busyPartition: firstEvents + busyEvents - 1})
	if !first {
		s.awaitRecorded("ownership/"+busyPartition, "load")
	}
	last.kill()
}

func (s *site) awaitRecorded(name, key string) {
	s.t.Helper()
	testrig.Until(s.t, name+" has "+key, func() bool { return s.records()[s.lowerPath()+"/"+name][key] != "" })
}

// records returns the metadata of everything in the store, by name.
func (s *site) records() map[string]map[string]string {
	s.t.Helper()
	listing, err := s.store.List(s.t.Context(), "")
	testrig.Check(s.t, err)
	all := map[string]map[string]string{}
	for _, r := range listing.Records {
		all[r.Name] = r.Metadata
	}
	return all
}

func indented[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.MarshalIndent(value, "", "  ")
	testrig.Check(t, err)
	return string(text) + "\n"
}

// dumpNoise is pg_dump's comments, settings and empty lines, and the schema's name.
var dumpNoise = regexp.MustCompile(`(?m)^(--|SET |SELECT pg_catalog|\\).*\n|^\n|test_\w+\.`)

func (s *site) dumpTable() string {
	return dumpNoise.ReplaceAllString(string(s.output("pg_dump", "--table=baton_records", "--inserts", "--no-owner", s.database)), "")
}

// recordExamples copies the Go blocks of a commit's manual.
func recordExamples(t *testing.T, commit string) {
	git := shell{t, testrig.Root(t), plainEnvironment()}
	var examples strings.Builder
	for _, page := range slices.Insert(strings.Fields(git.run("git", "ls-tree", "--name-only", commit, "docs/")), 0, "README.md") {
		for i, block := range goBlock.FindAllString(git.run("git", "show", commit+":"+page), -1) {
			fmt.Fprintf(&examples, "\n## %s, example %d\n\n%s\n", path.Base(page), i+1, block)
		}
	}
	testrig.Check(t, os.WriteFile(releasedExamples, fmt.Appendf(nil, "# The Go examples in the manual of %.7s\n%s", commit, &examples), 0o644))
}
