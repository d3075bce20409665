package admin

import (
	"fmt"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
)

// recorded is a listing with one partition, "0", which cases then change.
type recorded struct{ records.Snapshot }

var listedAt = time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)

func writtenAgo(ago time.Duration) records.Version {
	return records.Version{ETag: "1", Modified: listedAt.Add(-ago)}
}

func (r recorded) member(id string, ago time.Duration) {
	r.Members[id] = records.Member{Version: writtenAgo(ago), ID: id, State: records.Active}
}

func (r recorded) owner(id string, epoch int64, trouble records.Trouble) {
	r.Ownerships["0"] = records.Ownership{Version: writtenAgo(time.Minute), Partition: "0", Owner: id, Epoch: epoch, Trouble: trouble}
}

func (r recorded) suspension(holder string) {
	r.Suspensions["0"] = records.Suspension{Version: writtenAgo(time.Hour), Partition: "0", Reason: "repairs", Holder: holder}
}

// judged returns the partition with a lag, whose last event is 2 s old.
func judged(t *testing.T, lag int64, change func(recorded)) Partition {
	r := recorded{records.Snapshot{
		Time: listedAt, Members: map[string]records.Member{}, Ownerships: map[string]records.Ownership{},
		Checkpoints: map[string]records.Checkpoint{}, Suspensions: map[string]records.Suspension{},
	}}
	r.member("new", 0)
	r.owner("new", 1, records.Trouble{})
	change(r)
	p := Partition{ID: "0", Lag: &lag, End: &End{Sequence: 9, Enqueued: listedAt.Add(-2 * time.Second)}}
	if life, _ := r.OwnerLife(r.Ownerships["0"], timing.Default); !life.Expired() {
		p.Owner = r.Ownerships["0"].Owner
	}
	inWorld(t, func(w *world) { p.describe(r.Snapshot, w.group.members(r.Snapshot)) })
	p.measureTime(r.Snapshot)
	return p
}

func orDash(n *int64) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprint(*n)
}

var heldAt7 = records.Trouble{State: "held", Sequence: 7, Since: listedAt.Add(-5 * time.Minute), Error: "bad", Enqueued: listedAt.Add(-301 * time.Second)}

func TestAPartitionsStateSaysOnlyWhatIsKnown(t *testing.T) {
	for name, c := range map[string]struct {
		change func(recorded)
		want   string
	}{
		"well":              {func(recorded) {}, "receiving - - []"},
		"held":              {func(r recorded) { r.owner("new", 1, heldAt7) }, "held 7 5m0s bad[]"},
		"cannot save":       {func(r recorded) { r.owner("new", 1, records.Trouble{State: "unsaved", Sequence: -1}) }, "unsaved - - []"},
		"a dead owner":      {func(r recorded) { r.owner("new", 1, heldAt7); r.member("new", 20*time.Second) }, "unowned 7 20s []"},
		"released":          {func(r recorded) { r.owner("", 1, records.Trouble{}) }, "unowned 7 1m0s []"},
		"an official owner": {func(r recorded) { r.owner("java", 0, records.Trouble{}) }, "unknown - - []"},
		"still owned":       {func(r recorded) { r.suspension("") }, "suspending - 1h0m0s repairs[]"},
		"suspended":         {func(r recorded) { r.suspension(""); r.owner("", 1, records.Trouble{}) }, "suspended 7 1h0m0s repairs[]"},
		"by a command":      {func(r recorded) { r.suspension("reset"); r.member("reset", 0); r.owner("reset", 2, records.Trouble{}) }, "suspended 7 1h0m0s repairs[]"},
		"by a dead command": {func(r recorded) { r.suspension("reset"); r.member("reset", time.Minute) }, "receiving - - []"},
		"by a gone command": {func(r recorded) { r.suspension("reset") }, "receiving - - []"},
		"disobeyed":         {func(r recorded) { r.suspension(""); r.owner("java", 0, records.Trouble{}) }, "unknown - 1h0m0s repairs[java]"},
	} {
		p, since := judged(t, 3, c.change), "-"
		if !p.Since.IsZero() {
			since = listedAt.Sub(p.Since).String()
		}
		if got := fmt.Sprintf("%s %s %s %s%v", p.State, orDash(p.Event), since, p.Reason, p.IgnoredBy); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestLagInTimeIsBoundedByWhatTheStoreAndTheHubShow(t *testing.T) {
	saved := func(ago time.Duration, more ...func(recorded)) func(recorded) {
		return func(r recorded) {
			r.Checkpoints["0"] = records.Checkpoint{Version: writtenAgo(ago), Position: at(0, 6), Enqueued: records.Enqueued{Sequence: 6, Time: listedAt.Add(-time.Hour)}}
			for _, change := range more {
				change(r)
			}
		}
	}
	for name, c := range map[string]struct {
		lag    int64
		change func(recorded)
		want   string
	}{
		"caught up":                {0, saved(time.Hour), "0 0"},
		"one event after a lull":   {1, saved(time.Hour), "2 2"},
		"some events after a lull": {3, saved(time.Hour), "2 -"},
		"a backlog":                {3, saved(time.Second), "2 3600"},
		"stopped":                  {3, saved(time.Hour, func(r recorded) { r.owner("", 1, records.Trouble{}) }), "2 3600"},
		"held":                     {3, saved(time.Hour, func(r recorded) { r.owner("new", 1, heldAt7) }), "301 301"},
		"no time was stored":       {3, func(recorded) {}, "2 -"},
	} {
		if p := judged(t, c.lag, c.change); orDash(p.MinLagSeconds)+" "+orDash(p.MaxLagSeconds) != c.want {
			t.Errorf("%s: got %s to %s, want %s", name, orDash(p.MinLagSeconds), orDash(p.MaxLagSeconds), c.want)
		}
	}
}

func TestAnEnqueueTimeDoesNotOutliveItsPosition(t *testing.T) {
	inWorld(t, func(w *world) {
		w.save(records.Checkpoint{Partition: "0", Position: at(0, 6), Enqueued: records.Enqueued{Sequence: 6, Time: listedAt}})
		c := w.stored().Checkpoints["0"]
		if !c.Enqueued.Of(6).Equal(listedAt) {
			w.Errorf("it was not stored: %+v", c)
		}
		c.Position = at(0, 8)
		w.save(c)
		if c = w.stored().Checkpoints["0"]; c.Enqueued != (records.Enqueued{}) {
			w.Errorf("it moved with the checkpoint: %+v", c)
		}
	})
}

func TestANewcomerIsShownApartFromAMemberThatCannotRead(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addWorker("0")
		for id, state := range map[string]records.State{"a-new": records.Joining, "b-broken": records.Impaired} {
			_, _, err := w.truth.PutMember(w.Context(), records.Member{ID: id, State: state})
			w.check(err)
		}
		if m := w.status().Members; !m[0].Joining || m[0].State != "impaired" || m[1].Joining || m[2].Joining {
			w.Errorf("got %+v", m)
		}
	})
}
