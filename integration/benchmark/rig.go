//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// storeLatency is added to every store call, on every side, unless the store has a round trip of its own.
const storeLatency = 10 * time.Millisecond

// site is a hub's size, how far away the services are, and how often a fleet's partitions get an event.
type site struct {
	partitions                      int
	brokerRoundTrip, storeRoundTrip time.Duration
	traffic                         time.Duration
	bandwidth                       int64 // of the hub, in bytes a second
	postgres                        bool  // the consumers write to a database, which is their store
}

// rig is an emulator, which runs in this process.
type rig struct {
	*emulator.Emulator
	containers int
	database   *testrig.Postgres // nil unless the consumers use one
}

func startRig(at site) (*rig, error) {
	e, err := emulator.Start(&emulator.Options{
		Partitions: at.partitions, BrokerRoundTrip: at.brokerRoundTrip, StoreRoundTrip: at.storeRoundTrip,
		RetainEvents: 1 << 30, RetainBytes: 1 << 40, Bandwidth: at.bandwidth,
	})
	if err != nil {
		return nil, err
	}
	r := &rig{Emulator: e}
	if at.storeRoundTrip == 0 {
		r.InterceptStore(healthyStore)
	}
	if at.postgres {
		if r.database, err = testrig.StartPostgres(); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

func healthyStore(emulator.StoreCall) emulator.StoreFault {
	return emulator.StoreFault{Delay: storeLatency}
}

// startBacklog starts a rig with each events in every partition.
func startBacklog(at site, each int, body func(partition int) []byte) (*rig, error) {
	r, err := startRig(at)
	if err != nil {
		return nil, err
	}
	for partition := range at.partitions {
		for range each {
			if err := r.Append(strconv.Itoa(partition), body(partition)); err != nil {
				return nil, errors.Join(err, r.Close())
			}
		}
	}
	runtime.GC() // or it would run beside the first consumer
	return r, nil
}

func bodyOf(size int) func(int) []byte {
	body := make([]byte, size)
	return func(int) []byte { return body }
}

// stop ignores the emulator's error, which cannot change a finished measurement.
func (r *rig) stop() {
	if _ = r.Close(); r.database != nil {
		r.database.Close()
	}
}

func (r *rig) endpoints() endpoints {
	return endpoints{Broker: r.ConnectionString(), Hub: r.HubName(), Storage: r.StorageConnectionString(), Container: r.ContainerName()}
}

// groupPath is spelled as the official Go processor stores it.
func (r *rig) groupPath() string { return r.Namespace() + "/" + r.HubName() + "/$Default" }

// freshEndpoints names an empty container, so that a consumer reads from the start.
func (r *rig) freshEndpoints(ctx context.Context) (endpoints, error) {
	r.containers++
	e := r.endpoints()
	e.Container = fmt.Sprintf("trial-%d", r.containers)
	client, err := e.containerClient()
	if err == nil {
		_, err = client.Create(ctx, nil)
	}
	if err == nil {
		e.Postgres, err = r.newSchema(ctx)
	}
	return e, err
}
