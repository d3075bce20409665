package ownership

import (
	"math"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
)

// goal is where a run ends in one partition, and how far the group has got. Its methods take no
// lock and do no I/O.
type goal struct {
	cutoff tenure.Cutoff
	end    broker.Partition // as last asked for
	// reached says that the group has finished every event before the cutoff. Each listing
	// decides it anew, since a reset moves a checkpoint back.
	reached bool
	// saved is the checkpoint with which a tenure of this instance got to the cutoff, if one has.
	saved *records.Position

	// checkpoint is the latest listed, and first the position in the first listing.
	checkpoint records.Checkpoint
	first      records.Position
	listed     bool

	// obstacle is what keeps the partition from moving, if anything does.
	obstacle error
	// Each is zero unless that has been so in every listing since.
	blockedSince, freeSince time.Time
}

// aim takes the partition's end, and turns the place into a cutoff. No event that is sent
// from now on can be enqueued before surelyPast.
func (g *goal) aim(until place.Place, end broker.Partition, surelyPast time.Time) {
	g.end, g.cutoff.Sequence, g.cutoff.Time = end, end.Last+1, until.Time
	switch {
	case until.Kind == place.AtSequence:
		g.cutoff.Sequence = until.Sequence
	case until.Kind == place.AtTime && until.Time.After(surelyPast) && end.LastEnqueued.Before(until.Time):
		g.cutoff.Sequence = math.MaxInt64
	}
}

// awaitsEvents reports whether events before the cutoff may be yet to be sent.
func (g *goal) awaitsEvents() bool { return g.end.Last < g.cutoff.Sequence-1 }

// note takes a listed checkpoint. advisory says that a resume source may overrule it.
func (g *goal) note(c records.Checkpoint, hub broker.Hub, advisory bool) {
	if c.Unreadable != nil || hub.Postdates(c) {
		c = records.Checkpoint{Position: records.Beginning}
	}
	if !g.listed {
		g.first, g.listed = c.Position, true
	}
	if c.Position != g.checkpoint.Position {
		g.blockedSince = time.Time{}
	}
	if g.checkpoint, g.cutoff.Doubted = c, ""; g.mayBeCut(c) {
		g.cutoff.Doubted = c.Offset
	}
	read := g.saved != nil && c.SequenceNumber >= g.saved.SequenceNumber
	shown := g.trusts(c, advisory) && g.cutoff.Excludes(c.Unused.Past(c.SequenceNumber)+1, c.Enqueued.Of(c.SequenceNumber))
	g.reached = c.Exists() && (read || shown) // a partition with no checkpoint needs a tenure, to save its start
}

// trusts reports whether a checkpoint says how far the group has got. Only a tenure can ask a
// resume source, or judge a checkpoint that an official processor or a failover left beyond the end.
func (g *goal) trusts(c records.Checkpoint, advisory bool) bool {
	if c.Position != g.first && (!advisory || c.SequenceNumber >= c.Pinned) { // to save a start is no work
		return true
	}
	return !advisory && !g.mayBeCut(c) && (c.Epoch != 0 || c.SequenceNumber <= g.end.Last)
}

// mayBeCut reports whether the checkpoint that the run found has the number of the partition's last event,
// or a later one, and yet may precede that event. A forced geo failover uses numbers again.
func (g *goal) mayBeCut(c records.Checkpoint) bool {
	if c.Position != g.first || !c.Replicated() || c.SequenceNumber < g.end.Last || c.Offset == g.end.LastOffset {
		return false
	}
	if enqueued := c.Enqueued.Of(c.SequenceNumber); !enqueued.IsZero() {
		return enqueued.Before(g.end.LastEnqueued.Truncate(time.Millisecond))
	}
	return c.SequenceNumber > g.end.Last
}

// needsNoTenure reports whether a partition that has no checkpoint is finished all the same.
func (g *goal) needsNoTenure(start place.Place, official bool) bool {
	// No tenure would begin until the partition had grown to such a start.
	late := start.Kind == place.AtSequence && start.Sequence > g.end.Last+1 && start.Sequence >= g.cutoff.Sequence
	// An official processor keeps its share, and saves nothing until it has had an event.
	return late || official && g.end.Empty && !g.awaitsEvents()
}

// progress counts the sequence numbers that the group has passed during the run, and those that it
// has yet to. next is the first unfinished event if this instance knows better than the checkpoint.
func (g *goal) progress(next int64) (done, left int64) {
	c, stop := g.checkpoint, g.cutoff.Sequence
	if stop == math.MaxInt64 {
		stop = g.end.Last + 1
	}
	from := min(stop, max(g.first.SequenceNumber+1, c.Pinned, g.end.Last+1-g.end.After(-1)))
	next = min(stop, max(next, c.SequenceNumber+1, from))
	if g.reached && g.cutoff.Time.IsZero() {
		next = stop
	}
	if g.reached {
		return next - from, 0
	}
	// Which event a time falls on is unknown until it is read, so suppose that they came evenly.
	at, last := c.Enqueued.Of(c.SequenceNumber), g.end.LastEnqueued
	if !at.IsZero() && at.Before(g.cutoff.Time) && last.After(g.cutoff.Time) {
		share := float64(g.cutoff.Time.Sub(at)) / float64(last.Sub(at))
		stop = max(next, c.SequenceNumber+1+int64(share*float64(stop-c.SequenceNumber-1)))
	}
	return next - from, stop - next
}

// since returns when a state began, given when it had at the last listing and whether it holds now.
func since(began time.Time, holds bool, now time.Time) time.Time {
	switch {
	case !holds:
		return time.Time{}
	case began.IsZero():
		return now
	}
	return began
}
