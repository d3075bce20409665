// Package connect makes first contact with a consumer group, for a processor and for an
// operator's command alike. It finds the group in the store, tells a wrong setting from an
// outage, and notices readers that keep their state elsewhere.
package connect

import (
	"context"
	"errors"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/timing"
)

// Group finds "namespace/hub/group" in the store: under the spelling, if one is chosen, or
// else the one that has state. It writes nothing.
func Group(ctx context.Context, store checkpointstore.Store, path, spelling string, t timing.Timings) (_ *records.Group, err error) {
	if spelling != "" {
		path, err = records.CheckSpelling(spelling, path)
	} else {
		path, err = records.Locate(ctx, store, path, t.Call())
	}
	return records.NewGroup(store, path, t.Call()), err
}

// IsSetup reports whether err means that a setting is wrong, so that no retry would help.
func IsSetup(err error) bool {
	return broker.IsSetup(err) || errors.Is(err, ErrStrangers) || errors.As(err, new(*records.SpellingError)) ||
		errors.Is(err, checkpointstore.ErrNoContainer) || errors.Is(err, checkpointstore.ErrAccessDenied)
}

// Until calls try until it succeeds or ctx ends, and then returns nil. It returns the first
// failure that is final, and shows the others to report.
func Until(ctx context.Context, t timing.Timings, try func(context.Context) error, report func(error), final func(error) bool) error {
	// The first pause is short, since a service that starts with this process may be a moment late.
	for backoff := (retry.Backoff{First: t.Retry() / 5, Max: t.Heartbeat}); ctx.Err() == nil; backoff.Wait(ctx) {
		switch err := try(ctx); {
		case err == nil || ctx.Err() != nil:
			return nil
		case final(err):
			return err
		default:
			report(err)
		}
	}
	return nil
}
