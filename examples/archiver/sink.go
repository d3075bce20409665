package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/processor"
)

// sink makes a blob of each flush of one partition. It holds that blob in memory, compressed.
type sink struct {
	archive *container.Client
	hub     string
	from    processor.Partition

	name       string // empty until the blob has an event
	compressed bytes.Buffer
	zip        *gzip.Writer
}

func newSink(archive *container.Client, hub string, from processor.Partition) *sink {
	s := &sink{archive: archive, hub: hub, from: from}
	s.zip, _ = gzip.NewWriterLevel(&s.compressed, gzip.BestSpeed) // fails only on an unknown level
	return s
}

func (s *sink) Write(_ context.Context, event *azeventhubs.ReceivedEventData) error {
	r, err := newRecord(event)
	if err != nil {
		return processor.Permanent(err) // holds the partition at this event
	}
	if s.name == "" {
		// A repeated flush begins with the same event, so it replaces its blob. A recreated hub
		// uses the same numbers for other events, and the time keeps those apart.
		s.name = fmt.Sprintf("%s/%s/%019d-%s.jsonl.gz", s.hub, s.from.ID, r.Sequence, r.Enqueued.Format("20060102T150405.000Z"))
	}
	return json.NewEncoder(s.zip).Encode(r)
}

func (s *sink) Flush(ctx context.Context) error {
	if err := s.zip.Close(); err != nil {
		return err
	}
	ctx = policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: -1}) // Baton retries a failed flush
	target := s.archive.NewBlockBlobClient(s.name)
	unchanged, err := s.fence(ctx, target)
	if err != nil {
		return err
	}
	_, err = target.Upload(ctx, streaming.NopCloser(bytes.NewReader(s.compressed.Bytes())), &blockblob.UploadOptions{
		Metadata:         map[string]*string{"epoch": new(strconv.FormatInt(s.from.Epoch, 10))},
		HTTPHeaders:      &blob.HTTPHeaders{BlobContentType: new("application/gzip")},
		AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: unchanged},
	})
	if err != nil {
		return err // Baton opens another sink, and gives it these events again
	}
	s.name = ""
	s.compressed.Reset()
	s.zip.Reset(&s.compressed)
	return nil
}

// fence refuses a blob that a later owner has written: a former owner that was frozen could
// otherwise put back a shorter one. Its condition fails the upload if the blob changes meanwhile.
func (s *sink) fence(ctx context.Context, target *blockblob.Client) (*blob.ModifiedAccessConditions, error) {
	stored, err := target.GetProperties(ctx, nil)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		return &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}, nil
	} else if err != nil {
		return nil, err
	}
	for key, value := range stored.Metadata {
		if !strings.EqualFold(key, "epoch") { // the SDK changes the case of keys
			continue
		}
		if epoch, err := strconv.ParseInt(*value, 10, 64); err == nil && epoch <= s.from.Epoch {
			return &blob.ModifiedAccessConditions{IfMatch: stored.ETag}, nil
		}
	}
	return nil, fmt.Errorf("%s is not from epoch %d or an earlier one", s.name, s.from.Epoch)
}

func (s *sink) Close() error { return nil }
