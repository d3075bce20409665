package integration

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

// site is one hub, one checkpoint container and a ledger of what was delivered.
type site struct {
	t      *testing.T
	hub    processor.Hub
	log    eventLog
	ledger ledger

	// emulator is nil in the live suite.
	emulator *emulator.Emulator
	// azurite is the store's host and port, if it is not the emulator.
	azurite string
	// storage is the connection string that child processes get.
	storage, containerName string
	container              *container.Client
	store                  checkpointstore.Store
	// database is the URL of a PostgreSQL schema, if that is the store.
	database string

	partitionCount atomic.Int32
	stopTraffic    func()
	// stops end the readers in good order.
	stops []func()
}

// eventLog is the sending side of a hub.
type eventLog interface {
	Append(partition string, bodies ...[]byte) error
	LastSequence(partition string) int64
}

// newSite has its container in the emulator.
func newSite(t *testing.T, options emulator.Options) *site {
	t.Helper()
	emulatorSlots.Hold(t)
	return emulatedSite(t, options)
}

func emulatedSite(t *testing.T, options emulator.Options) *site {
	t.Helper()
	options.Partitions = cmp.Or(options.Partitions, 4)
	e := emulator.StartForTest(t, &options)
	s := &site{
		t: t, hub: processor.Hub{ConnectionString: e.ConnectionString(), Name: e.HubName()}, log: e,
		emulator: e, storage: e.StorageConnectionString(), containerName: e.ContainerName(),
	}
	s.partitionCount.Store(int32(options.Partitions))
	s.use(testrig.ContainerClient(t, s.storage, s.containerName))
	return s
}

func newAzuriteSite(t *testing.T, partitions int) *site {
	t.Helper()
	address := testrig.Azurite(t)
	s := emulatedSite(t, emulator.Options{Partitions: partitions})
	s.azurite, s.storage, s.containerName = address, testrig.StorageConnectionString(address), testrig.ContainerName()
	s.use(testrig.CreateContainer(t, testrig.ContainerClient(t, s.storage, s.containerName)))
	return s
}

func (s *site) use(client *container.Client) {
	s.container, s.store = client, blobStore(s.t, client)
}

func blobStore(t *testing.T, client *container.Client) checkpointstore.Store {
	t.Helper()
	store, err := checkpointstore.NewBlob(client, nil)
	testrig.Check(t, err)
	return store
}

// pathAsTyped is where the Go and Rust SDKs keep the group, and lowerPath where the rest do.
func (s *site) pathAsTyped() string {
	return s.emulator.Namespace() + "/" + s.hub.Name + "/" + cmp.Or(s.hub.ConsumerGroup, "$Default")
}

func (s *site) lowerPath() string { return strings.ToLower(s.pathAsTyped()) }

func (s *site) partitions() []string {
	ids := make([]string, s.partitionCount.Load())
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	return ids
}

func (s *site) sendTo(partition string, n int) {
	s.t.Helper()
	testrig.Check(s.t, s.log.Append(partition, slices.Repeat([][]byte{[]byte("baton test event")}, n)...))
}

// send appends n events to every partition.
func (s *site) send(n int) {
	s.t.Helper()
	for _, partition := range s.partitions() {
		s.sendTo(partition, n)
	}
}

// startTraffic sends every partition five events a second, until finish.
func (s *site) startTraffic() {
	ctx, cancel := context.WithCancel(s.t.Context())
	var sender sync.WaitGroup
	sender.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-tick {
			for _, partition := range s.partitions() {
				if err := s.log.Append(partition, []byte("baton test traffic")); err != nil {
					s.t.Errorf("sending to partition %s: %v", partition, err)
					return
				}
			}
		}
	})
	s.stopTraffic = func() {
		cancel()
		sender.Wait()
	}
	s.t.Cleanup(s.stopTraffic)
}

// ends returns the last sequence number sent to each partition.
func (s *site) ends() marks {
	ends := marks{}
	for _, partition := range s.partitions() {
		ends[partition] = s.log.LastSequence(partition)
	}
	return ends
}

// catchUp sends each partition one more event and waits for its delivery. It
// returns those events' sequence numbers.
func (s *site) catchUp(partitions ...string) marks {
	s.t.Helper()
	if len(partitions) == 0 {
		partitions = s.partitions()
	}
	ends := marks{}
	for _, partition := range partitions {
		s.sendTo(partition, 1)
		ends[partition] = s.log.LastSequence(partition)
	}
	testrig.Await(s.t, func() error {
		for partition, end := range ends {
			if len(s.ledger.readersOf(partition, end)) == 0 {
				return fmt.Errorf("event %d of partition %s is not delivered", end, partition)
			}
		}
		return nil
	})
	return ends
}

// finish ends the traffic, lets the readers catch up and stops them, so that no
// repeat can still be on its way. It counts the events after from.
func (s *site) finish(from marks) outcome {
	s.t.Helper()
	if s.stopTraffic != nil {
		s.stopTraffic()
	}
	ends := s.catchUp()
	var stopping sync.WaitGroup
	for _, stop := range s.stops {
		stopping.Go(stop)
	}
	stopping.Wait()
	return s.ledger.count(from, ends)
}
