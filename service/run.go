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

// Run is a whole worker. It gives the events of the hub that the variables name to handler,
// until ctx ends or SIGTERM or SIGINT arrives. It does the work of [Open], [Service.Run] and
// [Service.Close]. Nil options mean the defaults.
//
// It returns nil after a clean stop, even one that comes during the start. With
// [processor.Options.Until] it returns nil only at that place, and the error of an earlier stop
// matches [processor.ErrUnfinished].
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

// NewProcessor returns a processor on the service's store, and includes it in the probes. Run
// it with [Service.Process]. It has the service's log and metrics unless the options have
// others.
//
// Nil options mean [Options.Processor]. Any others replace those, and are not merged with them.
func (s *Service) NewProcessor(hub processor.Hub, options *processor.Options) (*processor.Processor, error) {
	if options == nil {
		options = &s.options.Processor
	}
	return s.worker.NewProcessor(hub, s.Store(), *options)
}

// Process gives p's events to handler until ctx ends or SIGTERM or SIGINT arrives. It then
// hands the partitions to peers, waits for work in hand, and closes p. A second signal skips
// the waits, and a third kills the process. Nil options mean [Options.Process].
//
// Several calls may run at once, each with its own processor. The service takes those signals
// from the first call until [Service.Close], so one signal stops them all. A call that fails
// does not stop the others, but its processor stays in the probes, so readiness fails from then
// on.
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
