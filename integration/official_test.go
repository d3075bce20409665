package integration

import (
	"context"
	"errors"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2/checkpoints"

	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

const (
	officialInterval = time.Second
	officialExpiry   = 10 * time.Second
)

// besideOfficial fits Baton's timings to the shortened official ones. An official
// processor takes a partition without asking, so one may go as the worker stops, and
// Shutdown then reports its checkpoint as not saved.
func besideOfficial(c *setup) {
	c.excused = partitionclient.ErrOwnershipLost
	c.Timings = processor.Timings{
		Heartbeat: 2 * time.Second, HandoffPoll: 400 * time.Millisecond, Checkpoint: 2 * time.Second,
		OwnershipRefresh: 2 * officialInterval, ForeignExpiry: officialExpiry,
	}
}

// officialSDK is a processor that is not Baton. Where it finds no checkpoint it
// starts at the latest event, so a checkpoint that it ignores shows as a loss.
type officialSDK struct {
	name  string
	start func(s *site, name string) (stop func())
	path  func(*site) string
}

var officialSDKs = []officialSDK{
	{"Go", (*site).startOfficialGo, (*site).pathAsTyped},
	{"JavaScript", (*site).startOfficialJavaScript, (*site).lowerPath},
}

func (s *site) startOfficialJavaScript(name string) func() {
	s.t.Helper()
	milliseconds := func(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
	cmd := exec.Command("node", "consume.cjs", name, milliseconds(officialInterval), milliseconds(officialExpiry))
	cmd.Dir = testrig.NodeDir(s.t)
	return s.startChild(name, cmd).terminate
}

func (s *site) startOfficialGo(name string) func() {
	s.t.Helper()
	return s.startOfficialLoop(name, func(ctx context.Context, client *azeventhubs.ProcessorPartitionClient) {
		s.readOfficially(ctx, name, client)
	})
}

// startOfficialLoop runs the official Go processor, and gives each of its clients to read.
func (s *site) startOfficialLoop(name string, read func(context.Context, *azeventhubs.ProcessorPartitionClient)) (stop func()) {
	s.t.Helper()
	store, err := checkpoints.NewBlobStore(s.container, nil)
	testrig.Check(s.t, err)
	p, err := azeventhubs.NewProcessor(s.sdkClient(name), unhurriedClaims{store}, &azeventhubs.ProcessorOptions{
		LoadBalancingStrategy: azeventhubs.ProcessorStrategyGreedy,
		UpdateInterval:        officialInterval, PartitionExpirationDuration: officialExpiry,
	})
	testrig.Check(s.t, err)

	running, stopRunning := context.WithCancel(context.Background())
	reading, stopReading := context.WithCancel(context.Background())
	var runner, readers sync.WaitGroup
	runner.Go(func() {
		if err := p.Run(running); err != nil {
			s.t.Errorf("the official processor %s failed: %v", name, err)
		}
	})
	readers.Go(func() {
		for client := p.NextPartitionClient(reading); client != nil; client = p.NextPartitionClient(reading) {
			readers.Go(func() { read(reading, client) })
		}
	})
	// Readers stop first, because Run closes their clients and that races with a receive.
	stop = func() {
		stopReading()
		readers.Wait()
		stopRunning()
		runner.Wait()
	}
	s.stops = append(s.stops, stop)
	s.t.Cleanup(stop)
	return stop
}

// unhurriedClaims finishes a round of claims that Run's end would cut short. The
// processor would then release with stale ETags, and peers would wait for the expiry.
type unhurriedClaims struct{ azeventhubs.CheckpointStore }

func (u unhurriedClaims) ClaimOwnership(ctx context.Context, ownerships []azeventhubs.Ownership, options *azeventhubs.ClaimOwnershipOptions) ([]azeventhubs.Ownership, error) {
	return u.CheckpointStore.ClaimOwnership(context.WithoutCancel(ctx), ownerships, options)
}

// readOfficially checkpoints each batch, until the link is taken or ctx ends.
func (s *site) readOfficially(ctx context.Context, name string, client *azeventhubs.ProcessorPartitionClient) {
	for ctx.Err() == nil {
		batching, cancel := context.WithTimeout(context.Background(), time.Second)
		events, err := client.ReceiveEvents(batching, 100, nil)
		cancel()
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			_ = client.Close(context.Background()) // the processor opens another if it is still the owner
			return
		}
		for _, event := range events {
			s.ledger.record(name, client.PartitionID(), event.SequenceNumber)
		}
		if len(events) > 0 {
			if err := client.UpdateCheckpoint(context.Background(), events[len(events)-1], nil); err != nil {
				s.t.Errorf("the official processor %s could not checkpoint: %v", name, err)
			}
		}
	}
}
