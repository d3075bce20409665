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

// Postgres returns the store, whose Handler applies events exactly once, and the pool that
// its transactions come from. Both stay the service's to close. It fails on Blob Storage.
func (s *Service) Postgres() (*postgres.Store, *pgxpool.Pool, error) {
	if s.table == nil {
		return nil, nil, errors.New("this program keeps its checkpoints in PostgreSQL: set CHECKPOINTSTORE_POSTGRES_URL, and unset every CHECKPOINTSTORE_STORAGE_ variable")
	}
	return s.table, s.pool, nil
}

// Container returns the client of a container in the checkpoints' storage account, which signs in
// as the store does. It makes no request, and so does not create the container. It fails on PostgreSQL.
func (s *Service) Container(name string) (*container.Client, error) { return s.endpoints.Sibling(name) }

// Monitoring answers /livez, /healthz, /readyz and /metrics, for a server of the program's own.
// A probe passes while it does for every processor. Readiness fails while there is none.
func (s *Service) Monitoring() http.Handler { return s.worker.Server }
