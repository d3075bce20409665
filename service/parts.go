package service

import (
	"errors"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/postgres"
	"github.com/ehbaton/baton/processor"
)

// Hub returns the hub and the consumer group that the variables name. Change its Name or
// its ConsumerGroup to read another in the same namespace.
func (s *Service) Hub() processor.Hub { return processor.Hub(s.endpoints.Target) }

// Store returns the checkpoint store.
func (s *Service) Store() checkpointstore.Store {
	if s.table != nil {
		return s.table
	}
	return s.endpoints.Store
}

// Postgres returns the store, whose [postgres.Store.Handler] applies events exactly once, and
// the pool that its transactions come from. Do not close them: [Service.Close] does. It fails
// if the checkpoints are in Blob Storage.
func (s *Service) Postgres() (*postgres.Store, *pgxpool.Pool, error) {
	if s.table == nil {
		return nil, nil, errors.New("this program keeps its checkpoints in PostgreSQL: set CHECKPOINTSTORE_POSTGRES_URL, and unset every CHECKPOINTSTORE_STORAGE_ variable")
	}
	return s.table, s.pool, nil
}

// Container returns the client of a container in the checkpoints' storage account, which signs
// in as the store does. It makes no request, and so does not create the container. It fails if
// the checkpoints are in PostgreSQL.
func (s *Service) Container(name string) (*container.Client, error) { return s.endpoints.Sibling(name) }

// Monitoring returns the handler of the probes and the metrics, for a server of the program's
// own. It works whether or not BATON_LISTEN is set, and answers GET at these paths:
//
//   - /livez and /healthz pass while [processor.Processor.Liveness] does for every processor.
//   - /readyz passes while [processor.Processor.Readiness] does for every processor. It fails
//     while there is none.
//   - /metrics has the metrics of package [processor], the Go runtime and the process, for
//     Prometheus.
func (s *Service) Monitoring() http.Handler { return s.worker.Server }
