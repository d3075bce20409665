package main

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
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
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1, BlobPageSize: 2})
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
	var items []*container.BlobItem
	for pages := archive.NewListBlobsFlatPager(nil); pages.More(); {
		page, err := pages.NextPage(t.Context())
		check(t, err)
		items = append(items, page.Segment.BlobItems...)
	}
	for _, item := range items {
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

// written returns a new sink that has been given some events, numbered from first and enqueued an hour apart.
func written(t *testing.T, archive *container.Client, first int64, bodies ...string) *sink {
	t.Helper()
	s := newSink(archive, "hub", processor.Partition{ID: "0"})
	for i, body := range bodies {
		sequence := first + int64(i)
		event := azeventhubs.ReceivedEventData{SequenceNumber: sequence, EnqueuedTime: new(time.Unix(sequence*3600, 0))}
		event.Body = []byte(body)
		check(t, s.Write(t.Context(), &event))
	}
	return s
}

func TestOfTwoOwnersOnlyTheFirstToUploadStoresAnEvent(t *testing.T) {
	for name, c := range map[string]struct {
		winner, loser []string
		want          [][]string
	}{
		"the longer blob is first":  {[]string{"a", "b"}, []string{"a"}, [][]string{{"a", "b"}, {"c"}}},
		"the shorter blob is first": {[]string{"a"}, []string{"a", "b"}, [][]string{{"a"}, {"b", "c"}}},
	} {
		t.Run(name, func(t *testing.T) {
			_, archive := setUp(t)
			loser := written(t, archive, 0, c.loser...)
			check(t, written(t, archive, 0, c.winner...).Flush(t.Context()))
			if loser.Flush(t.Context()) == nil {
				t.Error("the second flush succeeded")
			}
			check(t, written(t, archive, 0, "a", "b", "c").Flush(t.Context()))
			wantBodies(t, read(t, archive), c.want...)
		})
	}
}

func TestASinkListsOnlyTheDaysOfItsEvents(t *testing.T) {
	e, archive := setUp(t)
	check(t, written(t, archive, 22, "a", "b", "c").Flush(t.Context())) // "c" is at midnight
	check(t, written(t, archive, 23, "b", "c", "d").Flush(t.Context()))
	wantBodies(t, read(t, archive), []string{"a", "b"}, []string{"c"}, []string{"d"})

	before := e.StoreStats().Calls[emulator.StoreList]
	written(t, archive, 48, "e", "f")
	if pages := e.StoreStats().Calls[emulator.StoreList] - before; pages != 1 {
		t.Errorf("the sink listed %d pages; want one, though the archive fills two", pages)
	}
}
