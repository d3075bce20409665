package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/ehbaton/baton/checkpointstore"
)

// Store returns a store that times the calls to inner.
func (i *Instruments) Store(inner checkpointstore.Store) checkpointstore.Store {
	if i == nil {
		return inner
	}
	return timedStore{inner, i}
}

type timedStore struct {
	inner       checkpointstore.Store
	instruments *Instruments
}

func (s timedStore) record(operation string, began time.Time, applied bool, err error) {
	outcome := "ok"
	switch {
	case errors.Is(err, context.Canceled):
		outcome = "cancelled" // as a timed checkpoint is by the final one
	case err != nil:
		outcome = "error"
	case !applied:
		outcome = "conflict"
	}
	s.instruments.store.Record(context.Background(), time.Since(began).Seconds(),
		s.instruments.With(attribute.String("operation", operation), attribute.String("outcome", outcome)))
}

func (s timedStore) List(ctx context.Context, prefix string) (checkpointstore.Listing, error) {
	began := time.Now()
	listing, err := s.inner.List(ctx, prefix)
	s.record("list", began, true, err)
	return listing, err
}

func (s timedStore) Folders(ctx context.Context, prefix string) ([]string, error) {
	began := time.Now()
	folders, err := s.inner.Folders(ctx, prefix)
	s.record("list", began, true, err)
	return folders, err
}

func (s timedStore) Get(ctx context.Context, name string) (checkpointstore.Record, bool, error) {
	began := time.Now()
	record, found, err := s.inner.Get(ctx, name)
	s.record("get", began, true, err)
	return record, found, err
}

func (s timedStore) Put(ctx context.Context, name string, metadata map[string]string, etag string) (checkpointstore.Record, bool, error) {
	began := time.Now()
	record, written, err := s.inner.Put(ctx, name, metadata, etag)
	s.record("put", began, written, err)
	return record, written, err
}

func (s timedStore) Delete(ctx context.Context, name, etag string) (bool, error) {
	began := time.Now()
	deleted, err := s.inner.Delete(ctx, name, etag)
	s.record("delete", began, deleted, err)
	return deleted, err
}
