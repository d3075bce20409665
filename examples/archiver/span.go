package main

import (
	"context"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// span says which events a blob has. It is kept in the blob's metadata.
type span struct {
	first, last int64 // sequence numbers
	latest      int64 // the latest enqueue time, in Unix milliseconds
}

const spanKey, spanFormat = "events", "%d to %d, enqueued by %d"

// has checks the time too, because a recreated hub gives the same numbers to later events.
func (s span) has(sequence int64, enqueued time.Time) bool {
	return s.first <= sequence && sequence <= s.last && enqueued.UnixMilli() <= s.latest
}

func (s span) metadata() map[string]*string {
	return map[string]*string{spanKey: new(fmt.Sprintf(spanFormat, s.first, s.last, s.latest))}
}

// listSpans returns the spans of a folder's blobs, except those that end before the event numbered from.
func listSpans(ctx context.Context, archive *container.Client, folder string, from int64) (spans []span, _ error) {
	pages := archive.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &folder, Include: container.ListBlobsInclude{Metadata: true}})
	for pages.More() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Segment.BlobItems {
			text := item.Metadata[spanKey]
			if text == nil {
				continue // not a blob of the archiver's, such as a directory
			}
			var s span
			if _, err := fmt.Sscanf(*text, spanFormat, &s.first, &s.last, &s.latest); err != nil {
				return nil, fmt.Errorf("reading the metadata of %s: %w", *item.Name, err)
			}
			if s.last >= from {
				spans = append(spans, s)
			}
		}
	}
	return spans, nil
}
