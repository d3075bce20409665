package timing

import "time"

// OperatorJoin is how long an operator's command tries to join a stopped group: a
// lease of patience with its expired members, and one more for a slow store. 30 s.
func (t Timings) OperatorJoin() time.Duration { return 2 * t.Lease }

// OperatorWait is how long a command waits for a suspended partition: its owner looks,
// drains, and may die at the end of that and have to expire. 50 s.
func (t Timings) OperatorWait() time.Duration { return t.Heartbeat + t.DrainTimeout + 2*t.Lease }
