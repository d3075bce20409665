package main

import (
	"context"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/cmd/baton/internal/preflight"
	"github.com/ehbaton/baton/cmd/baton/internal/settings"
	"github.com/ehbaton/baton/cmd/baton/internal/transport"
	"github.com/ehbaton/baton/internal/blobversion"
	"github.com/ehbaton/baton/internal/broker"
)

// endpoints are a group's hub and store, checked for form but not yet reached.
type endpoints struct {
	target     broker.Target
	container  *container.Client
	store      checkpointstore.Store
	credential *preflight.Credential
	getenv     func(string) string
}

func (p *process) access(credential *preflight.Credential) settings.Access {
	return settings.Access{Credential: credential, TLS: p.tls, Getenv: p.getenv}
}

func (p *process) endpoints(flags groupFlags) (endpoints, error) {
	e := endpoints{credential: preflight.NewCredential(p.signIn), getenv: p.getenv}
	access := p.access(e.credential)
	var hubErr, storeErr error
	e.target, hubErr = flags.hub.Target(access)
	e.container, storeErr = flags.storage.Client(access)
	if err := errors.Join(hubErr, storeErr); err != nil {
		return e, err
	}
	var err error
	e.store, err = checkpointstore.NewBlob(e.container, nil)
	e.container = blobversion.Pin(e.container)
	return e, err
}

// reach tries the hub through b and the store at the same time.
func (e endpoints) reach(ctx context.Context, b broker.Broker) (hub broker.Hub, hubErr, storeErr error) {
	stored := make(chan error, 1)
	go func() { stored <- preflight.Store(ctx, e.store, e.container, e.credential) }()
	hub, hubErr = preflight.Hub(ctx, b, e.target, e.credential)
	return hub, transport.Explain(hubErr, e.target, e.getenv), <-stored
}

func (e endpoints) createContainer(ctx context.Context) error {
	return preflight.CreateContainer(ctx, e.store, e.container, e.credential)
}

// hangUp does not wait: closing a connection that never answered can take long.
func hangUp(b broker.Broker) { go b.Close() }

func (e endpoints) adminConfig(flags groupFlags, b *broker.Monitor) admin.Config {
	return admin.Config{Store: e.store, Broker: b, Path: e.target.Path(), Spelling: flags.path, ForeignExpiry: flags.foreignExpiry}
}
