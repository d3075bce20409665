package timing

import "time"

// OperatorJoin is how long an operator's command tries to join a stopped group: a
// lease of patience with its expired members, and one more for a slow store. 30 s.
func (t Timings) OperatorJoin() time.Duration { return 2 * t.Lease }
