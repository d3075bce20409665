package statusview

import (
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
)

// rateWindow is how far back a rate looks. It spans several checkpoints.
const rateWindow = 30 * time.Second

// rate is in events a second.
type rate struct {
	value float64
	known bool
}

// trail is the recent course of a sequence number.
type trail []step

type step struct {
	at       time.Time
	sequence int64
}

// add starts afresh if the number has gone back. It keeps two steps however far apart.
func (t trail) add(s step) trail {
	if len(t) > 0 && s.sequence < t[len(t)-1].sequence {
		t = nil
	}
	for t = append(t, s); len(t) > 2 && s.at.Sub(t[0].at) > rateWindow; {
		t = t[1:]
	}
	return t
}

func (t trail) rate() rate {
	if len(t) < 2 || !t[len(t)-1].at.After(t[0].at) {
		return rate{}
	}
	first, last := t[0], t[len(t)-1]
	return rate{float64(last.sequence-first.sequence) / last.at.Sub(first.at).Seconds(), true}
}

// flow is what successive refreshes have shown of one partition.
type flow struct {
	in, out rate

	ends, checkpoints trail
	owner             string
	epoch             int64
}

// flows are by partition id.
type flows map[string]flow

// after returns the flows with one more refresh, which ended at a time of our own clock.
func (old flows) after(s *admin.Status, at time.Time) flows {
	next := make(flows, len(s.Partitions))
	for _, p := range s.Partitions {
		f := old[p.ID]
		if f.in = (rate{}); p.End != nil {
			f.ends = f.ends.add(step{at, p.End.Sequence})
			f.in = f.ends.rate()
		}
		if f.measureOut(p, s.Time); !f.out.known && p.Lag != nil && *p.Lag == 0 {
			f.out = f.in // all that came in has gone out
		}
		next[p.ID] = f
	}
	return next
}

// measureOut goes from save to save, and not from refresh to refresh, since a checkpoint moves in steps.
func (f *flow) measureOut(p admin.Partition, now time.Time) {
	// A reset or a skip moves the checkpoint with nothing read, but always under a new epoch.
	if p.Owner != f.owner || p.Epoch != f.epoch {
		f.checkpoints, f.owner, f.epoch = nil, p.Owner, p.Epoch
	}
	c := p.Checkpoint
	switch {
	case p.Owner == "" || p.State == "suspended" || p.State == "held" || p.State == "failed":
		f.checkpoints, f.out = nil, rate{known: true}
		return
	case c == nil:
		f.checkpoints, f.out = nil, rate{}
		return
	case len(f.checkpoints) == 1 && f.checkpoints[0].sequence < 0 && c.Sequence >= 0:
		f.checkpoints = nil // it started at a place that had no number
	}
	if n := len(f.checkpoints); n == 0 || f.checkpoints[n-1].sequence != c.Sequence {
		f.checkpoints = f.checkpoints.add(step{c.Modified, c.Sequence})
	}
	gap, last := timing.Default.Checkpoint, len(f.checkpoints)-1
	if last > 0 {
		gap = max(gap, f.checkpoints[last].at.Sub(f.checkpoints[last-1].at))
	}
	if f.out = f.checkpoints.rate(); now.Sub(f.checkpoints[last].at) > 2*gap+records.ClockGrain {
		f.out = rate{known: true}
	}
}

// outlook is whether and when a partition catches up. Later kinds are worse.
type outlook struct {
	kind int
	wait time.Duration // with catchingUp
}

const (
	caughtUp = iota
	catchingUp
	unmeasured
	notCatchingUp
)

func (f flow) outlook(p admin.Partition, now time.Time) outlook {
	switch {
	case p.Lag != nil && *p.Lag == 0:
		return outlook{kind: caughtUp}
	case p.Lag != nil && f.out.known && f.out.value == 0 && p.State != "receiving":
		return outlook{kind: notCatchingUp}
	case p.Lag == nil || p.Checkpoint == nil || !f.in.known || !f.out.known || f.out.value == 0:
		return outlook{kind: unmeasured}
	}
	// What was processed since the last save is counted as lag, but is none.
	backlog := float64(*p.Lag) - f.out.value*max(0, now.Sub(p.Checkpoint.Modified)).Seconds()
	gain := f.out.value - f.in.value
	switch {
	case backlog <= max(1, 2*records.ClockGrain.Seconds()*f.in.value):
		return outlook{kind: caughtUp}
	case gain <= f.out.value*records.ClockGrain.Seconds()/rateWindow.Seconds(): // within the error of the store's clock
		return outlook{kind: notCatchingUp}
	}
	return outlook{catchingUp, estimate(backlog / gain)}
}

// estimate caps a wait, so that a rate near zero cannot overflow it.
func estimate(seconds float64) time.Duration {
	const longest = 999 * 24 * time.Hour
	return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
}

func (o outlook) worse(other outlook) outlook {
	if other.kind > o.kind || other.kind == o.kind && other.wait > o.wait {
		return other
	}
	return o
}

func (o outlook) String() string {
	return [...]string{"caught up", "in " + brief(max(o.wait, time.Second)), unknown, "not gaining"}[o.kind]
}
