// Package service makes a whole worker of a handler. [Run] reads the environment variables of the
// baton command, picks the checkpoint store and the credential, logs to standard error, serves
// probes and Prometheus metrics, and hands its partitions to its peers at SIGTERM or SIGINT.
//
// The hub is EVENTHUB_CONNECTION_STRING or EVENTHUB_NAMESPACE, with EVENTHUB_NAME and optionally
// EVENTHUB_CONSUMER_GROUP and EVENTHUB_TRANSPORT. The store is CHECKPOINTSTORE_POSTGRES_URL, or
// CHECKPOINTSTORE_STORAGE_CONNECTION_STRING or CHECKPOINTSTORE_STORAGE_ENDPOINT with
// CHECKPOINTSTORE_STORAGE_CONTAINER_NAME. Settings with no key sign in with an Azure identity.
// BATON_LISTEN, such as ":8080", is the address of /livez, /healthz, /readyz and /metrics.
// BATON_LOG_LEVEL and BATON_LOG_FORMAT shape the log. `baton emulator` prints settings to try.
//
// [Open] gives the parts to a program that needs its store before it has a handler, has several
// processors, or has an HTTP server of its own.
package service

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/worker"
	"github.com/ehbaton/baton/processor"
)

// Run is [Open], [Service.Run] and [Service.Close]. It returns nil after a clean stop, even
// one that comes during the start. With Until in the processor's options it returns nil only at
// that place, and a stop before it matches [processor.ErrUnfinished]. Nil options mean the defaults.
func Run(ctx context.Context, handler processor.Handler, options *Options) error {
	if handler == nil {
		return errors.New("the handler is nil: pass one such as a processor.EventHandler")
	}
	s, err := start(options, false)
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, cancel, _ := s.untilSignal(ctx) // it is not closed yet
	defer cancel()
	switch err := s.prepare(ctx); {
	case ctx.Err() != nil && s.options.Processor.Until != nil:
		return fmt.Errorf("%w: %w", processor.ErrUnfinished, context.Cause(ctx))
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return err
	}
	return s.Run(ctx, handler)
}

// Run gives the events of the environment's hub to handler, with the options that [Open] was
// given. It is [Service.NewProcessor] and [Service.Process].
func (s *Service) Run(ctx context.Context, handler processor.Handler) error {
	p, err := s.NewProcessor(s.Hub(), nil)
	if err != nil {
		return err
	}
	s.log.Info("starting", zap.String("group", s.endpoints.Target.Path()), zap.String(s.endpoints.Kind, s.endpoints.Address), zap.String("owner", p.OwnerID()))
	err = s.Process(ctx, p, handler, nil)
	if errors.Is(err, broker.ErrNotFound) { // only a link tries the group
		return fmt.Errorf("%w\nCheck EVENTHUB_CONSUMER_GROUP, and create the group in the hub if it is new", err)
	}
	return err
}

// NewProcessor returns a processor on the service's store, which the probes cover. It has the
// service's log and metrics unless the options have others. Nil options mean [Options.Processor].
func (s *Service) NewProcessor(hub processor.Hub, options *processor.Options) (*processor.Processor, error) {
	if options == nil {
		options = &s.options.Processor
	}
	return s.worker.NewProcessor(hub, s.Store(), *options)
}

// Process gives p's events to handler until ctx ends or SIGTERM or SIGINT arrives. It then hands the
// partitions to peers, waits for work in hand, and closes p. A second signal skips the waits, and
// a third kills the process. Nil options mean [Options.Process].
//
// Several calls may run at once, each with its own processor. The service takes those signals
// from the first call until [Service.Close], so one signal stops them all.
func (s *Service) Process(ctx context.Context, p *processor.Processor, handler processor.Handler, options *processor.ProcessOptions) error {
	if options == nil {
		options = &s.options.Process
	}
	ctx, cancel, err := s.untilSignal(ctx)
	if err != nil {
		return errors.Join(err, p.Close(context.Background()))
	}
	defer cancel()
	return s.worker.Process(ctx, s.hurry, p, handler, options)
}

// untilSignal returns a context that also ends at the first signal.
func (s *Service) untilSignal(ctx context.Context) (context.Context, context.CancelFunc, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed { // nothing would give the signals back
		return ctx, nil, errors.New("the service is closed: call Close only once its processors have stopped")
	}
	if s.release == nil {
		s.stop, s.hurry, s.release = worker.Signals()
		context.AfterFunc(s.stop, func() { s.log.Info(worker.Stopping) })
	}
	ctx, cancel := context.WithCancel(ctx)
	forget := context.AfterFunc(s.stop, cancel)
	return ctx, func() {
		forget()
		cancel()
	}, nil
}
