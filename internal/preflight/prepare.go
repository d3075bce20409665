package preflight

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/connect"
)

// Check may refuse to join a group whose hub and store have answered. missing says that the
// container or the table has yet to be created. The hub is empty if the service is busy.
type Check func(ctx context.Context, b broker.Broker, hub broker.Hub, missing bool) error

// Prepare is what comes before a worker joins its group. It tries the hub and the store, asks check,
// and creates a missing container or table. It returns no error once ctx has ended.
func (e Endpoints) Prepare(ctx context.Context, log *zap.Logger, check Check) (broker.Hub, error) {
	b := broker.New(e.Target)
	defer HangUp(b)
	reached, storeErr := e.Reach(ctx, b)
	hub, hubErr := reached.Info, reached.Err
	// The processor waits out a service that is only busy.
	if busy(hubErr) {
		hubErr = nil
	}
	missing := errors.Is(storeErr, checkpointstore.ErrNoContainer)
	if missing || busy(storeErr) {
		storeErr = nil
	}
	err := errors.Join(hubErr, storeErr)
	if err == nil {
		err = check(ctx, b, hub, missing)
	}
	if err == nil && missing {
		log.Warn("creating the checkpoint "+e.Kind+", so the group starts anew; if it has run before, check the name", zap.String(e.Kind, e.Address))
		err = e.Create(ctx)
	}
	if ctx.Err() != nil {
		return hub, nil
	}
	return hub, err
}

// CheckAlone is [connect.Strangers] for a store that is missing. The processor would refuse
// too, but only after a mistyped name had left a container behind.
func (e Endpoints) CheckAlone(ctx context.Context, b broker.Broker, hub broker.Hub) error {
	return connect.Strangers(ctx, b, hub.Partitions, func() (bool, error) { return e.ReachStore(ctx) == nil, nil })
}
