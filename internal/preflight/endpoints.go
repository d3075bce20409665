// Package preflight reaches a group's hub and store, and finds out quickly whether the
// settings lead anywhere. The processor waits out a dead endpoint for ever, which is
// right once it runs and wrong for a typing mistake.
package preflight

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/connect"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/settings"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/processor"
)

// Endpoints are a group's hub and store, checked for form but not yet reached.
type Endpoints struct {
	// Admin has the group's spelling, and what an operator's command asks for.
	Admin  admin.Options
	Target broker.Target
	Store  checkpointstore.Store
	// Kind is "container" or "table", and Address says where that is, with no secret.
	Kind, Address string

	// One of container and database is set, and Store is on it.
	container  *container.Client
	database   *database
	credential *signIn
	access     settings.Access
	given      settings.Group
	// siblings is the client of other containers, so that their traffic takes none of the store's connections.
	siblings *http.Client
}

// New returns endpoints that lead nowhere yet. It calls credential when a token is first
// needed. trust is nil for the system's.
func New(credential func() (azcore.TokenCredential, error), trust *tls.Config, env settings.Environment) Endpoints {
	lazy := &signIn{inner: sync.OnceValues(credential)}
	return Endpoints{credential: lazy, access: settings.Access{Credential: lazy, TLS: trust, Getenv: env.Get}}
}

// WithHub returns the endpoints with a hub.
func (e Endpoints) WithHub(hub settings.Hub) (_ Endpoints, err error) {
	e.given.Hub = hub
	e.Target, err = hub.Target(e.access)
	return e, err
}

// WithGroup returns the endpoints with a hub and a store. Unless it fails, the caller closes them.
func (e Endpoints) WithGroup(g settings.Group) (Endpoints, error) {
	e.given = g
	e, hubErr := e.WithHub(g.Hub)
	config, err := settings.Database(g.PostgresURL, g.Storage, e.access)
	if config == nil && err == nil {
		e.access.HTTP, e.siblings = settings.HTTPClient(e.access.TLS, e.access.Getenv), settings.HTTPClient(e.access.TLS, e.access.Getenv)
		e.container, err = g.Storage.Client(e.access)
	}
	if err = errors.Join(hubErr, err); err != nil {
		return e, err
	}
	if config != nil {
		if e.database, err = newDatabase(config); err == nil {
			e.Store, e.Kind, e.Address = e.database, "table", e.database.address()
		}
		return e, err
	}
	address, _ := url.Parse(e.container.URL()) // it was made from a URL
	e.Kind, e.Address = "container", address.Host+address.Path
	e.Store, err = checkpointstore.NewBlob(e.container, nil)
	return e, err
}

// OnPostgres reports whether the store is a table.
func (e Endpoints) OnPostgres() bool { return e.database != nil }

// Sibling returns the client of another container in the store's account.
func (e Endpoints) Sibling(name string) (*container.Client, error) {
	if e.OnPostgres() {
		return nil, errors.New("there is no storage account, since CHECKPOINTSTORE_POSTGRES_URL is set: set the CHECKPOINTSTORE_STORAGE_ variables in its place")
	}
	access := e.access
	access.HTTP = e.siblings
	return e.given.Storage.Sibling(name, access)
}

// Close closes the store's connections. It does not wait for a database that has stopped answering.
func (e Endpoints) Close() {
	if e.container != nil {
		e.access.HTTP.CloseIdleConnections()
		e.siblings.CloseIdleConnections()
	}
	if e.database != nil {
		var closing sync.WaitGroup
		closing.Go(e.database.close)
		retry.WaitFor(&closing, 200*time.Millisecond)
	}
}

// HangUp does not wait: closing a connection that never answered can take long.
func HangUp(b broker.Broker) { go b.Close() }

// Group opens the consumer group on b, which stays the caller's to close. With a nil b,
// only the store may be used.
func (e Endpoints) Group(ctx context.Context, b broker.Broker, notify func(string)) (*admin.Group, error) {
	ctx = broker.WithDialer(ctx, func(target broker.Target) broker.Broker {
		if target.ConsumerGroup == e.Target.ConsumerGroup {
			return b
		}
		return broker.New(target)
	})
	e.Admin.Notify = notify
	return admin.Open(ctx, processor.Hub(e.Target), e.Store, &e.Admin)
}

// Snapshot lists the group under the spelling that a processor would choose.
func (e Endpoints) Snapshot(ctx context.Context, t timing.Timings) (records.Snapshot, error) {
	group, err := connect.Group(ctx, e.Store, e.Target.Path(), e.Admin.GroupPath, t)
	if err != nil {
		return records.Snapshot{}, err
	}
	return group.List(ctx)
}

// Start counts an age back from the store's time. If the store does not answer, the processor uses this machine's.
func (e Endpoints) Start(ctx context.Context, start admin.Place) processor.StartPosition {
	if start.Kind == admin.Ago {
		if snapshot, err := e.Snapshot(ctx, timing.Default); err == nil {
			start = place.Fix(start, snapshot.Time)
		}
	}
	return processor.StartPosition(start)
}
