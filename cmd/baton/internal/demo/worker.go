package demo

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/processor"
)

var timings = processor.Timings{Heartbeat: Lease / 10, Lease: Lease, HandoffPoll: 100 * time.Millisecond, Checkpoint: time.Second}

// worker is one processor, with real clients, on a network of its own.
type worker struct {
	name      string
	processor *processor.Processor
	network   *network
	retired   bool
	stop      context.CancelFunc // drains, as a signal would
	ended     chan struct{}
	err       error // set before ended is closed
	closing   sync.WaitGroup

	mu sync.Mutex // held while an event is handled
}

func startWorker(name string, hub *emulator.Emulator, deliver func(int, []byte)) (*worker, error) {
	w := &worker{name: name, network: newNetwork(), ended: make(chan struct{})}
	store, err := openStore(hub, w.network)
	if err != nil {
		return nil, err
	}
	w.processor, err = processor.New(processor.Hub{
		ConnectionString: hub.ConnectionString(),
		Name:             hub.HubName(),
		ClientOptions: &azeventhubs.ConsumerClientOptions{
			// The SDK speaks AMQP over whatever connection this returns.
			NewWebSocketConn: func(ctx context.Context, _ azeventhubs.WebSocketConnParams) (net.Conn, error) {
				return w.network.dial(ctx, "tcp", hub.Namespace())
			},
		},
	}, store, &processor.Options{
		Name: name, Timings: timings,
		Logger:        zap.NewNop(), // the demo tells of its faults itself
		DescribeError: error.Error,  // its handler's errors hold no secret
	})
	if err != nil {
		return nil, err
	}
	handle := func(_ context.Context, partition processor.Partition, event *azeventhubs.ReceivedEventData) error {
		index, err := strconv.Atoi(partition.ID)
		if err != nil {
			return err
		}
		if _, err := strconv.Atoi(string(event.Body)); err != nil {
			return processor.Permanent(errors.New("the body is not a number"))
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.crashed() {
			return processor.ErrStop
		}
		deliver(index, event.Body)
		return nil
	}
	var ctx context.Context
	ctx, w.stop = context.WithCancel(context.Background())
	go func() {
		defer close(w.ended)
		w.err = w.processor.Process(ctx, processor.EventHandler(handle), nil)
	}()
	return w, nil
}

func openStore(hub *emulator.Emulator, n *network) (checkpointstore.Store, error) {
	options := checkpointstore.BlobClientOptions()
	options.Transport = &http.Client{Transport: &http.Transport{DialContext: n.dial, MaxIdleConnsPerHost: Partitions}}
	client, err := container.NewClientFromConnectionString(hub.StorageConnectionString(), hub.ContainerName(), options)
	if err != nil {
		return nil, err
	}
	return checkpointstore.NewBlob(client, nil)
}

// crash cuts the network before anything else, so that no final checkpoint and no
// release can reach the store. No event is handled once it returns.
func (w *worker) crash() {
	w.mu.Lock()
	w.network.cut()
	w.mu.Unlock()
	w.stop()
	w.closing.Go(func() { _ = w.processor.Close(w.network.up) }) // it cannot save, and should not
}

func (w *worker) crashed() bool { return w.network.up.Err() != nil }

// wait returns when nothing is left of a crashed worker.
func (w *worker) wait() {
	w.closing.Wait()
	<-w.ended
}

// reading returns the partitions whose events the worker gets.
func (w *worker) reading() []int {
	if w.crashed() {
		return nil
	}
	var partitions []int
	for _, p := range w.processor.Status().Partitions {
		if index, err := strconv.Atoi(p.ID); err == nil && p.State != processor.PartitionStarting && p.State != processor.PartitionStopping {
			partitions = append(partitions, index)
		}
	}
	return partitions
}
