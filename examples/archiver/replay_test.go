package main

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/processor"
)

// site is a hub with the events "a" to "h", its archive and its operator.
type site struct {
	t       *testing.T
	hub     processor.Hub
	store   checkpointstore.Store
	archive *container.Client
	group   *admin.Group
}

func newSite(t *testing.T) site {
	t.Helper()
	e, archive := setUp(t)
	check(t, e.Append("0", bytes.Fields([]byte("a b c d e f g h"))...))
	hub, store := processor.Hub{ConnectionString: e.ConnectionString(), Name: e.HubName()}, checkpointstore.NewMemory()
	group, err := admin.Open(t.Context(), hub, store, nil)
	check(t, err)
	t.Cleanup(group.Close)
	return site{t, hub, store, archive, group}
}

// runUntil archives from the checkpoint, and stops before the event numbered end.
func (s site) runUntil(end, blobEvents int64) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	p, err := processor.New(s.hub, s.store, &processor.Options{Until: new(processor.AtSequence(end))})
	check(s.t, err)
	defer func() { check(s.t, p.Close(s.t.Context())) }()
	check(s.t, p.Process(ctx, processor.SinkHandler(func(_ context.Context, from processor.Partition) (processor.Sink, error) {
		return newSink(s.archive, s.hub.Name, from), nil
	}), &processor.ProcessOptions{FlushBytes: blobEvents, FlushInterval: time.Hour}))
}

func (s site) reset(to int64) {
	s.t.Helper()
	_, err := s.group.Reset(s.t.Context(), admin.Place{Kind: admin.AtSequence, Sequence: to}, nil)
	check(s.t, err)
}

func TestAReplayThatIsCalledOffLosesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.runUntil(6, 6)
	var before bytes.Buffer
	_, err := s.group.Export(t.Context(), &before)
	check(t, err)

	s.reset(0)
	s.runUntil(2, 6)
	backup, err := admin.ReadBackup("before.json", &before)
	check(t, err)
	_, err = s.group.Import(t.Context(), []admin.Backup{backup}, nil)
	check(t, err)

	s.runUntil(8, 6)
	wantBodies(t, read(t, s.archive), []string{"a", "b", "c", "d", "e", "f"}, []string{"g", "h"})
}

func TestACompletedReplayRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.runUntil(6, 3)
	s.reset(1)
	s.runUntil(4, 4) // the next owner starts within a blob
	s.runUntil(8, 4)
	wantBodies(t, read(t, s.archive), []string{"a", "b", "c"}, []string{"d", "e", "f"}, []string{"g", "h"})
}

func TestAReplayAddsOnlyTheEventsThatWereSkipped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.runUntil(2, 8)
	s.reset(4)
	s.runUntil(6, 8)
	s.reset(0)
	s.runUntil(8, 8)
	wantBodies(t, read(t, s.archive), []string{"a", "b"}, []string{"c", "d"}, []string{"e", "f"}, []string{"g", "h"})
}
