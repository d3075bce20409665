package records_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/records"
)

// stored is the released format. Users' containers hold these records, so they
// must read the same in every later release.
var stored = map[string]map[string]string{
	"ns/hub/group/member/web-1": {"state": "waiting", "leasems": "15000", "beat": "42"},
	"ns/hub/group/ownership/0":  {"ownerid": "web-1", "epoch": "1798177496000"},
	"ns/hub/group/ownership/1":  {"ownerid": "", "epoch": "1798177496001"},
	"ns/hub/group/checkpoint/0": {"offset": "2:7:4096", "sequencenumber": "17", "epoch": "1798177496000", "hubcreated": "2026-01-02T03:04:05.678Z"},
	"ns/hub/group/checkpoint/1": {"offset": "-1", "sequencenumber": "-1", "starttime": "2026-06-01T00:00:00Z"},
	"ns/hub/group/checkpoint/2": {"offset": "-1", "sequencenumber": "-1", "fromzero": "true"},
}

var meant = records.Snapshot{
	Members: map[string]records.Member{"web-1": {ID: "web-1", State: records.Waiting, Lease: 15 * time.Second, Beat: 42}},
	Ownerships: map[string]records.Ownership{
		"0": {Partition: "0", Owner: "web-1", Epoch: 1798177496000},
		"1": {Partition: "1", Epoch: 1798177496001},
	},
	Checkpoints: map[string]records.Checkpoint{
		"0": {
			Partition: "0", Position: records.Position{Offset: "2:7:4096", SequenceNumber: 17},
			Epoch: 1798177496000, HubCreated: time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC),
		},
		"1": {Partition: "1", Position: records.Beginning, StartTime: time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)},
		"2": {Partition: "2", Position: records.Beginning, FromZero: true},
	},
}

func mustWrite[T records.Member | records.Ownership | records.Checkpoint | checkpointstore.Record](_ T, written bool, err error) {
	if !written || err != nil {
		panic(err)
	}
}

func TestTheReleasedFormatOpens(t *testing.T) {
	store := checkpointstore.NewMemory()
	for name, metadata := range stored {
		mustWrite(store.Put(t.Context(), name, metadata, ""))
	}
	for _, stranger := range []string{"ns/hub/group/0", "ns/hub/group/ownership", "ns/hub/group/checkpoint/0/x", "ns/hub/group2/checkpoint/5"} {
		mustWrite(store.Put(t.Context(), stranger, nil, ""))
	}
	got, err := records.NewGroup(store, "ns/hub/group", time.Minute).List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(meant, got, cmpopts.IgnoreTypes(records.Version{}), cmpopts.IgnoreFields(got, "Time"), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestRecordsAreWrittenInTheReleasedFormat(t *testing.T) {
	store := checkpointstore.NewMemory()
	group := records.NewGroup(store, "ns/hub/group", time.Minute)
	mustWrite(group.PutMember(t.Context(), meant.Members["web-1"]))
	for _, ownership := range meant.Ownerships {
		mustWrite(group.PutOwnership(t.Context(), ownership))
	}
	for _, checkpoint := range meant.Checkpoints {
		mustWrite(group.PutCheckpoint(t.Context(), checkpoint))
	}
	listing, err := store.List(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]map[string]string{}
	for _, record := range listing.Records {
		got[record.Name] = record.Metadata
	}
	if diff := cmp.Diff(stored, got); diff != "" {
		t.Error(diff)
	}
}

func TestPositionsAreReadPastPlaceholders(t *testing.T) {
	for _, c := range []struct {
		offset, sequence string
		want             records.Position
		bad              bool
	}{
		{"512", "3", records.Position{Offset: "512", SequenceNumber: 3}, false},
		{"2:-1:-1", "0", records.Position{Offset: "2:-1:-1"}, false},
		{"no offset", "3", records.Position{SequenceNumber: 3}, false},
		{"None", "3", records.Position{SequenceNumber: 3}, false},
		{"1' OR '1", "3", records.Position{SequenceNumber: 3}, false},
		{"512", "-9223372036854775808", records.Position{Offset: "512", SequenceNumber: -1}, false},
		{"512", "twelve", records.Position{Offset: "512", SequenceNumber: -1}, false},
		{"", "", records.Beginning, false},
		{"@latest", "-1", records.Beginning, false},
		{"", "twelve", records.Beginning, true},
		{"a b", "", records.Beginning, true},
	} {
		if got, err := records.ParsePosition(c.offset, c.sequence); got != c.want || (err != nil) != c.bad {
			t.Errorf("offset %q, sequence %q: got %+v, %v", c.offset, c.sequence, got, err)
		}
	}
}
