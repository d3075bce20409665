package checkpointstore

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// BlobOptions configures [NewBlob]. A zero field means its default.
type BlobOptions struct {
	// Retry replaces the container client's retry policy for the store's calls.
	// The default is two retries within about 300 ms: the SDK's own pauses would
	// use up a good part of a lease.
	Retry *policy.RetryOptions
}

// Blob is a [Store] that keeps each record in the metadata of an empty blob, as
// the official Event Hubs SDKs do.
type Blob struct {
	client *container.Client
	retry  policy.RetryOptions
}

// apiVersion has all that the store uses, and every region serves it.
const apiVersion = "2021-12-02"

// BlobClientOptions returns new options for a container client, which make it ask for
// version 2021-12-02 of the Blob API. Package service and the baton command do the same.
//
// Without them the SDK asks for its newest version, which Azurite and some regions refuse
// with status 400 InvalidHeaderValue. A processor then fails at start, with an error that
// matches [ErrAccessDenied] and names this function.
//
// You may set any other option on the result. Append to its PerCallPolicies, since
// replacing them would remove the version.
func BlobClientOptions() *container.ClientOptions {
	return &container.ClientOptions{ClientOptions: policy.ClientOptions{PerCallPolicies: []policy.Policy{versionPolicy{}}}}
}

// versionPolicy does the job of the SDK's APIVersion option, which its Blob clients reject.
type versionPolicy struct{}

func (versionPolicy) Do(request *policy.Request) (*http.Response, error) {
	// The SDK spells the key in lower case, so Set would add a second header.
	request.Raw().Header["x-ms-version"] = []string{apiVersion}
	return request.Next()
}

// NewBlob returns a store in an existing container. It makes no request. Nil
// options mean the defaults.
//
// Build the client with [BlobClientOptions]. If the service refuses the version of the
// API that the client asks for, the store's errors match [ErrAccessDenied].
func NewBlob(client *container.Client, options *BlobOptions) (*Blob, error) {
	if client == nil {
		return nil, errors.New("checkpointstore: the container client is nil")
	}
	b := &Blob{
		client: client,
		retry:  policy.RetryOptions{MaxRetries: 2, RetryDelay: 50 * time.Millisecond, MaxRetryDelay: 200 * time.Millisecond},
	}
	if options != nil && options.Retry != nil {
		b.retry = *options.Retry
	}
	return b, nil
}

// List implements [Store].
func (b *Blob) List(ctx context.Context, prefix string) (Listing, error) {
	ctx = policy.WithRetryOptions(ctx, b.retry)
	pager := b.client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{
		Prefix:  &prefix,
		Include: container.ListBlobsInclude{Metadata: true},
	})
	var listing Listing
	for pager.More() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return Listing{}, describe(opList, prefix, err)
		}
		if page.Date == nil {
			return Listing{}, describe(opList, prefix, errors.New("the reply has no Date header"))
		}
		// The first page's time makes no record look older than it is.
		if listing.Time.IsZero() {
			listing.Time = page.Date.UTC()
		}
		if page.Segment == nil {
			continue
		}
		for _, item := range page.Segment.BlobItems {
			if item.Name != nil && item.Properties != nil {
				listing.Records = append(listing.Records,
					newRecord(*item.Name, item.Metadata, item.Properties.ETag, item.Properties.LastModified))
			}
		}
	}
	return listing, nil
}

// Folders implements [Store].
func (b *Blob) Folders(ctx context.Context, prefix string) ([]string, error) {
	ctx = policy.WithRetryOptions(ctx, b.retry)
	options := &container.ListBlobsHierarchyOptions{}
	if prefix != "" {
		options.Prefix = &prefix
	}
	var folders []string
	for pager := b.client.NewListBlobsHierarchyPager("/", options); pager.More(); {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, describe(opList, prefix, err)
		}
		if page.Segment == nil {
			continue
		}
		for _, folder := range page.Segment.BlobPrefixes {
			if folder.Name != nil {
				folders = append(folders, strings.TrimSuffix(strings.TrimPrefix(*folder.Name, prefix), "/"))
			}
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders), nil
}

// Get implements [Store].
func (b *Blob) Get(ctx context.Context, name string) (Record, bool, error) {
	reply, err := b.client.NewBlobClient(name).GetProperties(policy.WithRetryOptions(ctx, b.retry), nil)
	if err != nil {
		return Record{}, false, unlessRaced(opRead, name, err)
	}
	return newRecord(name, reply.Metadata, reply.ETag, reply.LastModified), true, nil
}

// Put implements [Store]. It creates a record with Put Blob, and updates one with
// Set Blob Metadata, which costs a twelfth as much.
func (b *Blob) Put(ctx context.Context, name string, metadata map[string]string, etag string) (Record, bool, error) {
	ctx = policy.WithRetryOptions(ctx, b.retry)
	sent := make(map[string]*string, len(metadata))
	for key, value := range metadata {
		sent[strings.ToLower(key)] = &value
	}
	if etag == "" {
		reply, err := b.client.NewBlockBlobClient(name).Upload(ctx, streaming.NopCloser(strings.NewReader("")), &blockblob.UploadOptions{
			Metadata: sent,
			AccessConditions: &blob.AccessConditions{
				ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)},
			},
		})
		if err != nil {
			return Record{}, false, unlessRaced(opCreate, name, err)
		}
		return newRecord(name, sent, reply.ETag, reply.LastModified), true, nil
	}
	reply, err := b.client.NewBlobClient(name).SetMetadata(ctx, sent, &blob.SetMetadataOptions{AccessConditions: ifMatch(etag)})
	if err != nil {
		return Record{}, false, unlessRaced(opUpdate, name, err)
	}
	return newRecord(name, sent, reply.ETag, reply.LastModified), true, nil
}

// Delete implements [Store].
func (b *Blob) Delete(ctx context.Context, name, etag string) (bool, error) {
	if etag == "" {
		return false, errNoETag
	}
	_, err := b.client.NewBlobClient(name).Delete(policy.WithRetryOptions(ctx, b.retry), &blob.DeleteOptions{AccessConditions: ifMatch(etag)})
	if err != nil {
		return false, unlessRaced(opDelete, name, err)
	}
	return true, nil
}

func ifMatch(etag string) *blob.AccessConditions {
	return &blob.AccessConditions{
		ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(`"` + etag + `"`))},
	}
}

// newRecord evens out the service's spellings: an ETag is quoted in a header and
// bare in a listing, and a key is capitalised in a header.
func newRecord(name string, metadata map[string]*string, etag *azcore.ETag, modified *time.Time) Record {
	record := Record{Name: name, Metadata: make(map[string]string, len(metadata))}
	for key, value := range metadata {
		if value != nil {
			record.Metadata[strings.ToLower(key)] = *value
		}
	}
	if etag != nil {
		record.ETag = strings.Trim(string(*etag), `"`)
	}
	if modified != nil {
		record.Modified = modified.UTC()
	}
	return record
}

// unlessRaced returns nil where err only says that the blob is not as the caller
// last saw it. A conditional write to a missing blob gives 404 or 412, depending
// on the server.
func unlessRaced(op operation, name string, err error) error {
	reply, answered := errors.AsType[*azcore.ResponseError](err)
	uncoded := answered && reply.ErrorCode == "" && reply.StatusCode == http.StatusPreconditionFailed
	if uncoded || bloberror.HasCode(err, bloberror.ConditionNotMet, bloberror.BlobAlreadyExists, bloberror.BlobNotFound) {
		return nil
	}
	return describe(op, name, err)
}
