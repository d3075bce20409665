//go:build unix

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

const recipes = "docs/handlers.md"

func TestTheManualsTestOfAHandlerPasses(t *testing.T) {
	t.Parallel()
	sh := docsModule(t)
	sh.write("main_test.go", blockUnder(t, recipes, "Test a handler", "go"))
	if output, err := sh.try("go", "test", "-buildvcs=false", "-v", "-timeout", "1m", "."); err != nil || !strings.Contains(output, "--- PASS") {
		t.Errorf("the manual's test did not pass: %v\n%s", err, output)
	}
}

// recipeSite is 30 ms from its readers. Each body names its event, as in "3 17".
func recipeSite(t *testing.T) exampleSite {
	t.Helper()
	s := emulatedSite(t, emulator.Options{BrokerRoundTrip: 30 * time.Millisecond, StoreRoundTrip: 30 * time.Millisecond})
	s.log = &numberedLog{eventLog: s.log, body: func(partition string, sequence int64) string { return fmt.Sprint(partition, " ", sequence) }}
	return exampleSite{site: s}
}

// runRecipe takes a program through a join, a deploy and a kill -9, and stops it once all is saved.
func (s exampleSite) runRecipe(command ...string) (ends marks) {
	s.t.Helper()
	survivor := s.joinDeployAndCrash(command, func() { s.awaitSaved() })
	s.stopTraffic()
	ends = s.awaitSaved()
	survivor.terminate()
	return ends
}

// recordBodies puts events in the ledger, given their bodies one to a line.
func (s exampleSite) recordBodies(lines string) {
	for line := range strings.Lines(lines) {
		var partition string
		var sequence int64
		if _, err := fmt.Sscan(line, &partition, &sequence); err != nil {
			s.t.Errorf("%q is no event's body: %v", line, err)
		}
		s.ledger.record("the sink", partition, sequence)
	}
}

func (s exampleSite) recordArchive(dir string) {
	files, err := filepath.Glob(filepath.Join(dir, "archive", "*", "*.jsonl"))
	testrig.Check(s.t, err)
	for _, file := range files {
		lines, err := os.ReadFile(file)
		testrig.Check(s.t, err)
		for line := range bytes.Lines(lines) {
			var record struct{ Body []byte }
			testrig.Check(s.t, json.Unmarshal(line, &record))
			s.recordBodies(string(record.Body))
		}
	}
}

// The programs are the manual's, word for word, so they run at the default timings.
func TestEachRecipeKeepsItsPromiseThroughAJoinADeployAndACrash(t *testing.T) {
	t.Parallel()
	archiver := buildBlock(t, "archiver", blockUnder(t, recipes, "Archive to files", "go"))
	forwarder := buildBlock(t, "forwarder", blockUnder(t, recipes, "Forward and acknowledge late", "go"))
	inserter := buildBlock(t, "inserter", blockUnder(t, recipes, "Write to PostgreSQL exactly once", "go"))
	emulatorSlots.Hold(t) // one for all four, which mostly wait for checkpoints and a lease

	t.Run("the archive has each event once, after a replay too", func(t *testing.T) {
		t.Parallel()
		s, dir := recipeSite(t), t.TempDir()
		command := []string{"sh", "-c", `cd "$0" && exec "$1"`, dir, archiver}
		s.runRecipe(command...)

		// A replay from the middle of a file, and then some new events.
		shell{t, dir, s.environment()}.run(testrig.Baton(t), "reset", "--to", "sequence:2", "--execute")
		s.send(3)
		replaying := s.startChild("replaying", exec.Command(command[0], command[1:]...))
		ends := s.awaitSaved()
		replaying.terminate()
		s.recordArchive(dir)
		s.ledger.count(nil, ends).wantEachOnce(t)
	})

	t.Run("the forwarder loses nothing to a receiver that often fails", func(t *testing.T) {
		t.Parallel()
		s := recipeSite(t)
		var requests atomic.Int64
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, err := io.ReadAll(r.Body); err != nil || requests.Add(1)%10 == 0 {
				w.WriteHeader(http.StatusServiceUnavailable)
			} else {
				s.recordBodies(string(body))
			}
		}))
		t.Cleanup(receiver.Close)
		s.ledger.count(nil, s.runRecipe("env", "FORWARD_URL="+receiver.URL, forwarder)).wantNoneLost(t)
	})

	t.Run("PostgreSQL has each event once", func(t *testing.T) {
		t.Parallel()
		s := recipeSite(t)
		db := s.usePostgres()
		_, schema, _ := strings.Cut(blockUnder(t, recipes, "Write to PostgreSQL exactly once", "sh"), "-c '")
		_, err := db.Exec(t.Context(), strings.TrimSuffix(schema, "'\n"))
		testrig.Check(t, err)
		ends := s.runRecipe(inserter)
		var bodies string
		testrig.Check(t, db.QueryRow(t.Context(), `select string_agg(convert_from(body, 'UTF8'), E'\n') from events`).Scan(&bodies))
		s.recordBodies(bodies)
		s.ledger.count(nil, ends).wantEachOnce(t)
	})

	t.Run("the HTTP receiver has each event once", func(t *testing.T) {
		t.Parallel()
		if _, err := exec.LookPath("python3"); err != nil {
			t.Skip("needs python3")
		}
		s, sh := recipeSite(t), shell{t, t.TempDir(), plainEnvironment()}
		address, err := testrig.FreeAddress()
		testrig.Check(t, err)
		_, port, _ := net.SplitHostPort(address)
		receiver := exec.CommandContext(t.Context(), "python3", "-c", blockUnder(t, recipes, "Receive over HTTP", "python"), port)
		receiver.Dir = sh.dir
		testrig.Check(t, receiver.Start())
		t.Cleanup(func() { _ = receiver.Wait() }) // it is killed
		ends := s.runRecipe(testrig.Baton(t), "consume", "--post", "http://"+address+"/events")
		s.recordBodies(sh.run("python3", "-c", "import sqlite3\nfor (body,) in sqlite3.connect('events.db').execute('select body from events'): print(body.decode())"))
		s.ledger.count(nil, ends).wantEachOnce(t)
	})
}
