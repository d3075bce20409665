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
	suspensionFolder = "suspension"

	keyState           = "state"
	keyLease           = "leasems"
	keyBeat            = "beat"
	keyYields          = "yields"
	keyJoining         = "joining"
	keyOwner           = "ownerid"
	keyEpoch           = "epoch"
	keyOffset          = "offset"
	keySequence        = "sequencenumber"
	keyStartTime       = "starttime"
	keyFromZero        = "fromzero"
	keyUnused          = "unused"
	keyHubCreated      = "hubcreated"
	keyEnqueued        = "enqueued"
	keyReported        = "reported"
	keyMissed          = "missed"
	keyPinned          = "pinned"
	keyUse             = "use"
	keyFeatures        = "features"
	keyReason          = "reason"
	keyHolder          = "holder"
	keyTrouble         = "trouble"
	keyTroubleEvent    = "troubleevent"
	keyTroubleSince    = "troublesince"
	keyTroubleEnqueued = "troubleenqueued"
	keyTroubleError    = "troubleerror"
	keyTroubleEarlier  = "troubleearlier"
	keyRepeat          = "repeat"
	keyRepeatWhy       = "repeatwhy"
	keyCapacity        = "capacity"
	keyLoad            = "load"
	keyHeir            = "heir"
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
	Impaired State = "impaired" // takes no share, since it cannot read
	Joining  State = "joining"  // takes no share yet, since it is new
)

// Feature is something that a member does, and a released one may not.
type Feature string

// The features. Every member lists Suspends and Hints, because the second release takes one
// that does not for an older Baton. Nothing here reads those two.
const (
	Suspends Feature = "suspend" // it keeps off a suspended partition
	Seeks    Feature = "seek"    // each tenure starts at the checkpoint, with no ResumeSource
	Hints    Feature = "hint"    // it touches the hint after a change, and watches its neighbours
	Loads    Feature = "load"    // it shares by load if all do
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
	Yields   bool
	Features []Feature
	Capacity float64 // zero unless stated
}

func (m Member) metadata() map[string]string {
	metadata := map[string]string{
		keyState: string(m.State),
		keyLease: strconv.FormatInt((m.Lease + time.Millisecond - 1).Milliseconds(), 10),
		keyBeat:  strconv.FormatInt(m.Beat, 10),
	}
	if m.State == Joining { // the format has no such state, and this one keeps any peer from giving it work
		metadata[keyState], metadata[keyJoining] = string(Impaired), "true"
	}
	if m.Yields {
		metadata[keyYields] = "true"
	}
	putAmount(metadata, keyCapacity, m.Capacity)
	for _, feature := range m.Features {
		metadata[keyFeatures] = strings.TrimPrefix(metadata[keyFeatures]+","+string(feature), ",")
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
	if m.State == Impaired && r.Metadata[keyJoining] == "true" {
		m.State = Joining
	}
	m.Capacity = amount(r.Metadata[keyCapacity])
	for feature := range strings.FieldsFuncSeq(r.Metadata[keyFeatures], func(r rune) bool { return r == ',' }) {
		m.Features = append(m.Features, Feature(feature))
	}
	return m
}

// Ownership says who owns a partition.
type Ownership struct {
	Version
	Partition string
	Owner     string // empty once released
	Epoch     int64  // zero if an official SDK wrote the record
	Trouble   Trouble
	Repeat    Repeat
	// Load is the latest that an owner measured, and Heir the member that a release was for.
	Load float64
	Heir string
}

// Repeat is work that a tenure could not save. It outlasts the release, until the
// partition is read again or its checkpoint is moved.
type Repeat struct {
	Through int64  // the last event delivered
	Why     string // empty if there is none
}

// Foreign reports whether an official processor owns the partition.
func (o Ownership) Foreign() bool { return o.Owner != "" && o.Epoch == 0 }

func (o Ownership) metadata() map[string]string {
	metadata := map[string]string{keyOwner: o.Owner, keyEpoch: strconv.FormatInt(o.Epoch, 10)}
	if putAmount(metadata, keyLoad, o.Load); o.Heir != "" && o.Owner == "" {
		metadata[keyHeir] = o.Heir
	}
	if t := o.Trouble; t.State != "" && o.Owner != "" {
		metadata[keyTrouble], metadata[keyTroubleEvent] = string(t.State), strconv.FormatInt(t.Sequence, 10)
		metadata[keyTroubleSince], metadata[keyTroubleError] = t.Since.UTC().Format(time.RFC3339), encodeText(t.Error)
		if !t.Enqueued.IsZero() {
			metadata[keyTroubleEnqueued] = t.Enqueued.UTC().Format(time.RFC3339)
		}
		if t.Earlier {
			metadata[keyTroubleEarlier] = "true"
		}
	}
	if r := o.Repeat; r.Why != "" {
		metadata[keyRepeat], metadata[keyRepeatWhy] = strconv.FormatInt(r.Through, 10), encodeText(r.Why)
	}
	return metadata
}

func parseOwnership(partition string, r checkpointstore.Record) Ownership {
	o := Ownership{Version: versionOf(r), Partition: partition, Owner: r.Metadata[keyOwner], Epoch: counter(r.Metadata[keyEpoch])}
	o.Load, o.Heir = amount(r.Metadata[keyLoad]), r.Metadata[keyHeir]
	o.Repeat = Repeat{Through: counter(r.Metadata[keyRepeat]), Why: decodeText(r.Metadata[keyRepeatWhy])}
	if state := r.Metadata[keyTrouble]; state != "" {
		event, _ := ParsePosition("", r.Metadata[keyTroubleEvent]) // a garbled one is unknown
		o.Trouble = Trouble{
			State: PartitionState(decodeText(state)), Sequence: event.SequenceNumber, Since: timestamp(r.Metadata[keyTroubleSince]),
			Error: decodeText(r.Metadata[keyTroubleError]), Enqueued: timestamp(r.Metadata[keyTroubleEnqueued]),
			Earlier: r.Metadata[keyTroubleEarlier] == "true",
		}
		if o.Trouble.State == Receiving { // the other stored spelling of the one trouble that such a partition can have
			o.Trouble.State = Unsaved
		}
	}
	return o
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

// amount reads a positive number that sums of many leave finite, or returns zero.
func amount(text string) float64 {
	if text == "" {
		return 0
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && n >= 1e-6 && n <= 1e15 {
		return n
	}
	return 0
}

func putAmount(metadata map[string]string, key string, n float64) {
	if n > 0 {
		metadata[key] = strconv.FormatFloat(n, 'g', -1, 64)
	}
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
