package main

import (
	"context"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/cmd/baton/internal/preflight"
	"github.com/ehbaton/baton/cmd/baton/internal/settings"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/cmd/baton/internal/transport"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/processor"
)

// endpoints are a group's hub and store, checked for form but not yet reached.
type endpoints struct {
	target broker.Target
	// One of container and database is set, and store is on it.
	container  *container.Client
	database   *database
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
	var hubErr error
	e.target, hubErr = flags.hub.Target(access)
	config, storeErr := settings.Database(flags.postgresURL, flags.storage, access)
	if config == nil && storeErr == nil {
		e.container, storeErr = flags.storage.Client(access)
	}
	err := errors.Join(hubErr, storeErr)
	switch {
	case err != nil:
	case config != nil:
		if e.database, err = newDatabase(config); err == nil {
			e.store, p.databases = e.database, append(p.databases, e.database)
		}
	default:
		e.store, err = checkpointstore.NewBlob(e.container, nil)
	}
	return e, err
}

// kind is the word for what holds the records.
func (e endpoints) kind() string {
	if e.database != nil {
		return "table"
	}
	return "container"
}

// address says where the records are, with no secret.
func (e endpoints) address() string {
	if e.database != nil {
		return e.database.address()
	}
	return preflight.Address(e.container)
}

func (e endpoints) reachStore(ctx context.Context) error {
	return preflight.Store(ctx, e.store, e.kind()+" "+e.address(), e.credential)
}

// reach tries the hub through b and the store at the same time.
func (e endpoints) reach(ctx context.Context, b broker.Broker) (hub broker.Hub, hubErr, storeErr error) {
	stored := make(chan error, 1)
	go func() { stored <- e.reachStore(ctx) }()
	hub, hubErr = preflight.Hub(ctx, b, e.target, e.credential)
	return hub, transport.Explain(hubErr, e.target, e.getenv), <-stored
}

// create makes the container or the table.
func (e endpoints) create(ctx context.Context) error {
	if e.database != nil {
		ctx, cancel := context.WithTimeout(ctx, timing.Default.Lease)
		defer cancel()
		_, err := e.database.open(ctx, true)
		return err
	}
	return preflight.CreateContainer(ctx, e.store, e.container, e.credential)
}

// hangUp does not wait: closing a connection that never answered can take long.
func hangUp(b broker.Broker) { go b.Close() }

// reached is a broker whose hub has been tried. It keeps the answer, so that a hub
// that is down is waited for once.
type reached struct {
	broker.Broker
	hub broker.Hub
	err error
}

func (r reached) Hub(context.Context) (broker.Hub, error) { return r.hub, r.err }

// group opens the consumer group on b, which stays the caller's to close. With a nil b,
// only the store may be used.
func (e endpoints) group(ctx context.Context, flags groupFlags, b broker.Broker, notify func(string)) (*admin.Group, error) {
	ctx = broker.WithDialer(ctx, func(target broker.Target) broker.Broker {
		if target.ConsumerGroup == e.target.ConsumerGroup {
			return b
		}
		return broker.New(target)
	})
	timings := processor.Timings{ForeignExpiry: flags.foreignExpiry, DrainTimeout: flags.drainTimeout}
	return admin.Open(ctx, processor.Hub(e.target), e.store, &admin.Options{GroupPath: flags.path, Timings: timings, Notify: notify, Force: bool(flags.force)})
}

// operate calls do with the group, once both services have been tried.
func (p *process) operate(flags groupFlags, do func(*admin.Group) error) error {
	e, err := p.endpoints(flags)
	if err != nil {
		return err
	}
	b := broker.New(e.target)
	defer hangUp(b)
	hub, hubErr, storeErr := e.reach(p.stop, b)
	if storeErr != nil || errors.Is(hubErr, broker.ErrNotFound) {
		return errors.Join(hubErr, storeErr)
	}
	// The group reports any other error of the hub's if it needs the hub.
	group, err := e.group(p.stop, flags, reached{b, hub, hubErr}, p.note)
	if err != nil {
		return err
	}
	return do(group)
}

// note passes on what package admin says, which may quote stored text.
func (p *process) note(text string) { p.notef("%s", terminal.Printable(text)) }
