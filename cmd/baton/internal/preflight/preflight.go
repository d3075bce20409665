// Package preflight finds out quickly whether the command's settings lead
// anywhere. The processor waits out a dead endpoint for ever, which is right
// once it runs and wrong for a typing mistake.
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
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	attempts   = 3
	retryDelay = 200 * time.Millisecond
	// greetAfter spares a hub that answers promptly a second connection.
	greetAfter = 500 * time.Millisecond
)

// Hub describes the event hub, or says why it cannot.
func Hub(ctx context.Context, b broker.Broker, target broker.Target, credential *Credential) (hub broker.Hub, err error) {
	ctx, cancel := deadline(ctx, credential)
	defer cancel()
	defer time.AfterFunc(greetAfter, func() { greet(ctx, target) }).Stop()
	err = persist(ctx, func() (err error) {
		hub, err = b.Hub(ctx)
		return err
	})
	if err != nil {
		err = fmt.Errorf("event hub %s/%s: %w", target.Namespace, target.Name, err)
	}
	return hub, err
}

// Store checks that the store can be listed. The name is for the error.
func Store(ctx context.Context, store checkpointstore.Store, name string, credential *Credential) error {
	ctx, cancel := deadline(ctx, credential)
	defer cancel()
	err := persist(ctx, func() error {
		_, err := store.Folders(ctx, "")
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// CreateContainer creates a container that [Store] found missing. It is content
// if somebody else has meanwhile.
func CreateContainer(ctx context.Context, store checkpointstore.Store, client *container.Client, credential *Credential) error {
	ctx, cancel := deadline(ctx, credential)
	defer cancel()
	_, err := client.Create(policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: attempts - 1, RetryDelay: retryDelay}), nil)
	if err == nil || bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
		return nil
	}
	if again := Store(ctx, store, "container "+Address(client), credential); !errors.Is(again, checkpointstore.ErrNoContainer) {
		return again
	}
	// The SDK's own text has the URL, which may carry a signature.
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		err = fmt.Errorf("status %d %s", reply.StatusCode, reply.ErrorCode)
	} else if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err
	}
	return fmt.Errorf("container %s does not exist and could not be created (%w): create it, or check its name", Address(client), err)
}

// Address returns a container's URL without any signature.
func Address(client *container.Client) string {
	u, err := url.Parse(client.URL())
	if err != nil {
		return "(bad URL)"
	}
	return u.Host + u.Path
}

// Busy reports whether err came from a service that was reached and is only
// overloaded, which says nothing against the settings.
func Busy(err error) bool {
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
