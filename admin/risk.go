package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/connect"
	"github.com/ehbaton/baton/internal/records"
)

// linkLingers outlasts the time for which a hub may count a lost machine's link as attached.
const linkLingers = 5 * time.Minute

// RiskError refuses a call that would probably lose, repeat or steal events, or would
// succeed with no effect on the workers that were meant. [Options.Force] overrides it.
type RiskError struct {
	// Risk says what would go wrong, and Safer is a sentence that says what to do instead.
	Risk, Safer string
}

func (e *RiskError) Error() string {
	return fmt.Sprintf("%s. %s. To go on anyway, set Options.Force", e.Risk, e.Safer)
}

// risk returns a [RiskError], or nil if the group is forced.
func (g *Group) risk(risk, safer string) error {
	if g.force {
		return nil
	}
	return &RiskError{Risk: risk, Safer: safer}
}

const checkNames = "Check the names of the container or database, the hub and the consumer group"

// checkKnown refuses a group of which the store has nothing, as with a mistyped name.
func (g *Group) checkKnown(snapshot records.Snapshot) error {
	if !isBlank(snapshot) {
		return nil
	}
	return g.risk(fmt.Sprintf("the checkpoint store has no state for %s, so no worker of that group has used it", g.Path()), checkNames)
}

// checkHub refuses a consumer group that the hub lacks, or whose readers keep their state
// in another store: they would ignore the call, and lose their links to its higher epoch.
// Under Force it reports such readers instead.
func (g *Group) checkHub(ctx context.Context, snapshot records.Snapshot, partitions []string) (strangers bool, _ error) {
	if g.mayBeReading(snapshot) {
		return false, nil
	}
	var listErr error
	err := connect.Strangers(ctx, g.broker, partitions, func() (bool, error) {
		snapshot, listErr = g.list(ctx)
		return g.mayBeReading(snapshot), listErr
	})
	switch {
	case errors.Is(err, broker.ErrNotFound):
		return false, noSuchGroupError(g.target.ConsumerGroup)
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case err == nil, listErr != nil, broker.IsSetup(err):
		return false, err
	case !errors.Is(err, connect.ErrStrangers):
		return true, g.risk(fmt.Sprintf("could not tell whether workers on another checkpoint store are reading the group: %v", err), "Try again")
	}
	return true, g.risk(fmt.Sprintf("%s is being read, but not by a member in this checkpoint store: that reader would not see the change", g.Path()),
		checkNames+". To move a group, stop its workers before the export. After a crash, the hub may take minutes to notice that they have gone")
}

// mayBeReading reports whether a link on the hub could be that of a member in this store.
func (g *Group) mayBeReading(snapshot records.Snapshot) bool {
	return slices.ContainsFunc(g.members(snapshot), func(m Member) bool { return m.live() || snapshot.Time.Sub(m.Seen) < linkLingers })
}

// checkObeyed refuses to move checkpoints that their last owners did not start from. While
// members run, their own records say whether they would.
func (g *Group) checkObeyed(snapshot records.Snapshot, partitions []string) error {
	advisory := slices.DeleteFunc(slices.Clone(partitions), func(id string) bool { return snapshot.Checkpoints[id].Use != records.Advisory })
	if len(advisory) == 0 || slices.ContainsFunc(g.members(snapshot), Member.live) {
		return nil
	}
	return g.risk(fmt.Sprintf("the last owner of %s had a ResumeSource, and that, not the checkpoint, says where it starts: nothing would be replayed or skipped", describePartitions(advisory)),
		"Change the positions that the ResumeSource reads")
}

// checkOnce refuses to move back checkpoints that commit together with a handler's writes.
func (g *Group) checkOnce(p *plan) error {
	var rewound []string
	for _, s := range p.Steps {
		if s.From.Use == records.Transactional && s.mayRewind(p.Hub) {
			rewound = append(rewound, s.To.Partition)
		}
	}
	if len(rewound) == 0 {
		return nil
	}
	return g.risk(fmt.Sprintf("the group applies each event exactly once, and moving %s there could apply events a second time", describePartitions(rewound)),
		"Choose a sequence number after the checkpoint, or replay in another consumer group, into other tables")
}

// mayRewind reports whether To could deliver an event that From has passed. It is true
// where only reading events could tell, so that a preview and the real call agree.
func (s step) mayRewind(hub broker.Hub) bool {
	from, to := s.From, s.To
	switch passed := from.Enqueued.Of(from.SequenceNumber); {
	case s.End.After(to.SequenceNumber) == 0, !to.StartTime.IsZero() && !reaches(s.End, to.StartTime):
		return false // no event that the hub has now is delivered
	case from.Unreadable != nil:
		return true
	case fromAnotherHub(from, hub, s.End):
		return false
	case !from.StartTime.IsZero():
		return to.StartTime.Before(from.StartTime)
	case from.Position == records.Beginning, from.SequenceNumber >= 0 && s.End.After(from.SequenceNumber) == s.End.After(-1):
		return false // none of them has been passed
	case !to.StartTime.IsZero():
		return passed.IsZero() || !to.StartTime.Truncate(time.Millisecond).After(passed)
	case from.SequenceNumber < 0 || to.SequenceNumber < 0:
		return to.Offset != from.Offset || to.Offset == ""
	}
	return to.SequenceNumber < from.SequenceNumber
}
