package ownership

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/loadbalancer"
)

// The store's clock is an hour off ours, which must not matter.
var (
	ourTime   = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	storeTime = ourTime.Add(time.Hour)
)

const second = time.Second

func written(ago time.Duration) records.Version {
	return records.Version{ETag: ago.String(), Modified: storeTime.Add(-ago)}
}

func listedPeer(state records.State, ago time.Duration) map[string]records.Member {
	return map[string]records.Member{"peer": {Version: written(ago), ID: "peer", State: state, Lease: 15 * second}}
}

func ownedBy(owner string, epoch int64, ago time.Duration) map[string]records.Ownership {
	return map[string]records.Ownership{"0": {Version: written(ago), Partition: "0", Owner: owner, Epoch: epoch}}
}

func newRoster() *roster { return &roster{self: "self", timings: timing.Default} }

func TestWhoIsSuspectedAndWhenToLookAgain(t *testing.T) {
	ready := patience{sound: true}
	for name, c := range map[string]struct {
		listed   records.Snapshot
		patience patience
		suspects []string
		again    time.Duration
	}{
		"a punctual member":             {records.Snapshot{Members: listedPeer(records.Active, second)}, ready, nil, 5 * second},
		"a lease about to end":          {records.Snapshot{Members: listedPeer(records.Active, 13*second)}, ready, nil, 2 * second},
		"within the clock's rounding":   {records.Snapshot{Members: listedPeer(records.Active, 15*second)}, ready, nil, 0},
		"an expired member":             {records.Snapshot{Members: listedPeer(records.Active, 16*second)}, patience{ourTime, true}, []string{"peer"}, 0},
		"just after our own outage":     {records.Snapshot{Members: listedPeer(records.Active, 16*second)}, patience{ourTime.Add(3 * second), true}, nil, 3 * second},
		"while our heartbeats fail":     {records.Snapshot{Members: listedPeer(records.Active, 99*second)}, patience{}, nil, 5 * second},
		"an owner that is not listed":   {records.Snapshot{Ownerships: ownedBy("peer", 1, 0)}, ready, []string{"peer"}, 5 * second},
		"our own partition":             {records.Snapshot{Ownerships: ownedBy("self", 1, 0)}, ready, nil, 5 * second},
		"an official processor's claim": {records.Snapshot{Ownerships: ownedBy("official", 0, time.Hour)}, ready, nil, 5 * second},
	} {
		t.Run(name, func(t *testing.T) {
			c.listed.Time = storeTime
			suspects, again := newRoster().suspects(c.listed, c.patience, ourTime)
			if got := slices.Sorted(maps.Keys(suspects)); !slices.Equal(got, c.suspects) || again != c.again {
				t.Errorf("got %v and %s, want %v and %s", got, again, c.suspects, c.again)
			}
		})
	}
}

func TestOneVersionOfARecordIsGivenGraceOnce(t *testing.T) {
	r, listed := newRoster(), records.Snapshot{Time: storeTime, Members: listedPeer(records.Active, 20*second)}
	if suspects, _ := r.suspects(listed, patience{ourTime.Add(second), true}, ourTime); len(suspects) != 0 {
		t.Fatalf("no grace period: %v", suspects)
	}
	if suspects, _ := r.suspects(listed, patience{ourTime.Add(time.Hour), true}, ourTime.Add(second)); len(suspects) != 1 {
		t.Error("a second outage pardoned the same version again")
	}
}

func TestAnUnlistedOwnerKeepsItsPartitionUntilTheStoreSaysThatItIsGone(t *testing.T) {
	r := newRoster()
	listed := records.Snapshot{Time: storeTime, Members: map[string]records.Member{}, Ownerships: ownedBy("peer", 1, 0)}
	owner := func() string { return r.judge(listed, []string{"0"}, ourTime).Partitions[0].Owner }
	if r.suspects(listed, patience{sound: true}, ourTime); owner() != "peer" {
		t.Error("a listing alone freed the partition")
	}
	if r.settled(listed, "peer", records.Member{}); owner() != "" {
		t.Error("the partition is not free")
	}
	if suspects, _ := r.suspects(listed, patience{sound: true}, ourTime); len(suspects) != 0 || owner() != "" {
		t.Errorf("the next listing asks again: %v", suspects)
	}
}

func TestAMemberThatDropsOutOfTheListingIsAskedForUnlessItWasLeaving(t *testing.T) {
	for state, want := range map[records.State]int{records.Active: 1, records.Waiting: 1, records.Impaired: 1, records.Leaving: 0} {
		r, without := newRoster(), records.Snapshot{Time: storeTime}
		r.judge(records.Snapshot{Time: storeTime, Members: listedPeer(state, 0)}, nil, ourTime)
		if suspects, _ := r.suspects(without, patience{sound: true}, ourTime); len(suspects) != want {
			t.Errorf("%s: got %v, want %d", state, suspects, want)
		}
		r.judge(without, nil, ourTime)
		if suspects, _ := r.suspects(without, patience{sound: true}, ourTime); len(suspects) != 0 {
			t.Errorf("%s: the next listing asks again: %v", state, suspects)
		}
	}
}

func TestWhatAListingSaysOfAPartitionAndItsOwner(t *testing.T) {
	type verdict struct {
		Owner     string
		Neglected bool
		Peers     []loadbalancer.Instance
	}
	as := func(id string, state loadbalancer.State) []loadbalancer.Instance {
		return []loadbalancer.Instance{{ID: id, State: state}}
	}
	byPeer, fenced := ownedBy("peer", 1, 0), map[string]records.Checkpoint{"0": {Epoch: 7}}
	for name, c := range map[string]struct {
		listed records.Snapshot
		want   verdict
	}{
		"never claimed":   {records.Snapshot{}, verdict{"", true, nil}},
		"a waiting peer":  {records.Snapshot{Members: listedPeer(records.Waiting, 0), Ownerships: byPeer}, verdict{"peer", false, as("peer", loadbalancer.Waiting)}},
		"a late peer":     {records.Snapshot{Members: listedPeer(records.Waiting, 12*second), Ownerships: byPeer}, verdict{"peer", false, as("peer", loadbalancer.Active)}},
		"an expired peer": {records.Snapshot{Members: listedPeer(records.Active, 16*second), Ownerships: byPeer}, verdict{"peer", true, as("peer", loadbalancer.Active)}},
		"a leaving peer":  {records.Snapshot{Members: listedPeer(records.Leaving, 0), Ownerships: byPeer}, verdict{"peer", false, as("peer", loadbalancer.Leaving)}},
		"a live official": {records.Snapshot{Ownerships: ownedBy("o", 0, 40*second)}, verdict{"o", false, as("o", loadbalancer.Foreign)}},
		"a silent one":    {records.Snapshot{Ownerships: ownedBy("o", 0, 120*second)}, verdict{"o", true, as("o", loadbalancer.Foreign)}},
		"an expired one":  {records.Snapshot{Ownerships: ownedBy("o", 0, 121*second)}, verdict{"", true, nil}},
		"a vanished record": {
			records.Snapshot{Members: listedPeer(records.Active, 0), Checkpoints: fenced},
			verdict{unknownOwner, true, as("peer", loadbalancer.Active)},
		},
		"a vanished record, and no peer to recreate it": {records.Snapshot{Checkpoints: fenced}, verdict{"", true, nil}},
	} {
		t.Run(name, func(t *testing.T) {
			c.listed.Time = storeTime
			view := newRoster().judge(c.listed, []string{"0"}, ourTime)
			p := view.Partitions[0]
			if diff := cmp.Diff(c.want, verdict{p.Owner, p.Neglected, view.Peers}); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEachVersionOfAFreeRecordIsOverdueAfterALease(t *testing.T) {
	r := newRoster()
	for _, step := range []struct {
		version, at time.Duration
		overdue     bool
	}{{1, 0, false}, {1, 14 * second, false}, {1, 15 * second, true}, {2, 16 * second, false}} {
		listed := records.Snapshot{Time: storeTime, Ownerships: ownedBy("", 1, step.version)}
		if got := r.judge(listed, []string{"0"}, ourTime.Add(step.at)).Partitions[0].Overdue; got != step.overdue {
			t.Errorf("at %s: overdue is %t", step.at, got)
		}
	}
}

func TestAMemberThatTurnsImpairedIsAnsweredOnce(t *testing.T) {
	r := newRoster()
	for i, step := range []struct {
		state   records.State
		awaited bool
	}{{records.Active, false}, {records.Joining, true}, {records.Joining, false}, {records.Impaired, false}, {records.Joining, true}} {
		if got := r.awaited(records.Snapshot{Members: listedPeer(step.state, 0)}); got != step.awaited {
			t.Errorf("listing %d: got %t", i, got)
		}
	}
}

func TestPatienceAfterAnOutage(t *testing.T) {
	for _, c := range []struct{ lasted, want time.Duration }{{0, 5 * second}, {4 * second, 9 * second}, {time.Hour, 15 * second}} {
		var o outage
		o.note(ourTime.Add(-c.lasted), ourTime, timing.Default)
		if got := o.patientUntil(ourTime.Add(-2*time.Hour), timing.Default).Sub(ourTime); got != c.want {
			t.Errorf("after %s: got %s, want %s", c.lasted, got, c.want)
		}
	}
	if got := (outage{}).patientUntil(ourTime, timing.Default).Sub(ourTime); got != 2*second {
		t.Errorf("a newcomer: got %s", got)
	}
}

func TestTheGroupYieldsFromAGuestsReleaseUntilItHasStayedAway(t *testing.T) {
	g := guests{ours: map[string]time.Time{}}
	r := newRoster()
	for _, step := range []struct {
		owner  string
		epoch  int64
		at     time.Duration
		yields bool
	}{
		{"", 0, 0, false}, // released before a member had it
		{"self", 1, second, false},
		{"", 0, 2 * second, true},
		{"self", 2, 121 * second, true},
		{"self", 2, 122 * second, false},
	} {
		now := ourTime.Add(step.at)
		view := r.judge(records.Snapshot{Time: storeTime, Ownerships: ownedBy(step.owner, step.epoch, 0)}, []string{"0"}, now)
		if asksToYield, yields := g.watch(view, timing.Default, now); asksToYield != step.yields || yields != step.yields {
			t.Errorf("at %s: asksToYield is %t and yields %t", step.at, asksToYield, yields)
		}
	}
}
