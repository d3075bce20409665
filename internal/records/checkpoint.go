package records

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
)

// Position names an event. Either part may be unknown; with both unknown it is
// the place before a partition's first event.
type Position struct {
	Offset         string // opaque; empty if unknown
	SequenceNumber int64  // -1 if unknown
}

// Beginning is the place before a partition's first event.
var Beginning = Position{SequenceNumber: -1}

// Replicated reports whether the offset has the form of a geo-replicated hub's.
func (p Position) Replicated() bool { return strings.Contains(p.Offset, ":") }

// Unused is a run of sequence numbers that are believed to have no event. It only
// corrects lag and counts of missed events; no reading starts after it.
type Unused struct{ After, Through int64 }

// Past returns the end of the run if that follows sequence, or else sequence.
func (u Unused) Past(sequence int64) int64 {
	if u.After == sequence {
		return max(sequence, u.Through)
	}
	return sequence
}

// Enqueued is when the hub took an event. It names the event, so that it cannot be
// taken for the time of another once a checkpoint has moved.
type Enqueued struct {
	Sequence int64
	Time     time.Time
}

// Of returns the time if it is that of this sequence number, or else zero.
func (e Enqueued) Of(sequence int64) time.Time {
	if e.Sequence != sequence {
		return time.Time{}
	}
	return e.Time
}

// ParsePosition reads a position as any SDK writes it, placeholders for an absent
// value included. It fails if a part is garbled and the other cannot stand in.
func ParsePosition(offset, sequence string) (Position, error) {
	p := Beginning
	garbled := false
	if offset = strings.TrimSpace(offset); !isPlaceholder(offset) {
		// The offset goes into the link's filter between quotes.
		if strings.ContainsFunc(offset, func(r rune) bool { return r <= ' ' || r > '~' || r == '\'' }) {
			garbled = true
		} else {
			p.Offset = offset
		}
	}
	if sequence = strings.TrimSpace(sequence); !isPlaceholder(sequence) {
		if n, err := strconv.ParseInt(sequence, 10, 64); err != nil {
			garbled = true
		} else {
			p.SequenceNumber = max(n, -1)
		}
	}
	if garbled && p == Beginning {
		return p, fmt.Errorf("neither offset %.40q nor sequence number %.40q is usable", offset, sequence)
	}
	return p, nil
}

// placeholders are what the SDKs write, in any letter case, for an absent value.
var placeholders = []string{"", "-1", "no offset", "none", "null", "undefined", "@latest"}

func isPlaceholder(value string) bool { return slices.Contains(placeholders, strings.ToLower(value)) }

// Use says what a checkpoint means to its readers, so that an operator's command can tell
// what moving it would do even while they are stopped. It is empty for an ordinary one.
type Use string

// The uses.
const (
	// Advisory is overruled by a ResumeSource, so moving it replays and skips nothing.
	Advisory Use = "advisory"
	// Transactional commits with a handler's writes, so moving it back applies events twice.
	Transactional Use = "transactional"
)

// Unpinned is the Pinned of a start by time whose first event is not yet known.
const Unpinned = -1

// Checkpoint names the last processed event of a partition.
type Checkpoint struct {
	Version
	Position
	Partition string
	// StartTime, with the position at [Beginning], starts reading at that time.
	StartTime time.Time
	// FromZero, with the position at [Beginning], says that the group is owed
	// every event from sequence number 0, and not only those still retained.
	FromZero bool
	// Epoch is the tenure that fenced the record; zero if none did.
	Epoch int64
	// HubCreated is the creation time of the hub that the position belongs to;
	// zero if unknown.
	HubCreated time.Time
	Unused     Unused
	// Pinned is the first event of the processor's start option, or zero, or [Unpinned]. It
	// tells an instance that knew an earlier position that the record was lost and made anew.
	Pinned int64
	// Reported is the sequence number before which events that expired during a suspension
	// have been counted, so that none is counted twice.
	Reported int64
	// Missed is when events were last found to have expired unread, or zero. It is stored
	// because the process that found them may end before its metrics are collected.
	Missed time.Time
	// Enqueued gives the lag in time, and tells the event from a later one with its number.
	Enqueued Enqueued
	// Use is stamped by each tenure, together with its epoch.
	Use Use
	// Unreadable says why the stored position makes no sense, if it does not.
	Unreadable error
}

// Created returns the creation time of the checkpoint's hub, or zero where that
// proves nothing: a geo-replicated hub's is its region's.
func (c Checkpoint) Created() time.Time {
	if c.Replicated() {
		return time.Time{}
	}
	return c.HubCreated
}

// metadata always has an offset and a sequence number: without either, several
// official SDKs fail their whole listing.
func (c Checkpoint) metadata() map[string]string {
	m := map[string]string{keyOffset: "-1", keySequence: strconv.FormatInt(c.SequenceNumber, 10)}
	if c.Offset != "" {
		m[keyOffset] = c.Offset
	}
	if c.Epoch != 0 {
		m[keyEpoch] = strconv.FormatInt(c.Epoch, 10)
	}
	if !c.StartTime.IsZero() && c.Position == Beginning {
		m[keyStartTime] = c.StartTime.UTC().Format(time.RFC3339Nano)
	}
	if c.FromZero && c.Position == Beginning {
		m[keyFromZero] = "true"
	}
	if through := c.Unused.Past(c.SequenceNumber); through > c.SequenceNumber {
		m[keyUnused] = strconv.FormatInt(through-c.SequenceNumber, 10)
	}
	if !c.HubCreated.IsZero() {
		m[keyHubCreated] = c.HubCreated.UTC().Format(time.RFC3339Nano)
	}
	if t := c.Enqueued.Of(c.SequenceNumber); !t.IsZero() {
		m[keyEnqueued] = m[keySequence] + "@" + t.UTC().Format(time.RFC3339Nano)
	}
	if 0 < c.Pinned && c.Pinned <= c.SequenceNumber+1 || c.Pinned == Unpinned && c.Position == Beginning {
		m[keyPinned] = strconv.FormatInt(c.Pinned, 10)
	}
	if c.Reported > c.SequenceNumber+1 {
		m[keyReported] = strconv.FormatInt(c.Reported, 10)
	}
	if !c.Missed.IsZero() {
		m[keyMissed] = c.Missed.UTC().Format(time.RFC3339Nano)
	}
	if c.Use != "" {
		m[keyUse] = string(c.Use)
	}
	return m
}

func parseCheckpoint(partition string, r checkpointstore.Record) Checkpoint {
	c := Checkpoint{Version: versionOf(r), Partition: partition, Epoch: counter(r.Metadata[keyEpoch]), Use: Use(r.Metadata[keyUse])}
	c.Position, c.Unreadable = ParsePosition(r.Metadata[keyOffset], r.Metadata[keySequence])
	c.HubCreated, c.Missed = timestamp(r.Metadata[keyHubCreated]), timestamp(r.Metadata[keyMissed])
	c.Pinned, c.Reported = counter(r.Metadata[keyPinned]), counter(r.Metadata[keyReported])
	if count := counter(r.Metadata[keyUnused]); count > 0 {
		c.Unused = Unused{After: c.SequenceNumber, Through: c.SequenceNumber + count}
	}
	if sequence, t, found := strings.Cut(r.Metadata[keyEnqueued], "@"); found && sequence == r.Metadata[keySequence] {
		c.Enqueued = Enqueued{c.SequenceNumber, timestamp(t)}
	}
	if c.Position == Beginning {
		c.StartTime, c.FromZero = timestamp(r.Metadata[keyStartTime]), r.Metadata[keyFromZero] == "true"
		if r.Metadata[keyPinned] == strconv.Itoa(Unpinned) {
			c.Pinned = Unpinned
		}
	}
	return c
}

// timestamp returns the zero time for text that is absent or garbled.
func timestamp(text string) time.Time {
	if text == "" {
		return time.Time{}
	}
	t, _ := time.Parse(time.RFC3339Nano, text)
	return t
}
