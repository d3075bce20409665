package preflight

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ehbaton/baton/admin"
)

// These bound a search in a container that also holds other things.
const (
	maxListed     = 5000
	maxDownloads  = 8
	maxLease      = 4 << 10
	searchTimeout = 3 * time.Second
)

// ImportOlderLeases is the advice that goes with [Endpoints.OlderLease].
const ImportOlderLeases = "To go on from there, stop the workers, download those blobs and give them to `baton checkpoints import`"

// OlderLease describes a blob in which an older processor keeps a lease of the group.
// It returns nothing if it finds none, for whatever reason.
func (e Endpoints) OlderLease(ctx context.Context) string {
	if e.container == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	path := strings.ToLower(e.Target.Path())
	names := candidates(ctx, e.container)
	// Those that name the group go first.
	var named, others []string
	for _, name := range names {
		if strings.Contains(strings.ToLower(name), path[strings.LastIndex(path, "/")+1:]) {
			named = append(named, name)
		} else {
			others = append(others, name)
		}
	}
	for _, name := range slices.Concat(named, others)[:min(len(names), maxDownloads)] {
		if isLeaseOf(path, name, download(ctx, e.container, name)) {
			return fmt.Sprintf("the container holds an older processor's lease, %q, which Baton does not read", name)
		}
	}
	return ""
}

// candidates returns one of each family of small blobs whose names end in a number,
// as a lease's ends in its partition. Modern records are empty.
func candidates(ctx context.Context, client *container.Client) []string {
	var names []string
	stems := map[string]bool{}
	for pager, listed := client.NewListBlobsFlatPager(nil), 0; pager.More() && listed < maxListed; {
		page, err := pager.NextPage(ctx)
		if err != nil || page.Segment == nil {
			break
		}
		listed += len(page.Segment.BlobItems)
		for _, item := range page.Segment.BlobItems {
			if item.Name == nil || item.Properties == nil || item.Properties.ContentLength == nil {
				continue
			}
			stem, size := strings.TrimRight(*item.Name, "0123456789"), *item.Properties.ContentLength
			if stem != *item.Name && size > 0 && size <= maxLease && !stems[stem] {
				names, stems[stem] = append(names, *item.Name), true
			}
		}
	}
	return names
}

// download returns what it could read.
func download(ctx context.Context, client *container.Client, name string) []byte {
	reply, err := client.NewBlobClient(name).DownloadStream(ctx, nil)
	if err != nil {
		return nil
	}
	defer func() { _ = reply.Body.Close() }() // it was only read
	content, _ := io.ReadAll(io.LimitReader(transform.NewReader(reply.Body, unicode.BOMOverride(transform.Nop)), maxLease))
	return content
}

// isLeaseOf goes by as much of the group's path as each older processor puts in a
// blob's name, after a prefix of the user's choice.
func isLeaseOf(path, name string, content []byte) bool {
	var lease struct{ PartitionID, Checkpoint json.RawMessage }
	if json.Unmarshal(content, &lease) != nil || lease.PartitionID == nil {
		return false
	}
	_, err := admin.ReadBackup(name, bytes.NewReader(content))
	stem, ok := strings.CutSuffix(strings.ToLower(name), strings.Trim(string(lease.PartitionID), `" `))
	if err != nil || !ok {
		return false
	}
	_, hubAndGroup, _ := strings.Cut(path, "/")
	hub, group, _ := strings.Cut(hubAndGroup, "/")
	switch folders := strings.Split(stem, "/"); {
	case lease.Checkpoint != nil: // azure-event-hubs-go v3 names neither; Dapr, which used it, both
		return !strings.HasPrefix(stem, "dapr-") || stem == "dapr-"+hub+"-"+group+"-"
	case len(folders) == 4 && strings.ContainsAny(folders[0], ".:"): // Azure Functions
		return stem == path+"/"
	}
	return strings.HasSuffix(stem, group+"/") // EventProcessorHost
}
