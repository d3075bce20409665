package service_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

func TestProbesAndMetricsCoverEveryProcessor(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1, ConsumerGroups: []string{"audit"}})
	testrig.Check(t, e.Append("0", []byte("hello")))
	s := open(t, optionsFor(e))
	awaitReply(t, s, "/livez", http.StatusOK, "ok")
	awaitReply(t, s, "/readyz", http.StatusServiceUnavailable, "no processor")
	inGroup := func(group string) *processor.Processor {
		hub := s.Hub()
		hub.ConsumerGroup = group
		p, err := s.NewProcessor(hub, nil)
		testrig.Check(t, err)
		return p
	}

	background(t, func(ctx context.Context) error { return s.Run(ctx, ignore) })
	awaitReply(t, s, "/readyz", http.StatusOK, "ok")
	audit := inGroup("audit")
	awaitReply(t, s, "/readyz", http.StatusServiceUnavailable, "events/audit: the lease is")
	stop := background(t, func(ctx context.Context) error { return s.Process(ctx, audit, ignore, nil) })
	awaitReply(t, s, "/readyz", http.StatusOK, "ok")
	awaitReply(t, s, "/metrics", http.StatusOK, `consumer_group="audit"`, `consumer_group="$Default"`)

	// One that has stopped no longer counts, but one that has failed does.
	stop()
	awaitReply(t, s, "/readyz", http.StatusOK, "ok")
	if err := s.Process(t.Context(), inGroup("absent"), ignore, nil); err == nil {
		t.Error("a missing consumer group is read")
	}
	awaitReply(t, s, "/livez", http.StatusServiceUnavailable, "events/absent: ")
}

func TestEachStoreGivesItsOwnPartsAndRefusesTheOthers(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, nil)
	if _, _, err := open(t, optionsFor(e)).Postgres(); err == nil || !strings.Contains(err.Error(), "CHECKPOINTSTORE_POSTGRES_URL") {
		t.Errorf("Postgres on Blob Storage gave %v", err)
	}

	s := open(t, optionsFor(e, "CHECKPOINTSTORE_STORAGE_CONNECTION_STRING=", "CHECKPOINTSTORE_STORAGE_CONTAINER_NAME=",
		"CHECKPOINTSTORE_POSTGRES_URL="+testrig.Database(t)+"&pool_min_conns=2"))
	store, pool, err := s.Postgres()
	testrig.Check(t, err)
	testrig.Check(t, pool.Ping(t.Context()))
	if s.Store() != store || pool.Config().MinConns != 2 {
		t.Errorf("the store is a %T, and the pool keeps %d connections", s.Store(), pool.Config().MinConns)
	}
	if _, err := s.Container("archive"); err == nil || !strings.Contains(err.Error(), "CHECKPOINTSTORE_STORAGE_") {
		t.Errorf("Container on PostgreSQL gave %v", err)
	}
}
