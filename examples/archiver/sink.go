package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/processor"
)

// sink makes a blob of each flush of one partition. It holds that blob in memory, compressed.
// It never replaces a blob, and passes over the events that a blob already has.
type sink struct {
	archive *container.Client
	prefix  string

	// A blob is in the folder of the day on which its events were enqueued. So the sink lists
	// only that folder to learn what is stored, however large the archive is.
	folder string
	stored []span

	name       string // empty until the blob has an event
	span       span
	compressed bytes.Buffer
	zip        *gzip.Writer
}

func newSink(archive *container.Client, hub string, from processor.Partition) *sink {
	s := &sink{archive: archive, prefix: hub + "/" + from.ID + "/"}
	s.zip, _ = gzip.NewWriterLevel(&s.compressed, gzip.BestSpeed) // fails only on an unknown level
	return s
}

func (s *sink) Write(ctx context.Context, event *azeventhubs.ReceivedEventData) error {
	r, err := newRecord(event)
	if err != nil {
		return processor.Permanent(err) // holds the partition at this event
	}
	if folder := s.prefix + r.Enqueued.Format(time.DateOnly) + "/"; folder != s.folder {
		if err := s.Flush(ctx); err != nil {
			return err
		}
		if s.stored, err = listSpans(ctx, s.archive, folder, r.Sequence); err != nil {
			return err
		}
		s.folder = folder
	}
	if slices.ContainsFunc(s.stored, func(stored span) bool { return stored.has(r.Sequence, r.Enqueued) }) {
		return s.Flush(ctx) // a blob that fills a gap ends where the next one begins
	}
	if s.name == "" {
		// Two owners that store the same events both begin at the first one that no blob has. So
		// they choose the same name, and only one upload succeeds. A recreated hub uses the same
		// numbers for other events, and the time keeps those apart.
		s.name = fmt.Sprintf("%s%019d-%s.jsonl.gz", s.folder, r.Sequence, r.Enqueued.Format("20060102T150405.000Z"))
		s.span = span{first: r.Sequence}
	}
	s.span.last, s.span.latest = r.Sequence, max(s.span.latest, r.Enqueued.UnixMilli())
	return json.NewEncoder(s.zip).Encode(r)
}

func (s *sink) Flush(ctx context.Context) error {
	if s.name == "" {
		return nil // every event was passed over
	}
	if err := s.zip.Close(); err != nil {
		return err
	}
	ctx = policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: -1}) // Baton retries a failed flush
	_, err := s.archive.NewBlockBlobClient(s.name).Upload(ctx, streaming.NopCloser(bytes.NewReader(s.compressed.Bytes())), &blockblob.UploadOptions{
		Metadata:         s.span.metadata(),
		HTTPHeaders:      &blob.HTTPHeaders{BlobContentType: new("application/gzip")},
		AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}},
	})
	if err != nil {
		// A blob that exists is a failure too, since it may have fewer events than this one.
		// Baton gives these events to another sink, which lists the folder again.
		return err
	}
	s.name = ""
	s.compressed.Reset()
	s.zip.Reset(&s.compressed)
	return nil
}

func (s *sink) Close() error { return nil }
