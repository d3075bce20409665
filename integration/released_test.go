//go:build unix

package integration

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/postgres"
)

// recording is a site with the hub that a release read, and the files that it left.
type recording struct {
	*site
	commit, kind string
	created      time.Time // the hub's
}

func TestWhatEachReleaseStoredStillOpensWhole(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ commit, kind string }{{testrig.FirstRelease, "blob"}, {testrig.Release, "blob"}, {testrig.Release, "postgres"}} {
		t.Run(c.commit[:7]+" on "+c.kind, func(t *testing.T) {
			t.Parallel()
			baton, r := testrig.Baton(t), openRecording(t, c.commit, c.kind)
			r.wantEveryKeyRead()
			r.wantAsRecorded("export.json", r.output(baton, "checkpoints", "export"))
			if c.kind == "blob" {
				export := shell{t: t, dir: t.TempDir()}
				export.write("export.json", r.file("export.json"))
				r.output(baton, "checkpoints", "import", filepath.Join(export.dir, "export.json"), "--container", "restored", "--execute")
				r.wantAsRecorded("export.json", r.output(baton, "checkpoints", "export", "--container", "restored"))
			}
			testrig.Check(t, r.emulator.ExpireEvents(overtakenPartition, firstRetained))
			r.wantAsRecorded("status.json", r.output(baton, "status", "--json"))
			r.wantReadingToGoOn()
		})
	}
}

func openRecording(t *testing.T, commit, kind string) *recording {
	t.Helper()
	r := &recording{site: newSite(t, emulator.Options{Partitions: recordedPartitions}), commit: commit, kind: kind}
	r.sendFirstEvents()
	r.sendTo(busyPartition, busyEvents)
	r.sendTo(overtakenPartition, firstEvents)
	r.sendTo(heldPartition, 1)
	client := r.sdkClient("test")
	hub, err := client.GetEventHubProperties(patient(t), nil)
	testrig.Check(t, err)
	r.created = hub.CreatedOn

	var all map[string]map[string]string
	if kind == "postgres" {
		db := r.usePostgres()
		_, err := db.Exec(t.Context(), r.file("table.sql"))
		testrig.Check(t, err)
		store, err := postgres.New(t.Context(), db, nil)
		testrig.Check(t, err)
		t.Cleanup(store.Close)
		r.store = store
		all = r.records()
	} else {
		testrig.Check(t, json.Unmarshal([]byte(r.file("records.json")), &all))
	}
	// Writing each record anew also makes the member's last heartbeat a recent one.
	for name, metadata := range all {
		if sequence, _, found := strings.Cut(metadata["enqueued"], "@"); found {
			metadata["enqueued"] = sequence + "@" + enqueued(t, client, path.Base(name), sequence).UTC().Format(time.RFC3339Nano)
		}
		r.put(name, metadata)
	}
	return r
}

func enqueued(t *testing.T, client *azeventhubs.ConsumerClient, partition, sequence string) time.Time {
	t.Helper()
	n, err := strconv.ParseInt(sequence, 10, 64)
	testrig.Check(t, err)
	reader, err := client.NewPartitionClient(partition, &azeventhubs.PartitionClientOptions{StartPosition: azeventhubs.StartPosition{SequenceNumber: &n, Inclusive: true}})
	testrig.Check(t, err)
	events, err := reader.ReceiveEvents(patient(t), 1, nil)
	testrig.Check(t, errors.Join(err, reader.Close(t.Context())))
	return *events[0].EnqueuedTime
}

var (
	recordedNamespace = regexp.MustCompile(`127\.0\.0\.1:\d+`)
	recordedCreation  = regexp.MustCompile(`("hub_?created": ")[^"]+`)
)

// file returns a recorded file, with this hub's address and creation time for those of the hub that it names.
func (r *recording) file(name string) string {
	r.t.Helper()
	text, err := os.ReadFile(releasedFile(r.commit, r.kind, name))
	testrig.Check(r.t, err)
	moved := recordedNamespace.ReplaceAllString(string(text), r.emulator.Namespace())
	return recordedCreation.ReplaceAllString(moved, "${1}"+r.created.UTC().Format(time.RFC3339Nano))
}

// wantEveryKeyRead copies the group through today's types. A key that they drop or misread differs in the copy.
func (r *recording) wantEveryKeyRead() {
	r.t.Helper()
	ctx, memory := r.t.Context(), checkpointstore.NewMemory()
	group, err := records.NewGroup(r.store, r.lowerPath(), testrig.Patience).List(ctx)
	testrig.Check(r.t, err)
	to := records.NewGroup(memory, r.lowerPath(), testrig.Patience)
	for _, m := range group.Members {
		m.Version = records.Version{}
		_, _, err = to.PutMember(ctx, m)
		testrig.Check(r.t, err)
	}
	for _, o := range group.Ownerships {
		o.Version = records.Version{}
		_, _, err = to.PutOwnership(ctx, o)
		testrig.Check(r.t, err)
	}
	for _, c := range group.Checkpoints {
		c.Version = records.Version{}
		_, _, err = to.PutCheckpoint(ctx, c)
		testrig.Check(r.t, err)
	}
	for _, s := range group.Suspensions {
		s.Version = records.Version{}
		_, _, err = to.PutSuspension(ctx, s)
		testrig.Check(r.t, err)
	}
	for name, metadata := range r.records() {
		copied, _, err := memory.Get(ctx, name)
		testrig.Check(r.t, err)
		for key, want := range metadata {
			if got := copied.Metadata[key]; got != want {
				r.t.Errorf("%s has %s=%q, which was read as %q", name, key, want, got)
			}
		}
	}
}

// incidental matches the fields that depend on when a command ran, or are prose that it composes.
// A suspension dates from when its record was written.
var incidental = regexp.MustCompile(`/(time|last_seen|modified|enqueued|m(in|ax)_lag_seconds|problem|notes/\d+|` + suspendedPartition + `/since)$`)

// wantAsRecorded wants today's output to say all that the release's did. It may say more.
func (r *recording) wantAsRecorded(name string, output []byte) {
	r.t.Helper()
	got, want := fields("", output), fields("", []byte(r.file(name)))
	if len(want) < recordedPartitions {
		r.t.Errorf("%s has only the fields %v", name, want)
	}
	for _, field := range slices.Sorted(maps.Keys(want)) {
		if got[field] != want[field] && !incidental.MatchString(field) {
			r.t.Errorf("%s has %s for %s; today's command gives %s", name, want[field], field, got[field])
		}
	}
}

// fields returns the plain values in a JSON document, by paths such as /partitions/0/lag.
func fields(at string, document json.RawMessage) map[string]string {
	var list []json.RawMessage
	parts := map[string]json.RawMessage{}
	if string(document) == "null" || json.Unmarshal(document, &parts) != nil && json.Unmarshal(document, &list) != nil {
		var text string
		if json.Unmarshal(document, &text) == nil && text != "" {
			return map[string]string{at: strconv.Quote(text)} // whichever characters were escaped
		}
		return map[string]string{at: string(document)}
	}
	for i, item := range list {
		parts[strconv.Itoa(i)] = item
	}
	all := map[string]string{}
	for name, part := range parts {
		maps.Copy(all, fields(at+"/"+name, part))
	}
	return all
}

// wantReadingToGoOn has today's command take over from the dead member.
func (r *recording) wantReadingToGoOn() {
	r.t.Helper()
	// A peer would do this once the member's long lease was over.
	for _, member := range r.stored().members {
		_, err := r.store.Delete(r.t.Context(), member.Name, member.ETag)
		testrig.Check(r.t, err)
	}
	done := marks{
		busyPartition: firstEvents + busyEvents - 1, markedPartition: firstEvents, suspendedPartition: firstEvents - 1,
		overtakenPartition: firstRetained - 1, heldPartition: firstEvents - 1,
	}
	r.send(3)
	today := r.consume("today")
	r.catchUp(busyPartition, emptyPartition, markedPartition, overtakenPartition, heldPartition)
	if r.commit != testrig.FirstRelease {
		if got := r.ledger.delivered(suspendedPartition); len(got) > 0 {
			r.t.Errorf("the suspended partition delivered %v", got)
		}
		r.output(testrig.Baton(r.t), "resume", "--partition", suspendedPartition)
	}
	r.catchUp(suspendedPartition)
	today.terminate()

	ends := r.ends()
	done[postponedPartition] = ends[postponedPartition] // its start is still in the future
	r.ledger.count(nil, done).wantNoneDelivered(r.t)
	r.ledger.count(done, ends).wantEachOnce(r.t)
}
