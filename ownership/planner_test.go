package ownership

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/loadbalancer"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// seeing returns the facts of a healthy member "me-1". owners has a letter for each
// partition: m for its own, p for those of the peer "peer-1", and a period for a free one.
func seeing(owners string, peer records.State, changes ...func(*facts)) facts {
	f := facts{now: noon, self: "me-1", leaseValid: true, keepers: map[string]bool{}, hub: broker.Health{LastSuccess: noon}}
	f.view = groupView{Again: 5 * second, Snapshot: records.Snapshot{Time: noon}}
	for i, letter := range owners {
		var p partitionView
		p.ID, p.Owner, p.Neglected = strconv.Itoa(i), map[rune]string{'m': "me-1", 'p': "peer-1"}[letter], letter == '.'
		f.view.Partitions, f.known = append(f.view.Partitions, p), append(f.known, p.ID)
		if letter == 'm' {
			f.keepers[p.ID], f.claimed = false, append(f.claimed, p.ID)
		}
	}
	if peer != "" {
		state := map[records.State]loadbalancer.State{records.Waiting: loadbalancer.Waiting, records.Leaving: loadbalancer.Leaving, records.Impaired: loadbalancer.Impaired, records.Joining: loadbalancer.Impaired}[peer]
		f.view.Peers = []loadbalancer.Instance{{ID: "peer-1", State: state}}
		f.view.Members = map[string]records.Member{"peer-1": {ID: "peer-1", Version: records.Version{Modified: noon}, State: peer, Lease: 15 * second, Beat: 100}}
	}
	for _, change := range changes {
		change(&f)
	}
	return f
}

func after(d time.Duration) func(*facts) { return func(f *facts) { f.now = noon.Add(d) } }

func unlisted(f *facts) { f.view, f.unlisted = groupView{}, true }
func paused(f *facts)   { f.leaseValid = false }
func leaving(f *facts)  { f.leaving = true }

func hubDown(f *facts) {
	f.hub = broker.Health{Err: errors.New("down"), FailingSince: noon.Add(-5 * second), LastFailure: noon}
}

func TestRepairs(t *testing.T) {
	for name, c := range map[string]struct {
		facts facts
		want  repairs
	}{
		"all agrees":                      {seeing("mp", records.Active), repairs{resume: true}},
		"a claim names another":           {seeing("mp", records.Active, func(f *facts) { f.view.Partitions[0].Owner = "peer-1" }), repairs{recheck: []string{"0"}, resume: true}},
		"a claim after the listing began": {seeing(".", "", func(f *facts) { f.keepers["0"] = false }), repairs{resume: true}},
		"our name, and no keeper":         {seeing("m", "", func(f *facts) { f.keepers, f.claimed = nil, nil }), repairs{strays: []string{"0"}, resume: true}},
		"the hub lost a partition":        {seeing("mm", "", func(f *facts) { f.known = f.known[:1] }), repairs{gone: []string{"1"}, resume: true}},
		"no listing":                      {seeing("m", "", unlisted), repairs{}},
		"no listing, but the lease back":  {seeing("m", "", unlisted, func(f *facts) { f.leaseBack = true }), repairs{recheck: []string{"0"}, resume: true}},
	} {
		if diff := cmp.Diff(c.want, reconcile(c.facts), cmp.AllowUnexported(repairs{})); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

// summary is a decision in a few words.
func summary(d decision) string {
	words := []string{string(d.say)}
	add := func(word string, ids []string) {
		if len(ids) > 0 {
			words = append(words, word+" "+strings.Join(ids, ","))
		}
	}
	for _, p := range d.claim {
		add("claim", []string{p.ID})
	}
	add("give", d.give)
	add("unowned", d.idle.unowned)
	for id, w := range d.imposed {
		add("wait", []string{id, w.length(timing.Default).String()})
	}
	if d.askHub {
		words = append(words, "ask the hub")
	}
	if d.drained {
		words = append(words, "drained")
	}
	return strings.Join(append(words, d.again.String()), "; ")
}

func TestDecisions(t *testing.T) {
	idlePeer := []facts{seeing("mm..", records.Waiting), seeing("mm..", records.Waiting, after(4*second)), seeing("mm..", records.Waiting, after(8*second))}
	beat := func(beat int64) func(*facts) {
		return func(f *facts) {
			member := f.view.Members["peer-1"]
			member.Beat = beat
			f.view.Members["peer-1"] = member
		}
	}
	cutOff := func(f *facts) { f.links.someCutOff = true }
	for name, c := range map[string]struct {
		listings []facts
		want     string // at the last listing
	}{
		"alone":                           {[]facts{seeing("..", "")}, "active; claim 0; claim 1; 250ms"},
		"at rest":                         {[]facts{seeing("mp", records.Active)}, "active; 5s"},
		"under its quota":                 {[]facts{seeing("pp", records.Active)}, "waiting; 250ms"},
		"over it, and nobody waits":       {[]facts{seeing("mm", records.Active)}, "active; 250ms"},
		"over it, and a peer waits":       {[]facts{seeing("mm", records.Waiting)}, "active; give 1; 250ms"},
		"the one to give is starting":     {[]facts{seeing("mm", records.Waiting, func(f *facts) { f.starting = []string{"1"} })}, "active; 250ms"},
		"stuck for long":                  {[]facts{seeing("pp", records.Active), seeing("pp", records.Active, after(25*second))}, "waiting; 1.25s"},
		"a claim has just failed":         {[]facts{seeing("pp", records.Active, func(f *facts) { f.writeFailed = noon })}, "active; 250ms"},
		"its links have just failed":      {[]facts{seeing("pp", records.Active, cutOff)}, "active; 250ms"},
		"it cannot read":                  {[]facts{seeing("mp", records.Waiting, cutOff), seeing("mp", records.Waiting, cutOff, after(7*second))}, "impaired; give 0; wait me-1,30s; 250ms"},
		"the hub is unreachable":          {[]facts{seeing(".", "", hubDown)}, "impaired; 250ms"},
		"it cannot list":                  {[]facts{seeing("pp", records.Active), seeing("pp", records.Active, unlisted)}, "active; 1s"},
		"it is paused":                    {[]facts{seeing("p.", records.Active, paused)}, "active; 5s"},
		"it leaves":                       {[]facts{seeing("mp", records.Waiting, leaving)}, "leaving; give 0; 250ms"},
		"it leaves, and cannot list":      {[]facts{seeing("mp", records.Waiting, leaving, unlisted)}, "leaving; 1s"},
		"it leaves, and nobody takes":     {[]facts{seeing("m", "", leaving)}, "leaving; drained; 250ms"},
		"it leaves, and a newcomer waits": {[]facts{seeing("mm", records.Joining, leaving)}, "leaving; 250ms"},
		"it leaves, and a peer is broken": {[]facts{seeing("mm", records.Impaired, leaving)}, "leaving; drained; 250ms"},
		"it has left":                     {[]facts{seeing("pp", records.Active, leaving)}, "leaving; drained; 5s"},
		"a peer knows more partitions":    {[]facts{seeing("mp", records.Active, func(f *facts) { f.known = f.known[:1] })}, "active; ask the hub; 5s"},
		"a peer has just turned":          {[]facts{seeing("mp", records.Impaired)}, "active; ask the hub; 250ms"},
		"the hub has answered us since":   {[]facts{seeing("mp", records.Impaired), seeing("mp", records.Impaired, func(f *facts) { f.hub.LastSuccess = noon.Add(1) })}, "waiting; 250ms"},
		"an official processor":           {[]facts{seeing("mp", records.Active, func(f *facts) { f.view.Peers[0].State = loadbalancer.Foreign })}, "active; 1s"},
		"a peer takes nothing":            {idlePeer, "active; wait peer-1,30s; 250ms"},
		"and is left out":                 {append(idlePeer, idlePeer[2]), "active; claim 2; claim 3; 250ms"},
		"a young peer may be dead":        {[]facts{seeing("pp", records.Active, beat(1))}, "joining; 250ms"},
		"it has renewed":                  {[]facts{seeing("pp", records.Active, beat(1)), seeing("pp", records.Active, beat(2))}, "waiting; 250ms"},
		"nobody owns a partition":         {[]facts{seeing(".", "", paused), seeing(".", "", paused, after(20*second))}, "active; unowned 0; 5s"},
	} {
		var got decision
		p := newPlanner(false, 0, timing.Default)
		for _, f := range c.listings {
			got = p.decide(f)
		}
		if summary(got) != c.want {
			t.Errorf("%s: got %q, want %q", name, summary(got), c.want)
		}
	}
}

func TestWhenAMemberThatCannotReadWaits(t *testing.T) {
	cutOff := func(f *facts) { f.links.someCutOff = true }
	reads := func(f *facts) { f.links.someRead = true }
	for name, c := range map[string]struct {
		first func(*facts)
		then  []func(*facts)
		want  time.Duration // zero for never
	}{
		"it has read nothing yet":  {cutOff, []func(*facts){cutOff}, 7 * second},
		"it has read before":       {reads, []func(*facts){cutOff}, 16 * second},
		"one partition works":      {cutOff, []func(*facts){cutOff, reads}, 0},
		"the hub fails for all":    {cutOff, []func(*facts){cutOff, func(f *facts) { f.hub.Err = errors.New("down") }}, 0},
		"the store fails for all":  {cutOff, []func(*facts){cutOff, func(f *facts) { f.storeFails = true }}, 0},
		"it is a standby, and fit": {after(0), nil, 0},
	} {
		p, got := newPlanner(false, 0, timing.Default), time.Duration(0)
		p.decide(seeing("m", "", c.first))
		for d := second; d < time.Minute && got == 0; d += second {
			if decision := p.decide(seeing("m", "", append(c.then, after(d))...)); decision.say == records.Impaired {
				got = d
			}
		}
		if got != c.want {
			t.Errorf("%s: after %s, want %s", name, got, c.want)
		}
	}
}

func TestEachWaitInARowIsTwiceAsLongUpToALimit(t *testing.T) {
	w, got := waits{timings: timing.Default, imposed: map[string]wait{}}, ""
	for range 7 {
		w.impose("me-1", &w.own, errCannotRead, noon)
		got += w.own.until.Sub(noon).String() + " "
	}
	if want := "30s 1m0s 2m0s 4m0s 5m0s 5m0s 5m0s "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOneMemberWatchesTheSuspendedPartitions(t *testing.T) {
	suspended := func(f *facts) { f.view.Partitions[0].Suspension.ETag = "1" }
	for name, c := range map[string]struct {
		facts   facts
		watches bool
	}{
		"it is the first":           {seeing(".", records.Active, suspended), true},
		"it is the first, and goes": {seeing(".", records.Active, suspended, leaving), false},
		"all are going":             {seeing(".", records.Leaving, suspended, leaving), true},
		"it is the second":          {seeing(".", records.Active, suspended, func(f *facts) { f.self = "z-1" }), false},
	} {
		if got := newPlanner(false, 0, timing.Default).decide(c.facts).idle.watched; len(got) > 0 != c.watches {
			t.Errorf("%s: it watches %v", name, got)
		}
	}
}
