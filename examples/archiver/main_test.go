package main

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/processor"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setUp(t *testing.T) (*emulator.Emulator, *container.Client) {
	t.Helper()
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
	archive, err := container.NewClientFromConnectionString(e.StorageConnectionString(), "archive", nil)
	check(t, err)
	_, err = archive.Create(t.Context(), nil)
	check(t, err)
	return e, archive
}

// start runs the archiver until stop is called.
func start(t *testing.T, e *emulator.Emulator, rollBytes int64, rollInterval time.Duration) (stop func()) {
	for _, pair := range e.Environment() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	ended := make(chan error, 1)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		ended <- run(ctx, settings{archive: "archive", rollBytes: rollBytes, rollInterval: rollInterval})
	}()
	return func() {
		cancel()
		check(t, <-ended)
	}
}

// read returns each blob's records, in the order of the names.
func read(t *testing.T, archive *container.Client) (blobs [][]record) {
	t.Helper()
	page, err := archive.NewListBlobsFlatPager(nil).NextPage(t.Context())
	check(t, err)
	for _, item := range page.Segment.BlobItems {
		content, err := archive.NewBlobClient(*item.Name).DownloadStream(t.Context(), nil)
		check(t, err)
		unzipped, err := gzip.NewReader(content.Body)
		check(t, err)
		var records []record
		for lines := json.NewDecoder(unzipped); lines.More(); {
			var r record
			check(t, lines.Decode(&r))
			records = append(records, r)
		}
		check(t, content.Body.Close())
		blobs = append(blobs, records)
	}
	return blobs
}

// await waits until the archive has n events.
func await(t *testing.T, archive *container.Client, n int) [][]record {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if blobs := read(t, archive); len(slices.Concat(blobs...)) >= n {
			return blobs
		} else if time.Now().After(deadline) {
			t.Fatalf("the archive has %v; want %d events", blobs, n)
		}
	}
}

func wantBodies(t *testing.T, blobs [][]record, want ...[]string) {
	t.Helper()
	got := make([][]string, len(blobs))
	for i, records := range blobs {
		for _, r := range records {
			got[i] = append(got[i], r.Text+string(r.Base64))
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the blobs have %q; want %q", got, want)
	}
}

func TestBlobsRollBySize(t *testing.T) {
	e, archive := setUp(t)
	check(t, e.Append("0", []byte("aa"), []byte("bb"), []byte("cccc")))
	defer start(t, e, 4, time.Hour)()
	wantBodies(t, await(t, archive, 3), []string{"aa", "bb"}, []string{"cccc"})
}

func TestBlobsRollByTimeAndKeepAnyBody(t *testing.T) {
	e, archive := setUp(t)
	bodies := []string{"{ \"a\": \"<1>\" }\n", "not JSON\x00", "\"\xff\xfe\"", ""}
	for _, body := range bodies {
		check(t, e.Append("0", []byte(body)))
	}
	value, err := (&amqp.Message{Value: "an AMQP value"}).MarshalBinary()
	check(t, err)
	check(t, e.AppendEncoded("0", value))
	defer start(t, e, 1<<20, 10*time.Millisecond)()

	records := slices.Concat(await(t, archive, 5)...)
	wantBodies(t, [][]record{records[:4]}, bodies)
	if !slices.Equal(records[4].AMQP, value) {
		t.Errorf("the AMQP value is kept as %q; want %q", records[4].AMQP, value)
	}
}

func TestARecreatedHubOverwritesNothing(t *testing.T) {
	e, archive := setUp(t)
	check(t, e.Append("0", []byte("old")))
	stop := start(t, e, 1, time.Hour)
	await(t, archive, 1)
	stop()

	e.RecreateHub()
	check(t, e.Append("0", []byte("new")))
	defer start(t, e, 1, time.Hour)()
	wantBodies(t, await(t, archive, 2), []string{"old"}, []string{"new"})
}

func TestOnlyTheSameOrALaterOwnerReplacesABlob(t *testing.T) {
	e, archive := setUp(t)
	flush := func(epoch int64, bodies ...string) error {
		s := newSink(archive, "hub", processor.Partition{ID: "0", Epoch: epoch})
		for i, body := range bodies {
			event := azeventhubs.ReceivedEventData{SequenceNumber: int64(i), EnqueuedTime: new(time.Unix(0, 0))}
			event.Body = []byte(body)
			if err := s.Write(t.Context(), &event); err != nil {
				return err
			}
		}
		return s.Flush(t.Context())
	}
	// overtake has the next upload wait while the next owner flushes.
	overtake := func(epoch int64, bodies ...string) {
		var done atomic.Bool
		e.InterceptStore(func(call emulator.StoreCall) emulator.StoreFault {
			if call.Operation == emulator.StorePut && !done.Swap(true) {
				if err := flush(epoch, bodies...); err != nil {
					t.Error(err)
				}
			}
			return emulator.StoreFault{}
		})
	}
	wantRefused := func(epoch int64, kept ...string) {
		t.Helper()
		if flush(epoch, "a") == nil {
			t.Errorf("the flush of epoch %d succeeded", epoch)
		}
		wantBodies(t, read(t, archive), kept)
	}

	overtake(2, "a", "b")
	wantRefused(1, "a", "b") // it saw no blob
	wantRefused(1, "a", "b") // it sees the later epoch
	overtake(3, "a", "b", "c")
	wantRefused(2, "a", "b", "c") // it saw its own blob

	check(t, flush(3, "a"))
	wantBodies(t, read(t, archive), []string{"a"})
}
