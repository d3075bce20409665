// Package records gives meaning to what a consumer group keeps in the store:
// members, ownerships and checkpoints. It is the one place that knows the stored
// format, which every later release must still read.
package records

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
)

// Folders under a group's prefix, and the keys in their records.
const (
	memberFolder     = "member"
	ownershipFolder  = "ownership"
	checkpointFolder = "checkpoint"

	keyState      = "state"
	keyLease      = "leasems"
	keyBeat       = "beat"
	keyYields     = "yields"
	keyOwner      = "ownerid"
	keyEpoch      = "epoch"
	keyOffset     = "offset"
	keySequence   = "sequencenumber"
	keyStartTime  = "starttime"
	keyFromZero   = "fromzero"
	keyUnused     = "unused"
	keyHubCreated = "hubcreated"
)

// ClockGrain is how far the store may round its times down.
const ClockGrain = time.Second

// State is what a member tells its peers.
type State string

// The states of a member.
const (
	Active   State = "active"   // has its quota
	Waiting  State = "waiting"  // is under its quota and claims what is released at once
	Leaving  State = "leaving"  // wants its partitions taken
	Impaired State = "impaired" // cannot take a share now
)

// Version identifies a record as last read or written. It is zero for a record
// that does not exist.
type Version struct {
	ETag     string
	Modified time.Time
}

// Exists reports whether the record was in the store.
func (v Version) Exists() bool { return v.ETag != "" }

// Member is an instance's lease.
type Member struct {
	Version
	ID    string
	State State
	Lease time.Duration // zero if unreadable
	Beat  int64         // rises with every write its instance attempts
	// Yields asks all members to attach with owner level 0, for an official processor.
	Yields bool
}

func (m Member) metadata() map[string]string {
	metadata := map[string]string{
		keyState: string(m.State),
		keyLease: strconv.FormatInt((m.Lease + time.Millisecond - 1).Milliseconds(), 10),
		keyBeat:  strconv.FormatInt(m.Beat, 10),
	}
	if m.Yields {
		metadata[keyYields] = "true"
	}
	return metadata
}

func parseMember(id string, r checkpointstore.Record) Member {
	m := Member{Version: versionOf(r), ID: id, State: Active, Beat: counter(r.Metadata[keyBeat]), Yields: r.Metadata[keyYields] == "true"}
	if ms := counter(r.Metadata[keyLease]); ms <= (24 * time.Hour).Milliseconds() {
		m.Lease = time.Duration(ms) * time.Millisecond
	}
	if s := State(r.Metadata[keyState]); s == Waiting || s == Leaving || s == Impaired {
		m.State = s
	}
	return m
}

// Ownership says who owns a partition.
type Ownership struct {
	Version
	Partition string
	Owner     string // empty once released
	Epoch     int64  // zero if an official SDK wrote the record
}

// Foreign reports whether an official processor owns the partition.
func (o Ownership) Foreign() bool { return o.Owner != "" && o.Epoch == 0 }

func (o Ownership) metadata() map[string]string {
	return map[string]string{keyOwner: o.Owner, keyEpoch: strconv.FormatInt(o.Epoch, 10)}
}

func parseOwnership(partition string, r checkpointstore.Record) Ownership {
	return Ownership{Version: versionOf(r), Partition: partition, Owner: r.Metadata[keyOwner], Epoch: counter(r.Metadata[keyEpoch])}
}

func versionOf(r checkpointstore.Record) Version { return Version{ETag: r.ETag, Modified: r.Modified} }

// counter reads a positive number, or returns zero. The upper bound leaves room
// to count on from any value.
func counter(text string) int64 {
	if text == "" {
		return 0
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n >= 1<<62 {
		return 0
	}
	return n
}

// ComparePartitions orders partition ids as numbers: "9" comes before "10".
func ComparePartitions(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// HasPartition reports whether ids that are sorted by [ComparePartitions] include id.
func HasPartition(sorted []string, id string) bool {
	_, found := slices.BinarySearchFunc(sorted, id, ComparePartitions)
	return found
}
