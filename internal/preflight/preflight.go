package preflight

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/proxy"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/timing"
)

const (
	attempts   = 3
	retryDelay = 200 * time.Millisecond
	// greetAfter spares a hub that answers promptly a second connection.
	greetAfter = 500 * time.Millisecond
)

// ReachHub describes the event hub, or says why it cannot.
func (e Endpoints) ReachHub(ctx context.Context, b broker.Broker) (hub broker.Hub, err error) {
	ctx, cancel := deadline(ctx, e.credential)
	defer cancel()
	defer time.AfterFunc(greetAfter, func() { greet(ctx, e.Target) }).Stop()
	err = persist(ctx, func() (err error) {
		hub, err = b.Hub(ctx)
		return err
	})
	if err == nil {
		return hub, nil
	}
	return hub, fmt.Errorf("event hub %s/%s: %w", e.Target.Namespace, e.Target.Name, e.advise(err))
}

// advise adds to the hub's error the settings that may have caused it.
func (e Endpoints) advise(err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, broker.ErrNotFound):
		return fmt.Errorf("%w\nCheck EVENTHUB_NAME, or the connection string's EntityPath", err)
	}
	answered := broker.IsSetup(err) || broker.LacksToken(err) || errors.Is(err, broker.ErrBusy)
	if !answered && e.Target.ClientOptions.NewWebSocketConn == nil {
		if name, value := proxy.Variable(e.Target.WebSocketURL(), e.access.Getenv); value != "" {
			err = fmt.Errorf("%w; %s is set, but plain AMQP cannot use a proxy: set EVENTHUB_TRANSPORT to websockets", err, name)
		}
	}
	if e.given.Hub.ConnectionString != "" && e.Target.ConnectionString == "" {
		err = keyless(err, "EVENTHUB_CONNECTION_STRING")
	}
	return err
}

// ReachStore checks that the store can be listed.
func (e Endpoints) ReachStore(ctx context.Context) error {
	ctx, cancel := deadline(ctx, e.credential)
	defer cancel()
	err := persist(ctx, func() error {
		_, err := e.Store.Folders(ctx, "")
		return err
	})
	if err == nil {
		return nil
	}
	if e.given.Storage.Keyless() && !errors.Is(err, checkpointstore.ErrNoContainer) {
		err = keyless(err, "CHECKPOINTSTORE_STORAGE_CONNECTION_STRING")
	}
	return fmt.Errorf("%s %s: %w", e.Kind, e.Address, err)
}

// keyless explains the failure of a connection string that may have lost its key by mistake.
func keyless(err error, variable string) error {
	return fmt.Errorf("%w\n%s has no key, so it signs in with an Azure identity. If it should have one, quote it: in a shell, a semicolon ends the command", err, variable)
}

// Reach tries the hub through b and the store at the same time.
func (e Endpoints) Reach(ctx context.Context, b broker.Broker) (hub Reached, storeErr error) {
	stored := make(chan error, 1)
	go func() { stored <- e.ReachStore(ctx) }()
	info, err := e.ReachHub(ctx, b)
	return Reached{b, info, err}, <-stored
}

// Reached is a broker whose hub has been tried. It keeps the answer, so that a hub
// that is down is waited for once.
type Reached struct {
	broker.Broker
	Info broker.Hub
	Err  error
}

// Hub repeats the answer.
func (r Reached) Hub(context.Context) (broker.Hub, error) { return r.Info, r.Err }

// Create makes a container or a table that was found missing. It is content
// if somebody else has meanwhile.
func (e Endpoints) Create(ctx context.Context) error {
	if e.database != nil {
		ctx, cancel := context.WithTimeout(ctx, timing.Default.Lease)
		defer cancel()
		_, err := e.database.open(ctx, true)
		return err
	}
	ctx, cancel := deadline(ctx, e.credential)
	defer cancel()
	_, err := e.container.Create(policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: attempts - 1, RetryDelay: retryDelay}), nil)
	if err == nil || bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
		return nil
	}
	if again := e.ReachStore(ctx); !errors.Is(again, checkpointstore.ErrNoContainer) {
		return again
	}
	// The SDK's own text has the URL, which may carry a signature.
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		err = fmt.Errorf("status %d %s", reply.StatusCode, reply.ErrorCode)
	} else if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err
	}
	return fmt.Errorf("container %s does not exist and could not be created (%w): create it, or check its name", e.Address, err)
}

// busy reports whether err came from a service that was reached and is only
// overloaded, which says nothing against the settings.
func busy(err error) bool {
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return reply.StatusCode >= http.StatusInternalServerError || reply.StatusCode == http.StatusTooManyRequests
	}
	return errors.Is(err, broker.ErrBusy)
}

// persist repeats try a few times unless its error is a definite answer.
func persist(ctx context.Context, try func() error) error {
	for attempt := 1; ; attempt++ {
		err := try()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case attempt == attempts || !broker.LacksToken(err) && (broker.IsSetup(err) ||
			errors.Is(err, checkpointstore.ErrNoContainer) || errors.Is(err, checkpointstore.ErrAccessDenied)):
			return err
		case !retry.Sleep(ctx, retryDelay):
			return err
		}
	}
}
