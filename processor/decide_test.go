package processor

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/loadbalancer"
	"github.com/ehbaton/baton/ownership"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

const second = time.Second

// seeing returns the facts of a healthy member "me-1". owners has a letter for each
// partition: m for its own, p for those of the peer "peer-1", and a period for a free one.
func seeing(owners string, peer records.State, changes ...func(*facts)) facts {
	f := facts{now: noon, self: "me-1", valid: true, stopping: map[string]bool{}, hub: broker.Health{LastSuccess: noon}}
	f.view = ownership.View{Again: 5 * second, Time: noon}
	for i, letter := range owners {
		var p ownership.Partition
		p.ID, p.Owner, p.Neglected = strconv.Itoa(i), map[rune]string{'m': "me-1", 'p': "peer-1"}[letter], letter == '.'
		f.view.Partitions, f.known = append(f.view.Partitions, p), append(f.known, p.ID)
		if letter == 'm' {
			f.stopping[p.ID], f.claimed = false, append(f.claimed, p.ID)
		}
	}
	if peer != "" {
		state := map[records.State]loadbalancer.State{records.Waiting: loadbalancer.Waiting, records.Leaving: loadbalancer.Leaving, records.Impaired: loadbalancer.Impaired}[peer]
		f.view.Peers, f.view.Takers = []loadbalancer.Instance{{ID: "peer-1", State: state}}, 1
		f.view.Members = map[string]records.Member{"peer-1": {Version: records.Version{Modified: noon}, State: peer, Lease: 15 * second}}
	}
	for _, change := range changes {
		change(&f)
	}
	return f
}

func after(d time.Duration) func(*facts) { return func(f *facts) { f.now = noon.Add(d) } }

func blind(f *facts)   { f.view, f.blind = ownership.View{}, true }
func paused(f *facts)  { f.valid = false }
func leaving(f *facts) { f.leaving = true }

func hubDown(f *facts) {
	f.hub = broker.Health{Err: errors.New("down"), FailingSince: noon.Add(-5 * second), LastFailure: noon}
}

func TestRepairs(t *testing.T) {
	for name, c := range map[string]struct {
		facts facts
		want  repairs
	}{
		"all agrees":                     {seeing("mp", records.Active), repairs{resume: true}},
		"a claim names another":          {seeing("mp", records.Active, func(f *facts) { f.view.Partitions[0].Owner = "peer-1" }), repairs{doubt: []string{"0"}, resume: true}},
		"a claim after the look began":   {seeing(".", "", func(f *facts) { f.stopping["0"] = false }), repairs{resume: true}},
		"our name, and no keeper":        {seeing("m", "", func(f *facts) { f.stopping, f.claimed = nil, nil }), repairs{strays: []string{"0"}, resume: true}},
		"the hub lost a partition":       {seeing("mm", "", func(f *facts) { f.known = f.known[:1] }), repairs{gone: []string{"1"}, resume: true}},
		"no listing":                     {seeing("m", "", blind), repairs{}},
		"no listing, but the lease back": {seeing("m", "", blind, func(f *facts) { f.mended = true }), repairs{doubt: []string{"0"}, resume: true}},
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
	for _, b := range d.benched {
		add("bench", []string{b.member, b.wait.String()})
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
	namesake := func(beat int64) func(*facts) {
		return func(f *facts) {
			member := f.view.Members["peer-1"]
			member.Beat = beat
			f.view.Members, f.view.Peers[0].ID = map[string]records.Member{"me-0": member}, "me-0"
			f.view.Partitions[0].Owner, f.view.Partitions[1].Owner = "me-0", "me-0"
		}
	}
	for name, c := range map[string]struct {
		looks []facts
		want  string // at the last look
	}{
		"alone":                         {[]facts{seeing("..", "")}, "active; claim 0; claim 1; 250ms"},
		"at rest":                       {[]facts{seeing("mp", records.Active)}, "active; 5s"},
		"under its quota":               {[]facts{seeing("pp", records.Active)}, "waiting; 250ms"},
		"over it, and nobody waits":     {[]facts{seeing("mm", records.Active)}, "active; 250ms"},
		"over it, and a peer waits":     {[]facts{seeing("mm", records.Waiting)}, "active; give 1; 250ms"},
		"the one to give is starting":   {[]facts{seeing("mm", records.Waiting, func(f *facts) { f.starting = []string{"1"} })}, "active; 250ms"},
		"stuck for long":                {[]facts{seeing("pp", records.Active), seeing("pp", records.Active, after(25*second))}, "waiting; 1.25s"},
		"a claim has just failed":       {[]facts{seeing("pp", records.Active, func(f *facts) { f.claimFailed = noon })}, "active; 250ms"},
		"its links have just failed":    {[]facts{seeing("pp", records.Active, func(f *facts) { f.aside.cutOff = true })}, "active; 250ms"},
		"it stands aside":               {[]facts{seeing("mp", records.Waiting, func(f *facts) { f.aside.until = noon.Add(second) })}, "impaired; give 0; 250ms"},
		"the hub is unreachable":        {[]facts{seeing(".", "", hubDown)}, "impaired; 250ms"},
		"it cannot list":                {[]facts{seeing("pp", records.Active), seeing("pp", records.Active, blind)}, "active; 1s"},
		"it is paused":                  {[]facts{seeing("p.", records.Active, paused)}, "active; 5s"},
		"it leaves":                     {[]facts{seeing("mp", records.Waiting, leaving)}, "leaving; give 0; 250ms"},
		"it leaves, and cannot list":    {[]facts{seeing("mp", records.Waiting, leaving, blind)}, "leaving; 1s"},
		"it leaves, and nobody takes":   {[]facts{seeing("m", "", leaving)}, "leaving; drained; 250ms"},
		"it has left":                   {[]facts{seeing("pp", records.Active, leaving)}, "leaving; drained; 5s"},
		"a peer knows more partitions":  {[]facts{seeing("mp", records.Active, func(f *facts) { f.known = f.known[:1] })}, "active; ask the hub; 5s"},
		"a peer has just turned":        {[]facts{seeing("mp", records.Impaired)}, "active; ask the hub; 250ms"},
		"the hub has answered us since": {[]facts{seeing("mp", records.Impaired), seeing("mp", records.Impaired, func(f *facts) { f.hub.LastSuccess = noon.Add(1) })}, "waiting; 250ms"},
		"an official processor":         {[]facts{seeing("mp", records.Active, func(f *facts) { f.view.Peers[0].State = loadbalancer.Foreign })}, "active; 1s"},
		"a peer takes nothing":          {idlePeer, "active; bench peer-1,30s; 250ms"},
		"and is left out":               {append(idlePeer, idlePeer[2]), "active; claim 2; claim 3; 250ms"},
		"a namesake may be dead":        {[]facts{seeing("pp", records.Active, namesake(1))}, "impaired; 250ms"},
		"it has renewed":                {[]facts{seeing("pp", records.Active, namesake(1)), seeing("pp", records.Active, namesake(2))}, "waiting; 250ms"},
		"nobody owns a partition":       {[]facts{seeing(".", "", paused), seeing(".", "", paused, after(20*second))}, "active; unowned 0; 5s"},
	} {
		var got decision
		p := newPlanner("me", Balance{}, timing.Default)
		for _, f := range c.looks {
			got = p.decide(f)
		}
		if summary(got) != c.want {
			t.Errorf("%s: got %q, want %q", name, summary(got), c.want)
		}
	}
}

func TestWhenAnInstanceStandsAside(t *testing.T) {
	for name, c := range map[string]struct {
		first, then sighting
		want        time.Duration // zero for never
	}{
		"it has read nothing yet":  {sighting{}, sighting{cutOff: true}, 7 * second},
		"it has read before":       {sighting{working: true}, sighting{cutOff: true}, 15 * second},
		"one partition works":      {sighting{}, sighting{cutOff: true, working: true}, 0},
		"the hub fails for all":    {sighting{}, sighting{cutOff: true, hubFails: true}, 0},
		"the store fails for all":  {sighting{}, sighting{cutOff: true, storeFails: true}, 0},
		"it is a standby, and fit": {sighting{}, sighting{}, 0},
	} {
		a, got := newAside(timing.Default).observe(c.first, timing.Default, noon), time.Duration(0)
		for d := second; d < time.Minute && got == 0; d += second {
			c.then.looped = noon.Add(d)
			if a = a.observe(c.then, timing.Default, noon.Add(d)); a.stands(noon.Add(d)) {
				got = d
			}
		}
		if got != c.want {
			t.Errorf("%s: after %s, want %s", name, got, c.want)
		}
	}
}

func TestWhatCountsAsAStall(t *testing.T) {
	handler := &tenure.Handler{}
	for name, c := range map[string]struct {
		state    tenure.State
		activity tenure.Activity
		want     bool
	}{
		"idle":                             {tenure.Receiving, tenure.Activity{Taken: true}, false},
		"events wait":                      {tenure.Receiving, tenure.Activity{Taken: true, Undelivered: true}, true},
		"the mark has moved":               {tenure.Receiving, tenure.Activity{Taken: true, Undelivered: true, Marked: 1}, false},
		"the client is not taken":          {tenure.Receiving, tenure.Activity{}, true},
		"an application marks seldom":      {tenure.Receiving, tenure.Activity{Taken: true, InHand: true}, false},
		"a handler does not return":        {tenure.Receiving, tenure.Activity{Taken: true, InHand: true, Handler: handler}, true},
		"a batch may still wait":           {tenure.Receiving, tenure.Activity{Taken: true, InHand: true, Handler: &tenure.Handler{BatchWait: second}}, false},
		"a pause is reported as the lease": {tenure.Paused, tenure.Activity{Taken: true, Undelivered: true}, false},
	} {
		p := progress{since: noon}
		if p.observe(tenure.Status{State: c.state, Activity: c.activity}, 30*second, 0, noon.Add(30*second)); p.stalled != c.want {
			t.Errorf("%s: stalled is %t", name, p.stalled)
		}
	}
}
