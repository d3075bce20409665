// Package timing has a processor's timings, their defaults and their limits, and the few
// derived durations that several packages share. Any other stands beside its rule.
// Figures in comments are at the defaults.
package timing

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Timings has the fields of processor.Timings, which documents them.
type Timings struct {
	Heartbeat, Lease, HandoffPoll, OwnershipRefresh, ForeignExpiry, Checkpoint, DrainTimeout, PartitionRefresh, Probe time.Duration
}

// Default is what zero timings resolve to.
var Default, _ = Timings{}.Resolve()

// Resolve returns the timings with their defaults, or all that is wrong with them.
func (t Timings) Resolve() (Timings, error) {
	var errs []error
	set := func(name string, value *time.Duration, fallback time.Duration) {
		if *value = cmp.Or(*value, fallback); *value < time.Millisecond || *value > 24*time.Hour {
			errs = append(errs, fmt.Errorf("the %s must be from 1ms to 24h, not %s", name, *value))
		}
	}
	set("heartbeat", &t.Heartbeat, 5*time.Second)
	set("lease", &t.Lease, 15*time.Second)
	set("ownership refresh", &t.OwnershipRefresh, 20*time.Second)
	set("foreign expiry", &t.ForeignExpiry, 120*time.Second)
	set("checkpoint interval", &t.Checkpoint, 5*time.Second)
	set("drain timeout", &t.DrainTimeout, 15*time.Second)
	set("partition refresh", &t.PartitionRefresh, 30*time.Second)
	set("probe interval", &t.Probe, 10*time.Second)
	if len(errs) == 0 {
		set("handoff poll", &t.HandoffPoll, min(250*time.Millisecond, t.Heartbeat))
	}
	if len(errs) > 0 {
		return t, errors.Join(errs...)
	}
	if t.Lease < 2*t.Heartbeat {
		errs = append(errs, fmt.Errorf("the lease (%s) must be at least twice the heartbeat (%s): use a lease of %s, or a heartbeat of %s",
			t.Lease, t.Heartbeat, 3*t.Heartbeat, (t.Lease/3).Round(time.Millisecond)))
	}
	if t.HandoffPoll > t.Heartbeat {
		errs = append(errs, fmt.Errorf("the handoff poll (%s) must not be longer than the heartbeat (%s)", t.HandoffPoll, t.Heartbeat))
	}
	if t.ForeignExpiry < 2*t.OwnershipRefresh {
		errs = append(errs, fmt.Errorf("the foreign expiry (%s) must be at least twice the ownership refresh (%s)", t.ForeignExpiry, t.OwnershipRefresh))
	}
	return t, errors.Join(errs...)
}

// Call is the deadline of one store call, so that a lease has room for two tries.
// Trouble that outlasts it is no blip. 5 s.
func (t Timings) Call() time.Duration { return t.Lease / 3 }

// Retry is the pause before a failed call is repeated, well within a heartbeat. 1 s.
func (t Timings) Retry() time.Duration { return t.Heartbeat / 5 }

// Stall is how long events may wait on a partition that does not move before that is
// reported. It outlasts a mute link's repair and a handoff's wait for work. 30 s.
func (t Timings) Stall() time.Duration { return max(3*t.Probe, t.DrainTimeout) }

// Reminder is the first pause between warnings of one fault. It outlasts the routine that meets it. 10 s.
func (t Timings) Reminder() time.Duration { return max(t.Probe, t.Heartbeat) }

// Rest is how often a group is listed while nothing changes, in case a hint is lost. 60 s.
func (t Timings) Rest() time.Duration { return 12 * t.Heartbeat }
