package emulator_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

// benchmarkBacklog times the reading of a backlog that is spread over all partitions.
// One iteration reads all of it over a new connection, set-up included. The backlog is
// 262,144 small events or 16,384 large ones, so with large events on 1,024 partitions it
// mostly measures the setting up of links. The client and the emulator share the machine's cores.
//
//	go test ./emulator -run '^$' -bench .
func benchmarkBacklog(b *testing.B, read func(b *testing.B, e *emulator.Emulator, partitions, each int)) {
	for _, c := range []struct{ size, events int }{{100, 1 << 18}, {10_000, 1 << 14}} {
		for _, partitions := range []int{32, 1024} {
			b.Run(fmt.Sprintf("bytes=%d/partitions=%d", c.size, partitions), func(b *testing.B) {
				e := emulator.StartForTest(b, &emulator.Options{Partitions: partitions})
				bodies := slices.Repeat([][]byte{make([]byte, c.size)}, c.events/partitions)
				for partition := range partitions {
					check(b, e.Append(strconv.Itoa(partition), bodies...))
				}
				b.SetBytes(int64(c.size * c.events))
				for b.Loop() {
					read(b, e, partitions, len(bodies))
					e.DropConnections()
				}
				b.ReportMetric(float64(b.N*c.events)/b.Elapsed().Seconds(), "events/s")
			})
		}
	}
}

// BenchmarkDeliver shows the emulator's own limit: its client only counts frames.
func BenchmarkDeliver(b *testing.B) {
	benchmarkBacklog(b, func(b *testing.B, e *emulator.Emulator, partitions, each int) {
		const window = 1 << 30
		requests := amqpFrame(beginBody(window))
		for handle := range uint32(partitions) {
			requests = append(requests, amqpFrame(attachBody(handle, true, readAddress("$Default", strconv.Itoa(int(handle)))))...)
			requests = append(requests, amqpFrame(wire.Flow{IncomingWindow: window, HasHandle: true, Handle: handle, Credit: uint32(each)}.Encode())...)
		}
		p := openPeer(b, e, usualOpen)
		p.write(requests)
		for range 1 + partitions + partitions*each { // the begin, the attaches and the events
			if _, err := p.frames.Frame(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkReceiveWithSDK reads the same backlogs with the Go SDK, in a goroutine for each partition.
func BenchmarkReceiveWithSDK(b *testing.B) {
	benchmarkBacklog(b, func(b *testing.B, e *emulator.Emulator, partitions, each int) {
		consumer := newConsumer(b, e)
		var readers sync.WaitGroup
		for partition := range partitions {
			client, err := consumer.NewPartitionClient(strconv.Itoa(partition), &azeventhubs.PartitionClientOptions{StartPosition: earliest})
			check(b, err)
			readers.Go(func() {
				ctx, cancel := context.WithTimeout(b.Context(), patience)
				defer cancel()
				for left := each; left > 0; {
					events, err := client.ReceiveEvents(ctx, min(left, 100), nil)
					if err != nil {
						b.Error(err)
						break
					}
					left -= len(events)
				}
				if err := client.Close(ctx); err != nil {
					b.Error(err)
				}
			})
		}
		readers.Wait()
		check(b, consumer.Close(b.Context()))
	})
}

// BenchmarkSendWithSDK times one producer of the Go SDK, which sends batches of 100 events.
func BenchmarkSendWithSDK(b *testing.B) {
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprintf("bytes=%d", size), func(b *testing.B) {
			producer := newProducer(b, emulator.StartForTest(b, &emulator.Options{RetainEvents: 1000}))
			bodies := slices.Repeat([][]byte{make([]byte, size)}, 100)
			b.SetBytes(int64(size * len(bodies)))
			for b.Loop() {
				send(b, producer, nil, bodies...)
			}
			b.ReportMetric(float64(b.N*len(bodies))/b.Elapsed().Seconds(), "events/s")
		})
	}
}
