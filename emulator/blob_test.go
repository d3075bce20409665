package emulator_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2/checkpoints"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/emulator"
)

type metadata = map[string]*string

func wantStatus(t *testing.T, err error, status int, code bloberror.Code) {
	t.Helper()
	if failed, ok := errors.AsType[*azcore.ResponseError](err); !ok || failed.StatusCode != status || failed.ErrorCode != string(code) {
		t.Fatalf("got %v, want %d %s", err, status, code)
	}
}

func upload(t *testing.T, b *blockblob.Client, body string, options *blockblob.UploadOptions) (blockblob.UploadResponse, error) {
	return b.Upload(bounded(t), streaming.NopCloser(strings.NewReader(body)), options)
}

func ifMatch(etag azcore.ETag) *blob.AccessConditions {
	return &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: &etag}}
}

func startWithBlob(t *testing.T) (*emulator.Emulator, *blockblob.Client, azcore.ETag) {
	t.Helper()
	e := emulator.StartForTest(t, nil)
	b := newContainer(t, e, e.ContainerName()).NewBlockBlobClient("host:1/hub/$Default/a b")
	created, err := upload(t, b, "hello", &blockblob.UploadOptions{Metadata: metadata{"state": new("old")}})
	check(t, err)
	return e, b, *created.ETag
}

func TestABlobKeepsItsBodyWhenItsMetadataIsReplaced(t *testing.T) {
	_, b, first := startWithBlob(t)
	// These keys sort differently by byte and in the order of the signature.
	updated, err := b.SetMetadata(bounded(t), metadata{"a_b": new("1"), "a1": new("")}, nil)
	check(t, err)
	got, err := b.GetProperties(bounded(t), nil)
	check(t, err)
	equal(t, "metadata", got.Metadata, metadata{"A_b": new("1"), "A1": new("")})
	equal(t, "length", *got.ContentLength, 5)
	if *got.ETag != *updated.ETag || *got.ETag == first || got.Date.Before(*got.LastModified) || time.Since(*got.LastModified) > patience {
		t.Fatalf("ETag %s after %s, modified %v, date %v", *got.ETag, first, got.LastModified, got.Date)
	}

	for want, part := range map[string]blob.HTTPRange{"hello": {}, "ell": {Offset: 1, Count: 3}, "lo": {Offset: 3}} {
		download, err := b.DownloadStream(bounded(t), &blob.DownloadStreamOptions{Range: part})
		check(t, err)
		body, err := io.ReadAll(download.Body)
		check(t, errors.Join(err, download.Body.Close()))
		equal(t, "body", string(body), want)
	}
	_, err = b.DownloadStream(bounded(t), &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: 5}})
	wantStatus(t, err, http.StatusRequestedRangeNotSatisfiable, bloberror.InvalidRange)
}

func TestWritesObeyTheirConditions(t *testing.T) {
	_, b, stale := startWithBlob(t)
	ctx := bounded(t)
	ifAbsent := &blockblob.UploadOptions{AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}}
	_, err := upload(t, b, "", ifAbsent)
	wantStatus(t, err, http.StatusConflict, bloberror.BlobAlreadyExists)
	bare := azcore.ETag(strings.Trim(string(stale), `"`))
	current, err := b.SetMetadata(ctx, nil, &blob.SetMetadataOptions{AccessConditions: ifMatch(bare)})
	check(t, err)

	_, setErr := b.SetMetadata(ctx, nil, &blob.SetMetadataOptions{AccessConditions: ifMatch(stale)})
	_, putErr := upload(t, b, "", &blockblob.UploadOptions{AccessConditions: ifMatch(stale)})
	_, getErr := b.GetProperties(ctx, &blob.GetPropertiesOptions{AccessConditions: ifMatch(stale)})
	_, deleteErr := b.Delete(ctx, &blob.DeleteOptions{AccessConditions: ifMatch(stale)})
	for _, err := range []error{setErr, putErr, getErr, deleteErr} {
		wantStatus(t, err, http.StatusPreconditionFailed, bloberror.ConditionNotMet)
	}
	_, err = b.GetProperties(ctx, &blob.GetPropertiesOptions{AccessConditions: ifAbsent.AccessConditions})
	wantStatus(t, err, http.StatusNotModified, bloberror.ConditionNotMet)

	_, err = b.Delete(ctx, &blob.DeleteOptions{AccessConditions: ifMatch(*current.ETag)})
	check(t, err)
	_, err = b.SetMetadata(ctx, nil, &blob.SetMetadataOptions{AccessConditions: ifMatch(*current.ETag)})
	wantStatus(t, err, http.StatusNotFound, bloberror.BlobNotFound)
	_, err = upload(t, b, "", &blockblob.UploadOptions{AccessConditions: ifMatch(*current.ETag)})
	wantStatus(t, err, http.StatusPreconditionFailed, bloberror.ConditionNotMet)
	_, err = upload(t, b, "", ifAbsent)
	check(t, err)
}

func TestOneOfManyRacingWritesWins(t *testing.T) {
	_, b, etag := startWithBlob(t)
	var wins atomic.Int32
	var racers sync.WaitGroup
	for range 16 {
		racers.Go(func() {
			if _, err := b.SetMetadata(bounded(t), nil, &blob.SetMetadataOptions{AccessConditions: ifMatch(etag)}); err == nil {
				wins.Add(1)
			}
		})
	}
	racers.Wait()
	equal(t, "wins", wins.Load(), 1)
}

func TestBadBlobCallsAreRefused(t *testing.T) {
	_, b, _ := startWithBlob(t)
	_, err := b.SetMetadata(bounded(t), metadata{"not-a-name": new("")}, nil)
	wantStatus(t, err, http.StatusBadRequest, bloberror.InvalidMetadata)
	_, err = b.SetMetadata(bounded(t), metadata{"big": new(strings.Repeat("x", 8<<10))}, nil)
	wantStatus(t, err, http.StatusBadRequest, bloberror.MetadataTooLarge)
	_, err = upload(t, b, strings.Repeat("x", 4<<20+1), nil)
	wantStatus(t, err, http.StatusRequestEntityTooLarge, bloberror.RequestBodyTooLarge)
	_, err = b.CreateSnapshot(bounded(t), nil)
	wantStatus(t, err, http.StatusBadRequest, bloberror.UnsupportedQueryParameter)
}

func TestContainersAreCreatedOnceAndDeletedWithTheirBlobs(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	ctx, c := bounded(t), newContainer(t, e, "other")
	_, err := c.NewListBlobsFlatPager(nil).NextPage(ctx)
	wantStatus(t, err, http.StatusNotFound, bloberror.ContainerNotFound)
	_, err = c.Create(ctx, nil)
	check(t, err)
	_, err = c.Create(ctx, nil)
	wantStatus(t, err, http.StatusConflict, bloberror.ContainerAlreadyExists)
	b := c.NewBlockBlobClient("b")
	_, err = upload(t, b, "", nil)
	check(t, err)
	_, err = c.Delete(ctx, nil)
	check(t, err)
	_, err = b.GetProperties(ctx, nil)
	wantStatus(t, err, http.StatusNotFound, bloberror.ContainerNotFound)
	_, err = newContainer(t, e, "Bad_Name").Create(ctx, nil)
	wantStatus(t, err, http.StatusBadRequest, bloberror.InvalidResourceName)
}

func TestListingsComeInPagesByPrefixAndDelimiter(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{BlobPageSize: 3})
	c := newContainer(t, e, e.ContainerName())
	etags := map[string]string{}
	for _, name := range []string{"p/z", "p/a/2", "p/a/1", "p/<&>", "p/b/1", "P/other", "q"} {
		created, err := upload(t, c.NewBlockBlobClient(name), "", &blockblob.UploadOptions{Metadata: metadata{"name": &name, "empty": new("")}})
		check(t, err)
		etags[name] = strings.Trim(string(*created.ETag), `"`)
	}

	var pages [][]string
	for pager := c.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: new("p/"), Include: container.ListBlobsInclude{Metadata: true}}); pager.More(); {
		page, err := pager.NextPage(bounded(t))
		check(t, err)
		var names []string
		for _, item := range page.Segment.BlobItems {
			names = append(names, *item.Name)
			equal(t, "metadata", item.Metadata, metadata{"name": item.Name, "empty": new("")})
			equal(t, "ETag", string(*item.Properties.ETag), etags[*item.Name])
			equal(t, "modified by the time of the reply", !page.Date.Before(*item.Properties.LastModified), true)
		}
		pages = append(pages, names)
	}
	equal(t, "flat pages", pages, [][]string{{"p/<&>", "p/a/1", "p/a/2"}, {"p/b/1", "p/z"}})

	pages = nil
	for pager := c.NewListBlobsHierarchyPager("/", &container.ListBlobsHierarchyOptions{Prefix: new("p/"), MaxResults: new(int32(2))}); pager.More(); {
		page, err := pager.NextPage(bounded(t))
		check(t, err)
		var names []string
		for _, folder := range page.Segment.BlobPrefixes {
			names = append(names, *folder.Name)
		}
		for _, item := range page.Segment.BlobItems {
			names = append(names, *item.Name)
			equal(t, "metadata that was not asked for", len(item.Metadata), 0)
		}
		pages = append(pages, names)
	}
	equal(t, "pages with a delimiter", pages, [][]string{{"p/a/", "p/<&>"}, {"p/b/", "p/z"}})

	stats := e.StoreStats()
	equal(t, "calls", stats.Calls, map[emulator.StoreOperation]int64{emulator.StorePut: 7, emulator.StoreList: 4})
	equal(t, "List bytes counted", stats.ListBytes > 1000, true)
}

func TestTheOfficialCheckpointStoreWorks(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	ctx := bounded(t)
	store, err := checkpoints.NewBlobStore(newContainer(t, e, e.ContainerName()), nil)
	check(t, err)
	claim := []azeventhubs.Ownership{{FullyQualifiedNamespace: "ns", EventHubName: "hub", ConsumerGroup: "$Default", PartitionID: "0", OwnerID: "a"}}
	won, err := store.ClaimOwnership(ctx, claim, nil)
	check(t, err)
	equal(t, "first claims won", len(won), 1)
	lost, err := store.ClaimOwnership(ctx, claim, nil)
	check(t, err)
	equal(t, "second claims won", len(lost), 0)
	owners, err := store.ListOwnership(ctx, "ns", "hub", "$Default", nil)
	check(t, err)
	renewed, err := store.ClaimOwnership(ctx, owners, nil)
	check(t, err)
	equal(t, "renewals", len(renewed), 1)

	checkpoint := azeventhubs.Checkpoint{FullyQualifiedNamespace: "ns", EventHubName: "hub", ConsumerGroup: "$Default", PartitionID: "0", Offset: new("64")}
	for sequence := range int64(2) {
		checkpoint.SequenceNumber = &sequence
		check(t, store.SetCheckpoint(ctx, checkpoint, nil))
	}
	saved, err := store.ListCheckpoints(ctx, "ns", "hub", "$Default", nil)
	check(t, err)
	equal(t, "checkpoints", saved, []azeventhubs.Checkpoint{checkpoint})
}
