package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/connect"
	"github.com/ehbaton/baton/internal/logging"
	"github.com/ehbaton/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/settings"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/worker"
	"github.com/ehbaton/baton/postgres"
)

// Service is a worker's hub, store, log, probes and metrics. It is safe for concurrent use.
type Service struct {
	options   Options
	endpoints preflight.Endpoints
	worker    *worker.Worker
	stderr    *logging.Stream
	log       *zap.Logger
	// These are nil on Blob Storage.
	table *postgres.Store
	pool  *pgxpool.Pool

	mu     sync.Mutex
	closed bool
	// These are set once: the contexts of the first and the second signal, and the end of the watch.
	stop, hurry context.Context
	release     func()
}

// Open reads the variables, listens at BATON_LISTEN if that is set, and tries the hub and the
// store. It fails within seconds if one is wrong or silent, and creates a missing container or
// table. It reads no events yet. Nil options mean the defaults. Unless it fails, call
// [Service.Close].
//
// The variables must name a hub even in a program that reads several, since Open tries that
// one.
func Open(ctx context.Context, options *Options) (*Service, error) {
	s, err := start(options, true)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.prepare(ctx), ctx.Err()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// start does all that needs no request. It reports every variable that is wrong, not only the first.
func start(options *Options, monitor bool) (*Service, error) {
	s := &Service{options: *cmp.Or(options, &Options{}), stderr: logging.New(os.Stderr, nil)}
	env := settings.Environment(os.Getenv)
	if s.options.Getenv != nil {
		env = s.options.Getenv
	}
	identity := env.Identity
	if s.options.Credential != nil {
		identity = func() (azcore.TokenCredential, error) { return s.options.Credential, nil }
	}
	var group settings.Group
	var reporting settings.Reporting
	env.Read(append(group.Variables(), reporting.Variables()...)...)

	var groupErr, logErr error
	s.endpoints, groupErr = preflight.New(identity, s.options.TLS, env).WithGroup(group)
	s.log, logErr = s.logger(reporting)
	err := errors.Join(groupErr, logErr)
	if err == nil {
		s.worker, err = worker.Start(s.endpoints, worker.Config{Log: s.log, DroppedLines: s.stderr.DroppedLines, Listen: reporting.Listen, Monitor: monitor})
	}
	if err != nil {
		s.endpoints.Close()
		return nil, err
	}
	return s, nil
}

func (s *Service) logger(r settings.Reporting) (*zap.Logger, error) {
	switch own := s.options.Processor; {
	case own.Logger == nil && own.Slog == nil:
		return s.stderr.Logger(r.LogLevel, r.LogFormat)
	case r.LogLevel != "" || r.LogFormat != "":
		return nil, errors.New("this program has a logger of its own, which BATON_LOG_LEVEL and BATON_LOG_FORMAT cannot change: unset them")
	case own.Logger != nil:
		return own.Logger, nil
	default:
		return telemetry.SlogLogger(own.Slog), nil
	}
}

// prepare may return no error if ctx has ended.
func (s *Service) prepare(ctx context.Context) error {
	_, err := s.endpoints.Prepare(ctx, s.log, s.checkAlone)
	if err == nil && ctx.Err() == nil && s.endpoints.OnPostgres() {
		s.table, s.pool, err = s.endpoints.OpenForHandlers(ctx)
	}
	return err
}

// checkAlone refuses to create a store for a group that is being read, which is how a mistyped name looks.
func (s *Service) checkAlone(ctx context.Context, b broker.Broker, hub broker.Hub, missing bool) error {
	if !missing || s.options.Processor.DisplaceReaders {
		return nil
	}
	e, variable := s.endpoints, "CHECKPOINTSTORE_STORAGE_CONTAINER_NAME"
	if e.OnPostgres() {
		variable = "CHECKPOINTSTORE_POSTGRES_URL"
	}
	if err := e.CheckAlone(ctx, b, hub); errors.Is(err, connect.ErrStrangers) {
		return fmt.Errorf("%w, and %s %s does not exist, so this worker would take its partitions and repeat its events: "+
			"check %s and EVENTHUB_CONSUMER_GROUP, or set DisplaceReaders in the processor's options", err, e.Kind, e.Address, variable)
	}
	return nil // the processor reports any other error
}

// Close stops serving, closes the store, stops catching signals, and waits a moment for the log
// to be written. Call it once the processors have stopped. It is safe to call again.
func (s *Service) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	s.worker.Close()
	s.endpoints.Close()
	if s.release != nil {
		s.release()
	}
	s.stderr.Flush(true)
}
