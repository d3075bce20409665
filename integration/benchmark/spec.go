//go:build linux

package main

import (
	"encoding/json"
	"os"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/testkit/officialloop"
)

// specVariable holds a spec as JSON, and turns this program into that consumer.
const specVariable = "BATON_BENCHMARK_CONSUMER"

const (
	batchSize = 100
	// timerCheckpoint is Baton's default interval, which the official side copies.
	timerCheckpoint = 5 * time.Second
)

// side is what reads the hub.
type side string

const (
	baton    side = "baton"
	greedy   side = "greedy"
	balanced side = "balanced"
	bare     side = "bare"
)

// allSides are those that can form a fleet.
var allSides = []side{baton, greedy, balanced}

func (s side) String() string {
	if s == baton {
		return "Baton"
	}
	return "Official, " + string(s)
}

// role is what a consumer reports.
type role string

const (
	metering  role = "metering"  // two readings, around its timed events
	listing   role = "listing"   // a line for each event, like baton consume
	retaining role = "retaining" // how long its shutdown took
)

// spec describes a consumer process.
type spec struct {
	Endpoints  endpoints
	Role       role
	Side       side
	Partitions int

	Count       int           // events asked for in one receive; not for Baton
	Checkpoint  time.Duration // the official side's interval; zero is after every receive
	PerEvent    bool          // the handler takes one event, not a batch
	Concurrency int           // Baton's, with the body's start as the key
	Unchecked   bool          // its transactions in PostgreSQL carry no checkpoint
	Work        time.Duration // what the handler waits for each event

	Async, Sink bool          // Baton's handler is an AsyncHandler, or a SinkHandler
	AckDelay    time.Duration // how late the AsyncHandler calls done
	Window      int           // the AsyncHandler's; zero is the default

	WarmUp, Timed int    // events over all partitions
	Stamped       bool   // bodies hold their time of sending
	Profile       string // a file for the CPU profile
}

func (s spec) command() (command, error) {
	self, err := os.Executable()
	if err != nil {
		return command{}, err
	}
	encoded, err := json.Marshal(s)
	return command{path: self, env: []string{specVariable + "=" + string(encoded)}}, err
}

func (s spec) officialLoop() officialloop.Loop {
	e := s.Endpoints
	return officialloop.Loop{
		Broker: e.Broker, Hub: e.Hub, Storage: e.Storage, Container: e.Container,
		Strategy: azeventhubs.ProcessorStrategy(s.Side), Count: s.Count, Checkpoint: s.Checkpoint,
	}
}

// endpoints lead to a rig.
type endpoints struct{ Broker, Hub, Storage, Container, Postgres string }

func (e endpoints) consumerClient() (*azeventhubs.ConsumerClient, error) {
	return azeventhubs.NewConsumerClientFromConnectionString(e.Broker, e.Hub, azeventhubs.DefaultConsumerGroup, nil)
}

func (e endpoints) containerClient() (*container.Client, error) {
	return container.NewClientFromConnectionString(e.Storage, e.Container, checkpointstore.BlobClientOptions())
}

func (e endpoints) store() (*checkpointstore.Blob, error) {
	client, err := e.containerClient()
	if err != nil {
		return nil, err
	}
	return checkpointstore.NewBlob(client, nil)
}
