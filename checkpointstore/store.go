// Package checkpointstore keeps small named records and changes them by
// compare-and-swap. It holds no policy: what the records mean is decided by the
// processor.
//
// [Blob] keeps them in Azure Blob Storage, where the official SDKs keep theirs.
// [Memory] keeps them in the process, for tests. Package storetest checks any
// other implementation.
package checkpointstore

import (
	"context"
	"errors"
	"time"
)

// Errors that no retry heals. A processor that meets one at start fails fast;
// later it treats them as an outage.
var (
	ErrNoContainer  = errors.New("the checkpoint container does not exist")
	ErrAccessDenied = errors.New("the checkpoint store denied access")
)

// Record is one stored version of a named set of keys.
type Record struct {
	// Name is case-sensitive, with "/" between its parts.
	Name string
	// Metadata has lower-case keys. A key with an empty value may be absent.
	Metadata map[string]string
	// ETag names this version. Every write gives a new one, whichever method
	// reports it.
	ETag string
	// Modified is the time of the last write by the store's clock. It may be
	// rounded down to a whole second.
	Modified time.Time
}

// Listing is the answer to [Store.List]. It need not be an atomic snapshot.
type Listing struct {
	// Records are in order of name.
	Records []Record
	// Time is the store's clock during the call. It may be rounded down to a
	// whole second.
	Time time.Time
}

// Store is safe for concurrent use, and every method returns soon after its
// context ends.
//
// A lost race is an ordinary outcome, reported as false with a nil error. A
// write that reports false or an error may still have landed, since a reply can
// be lost and the request repeated: callers read back before they conclude.
type Store interface {
	// List returns the records whose names start with prefix.
	List(ctx context.Context, prefix string) (Listing, error)

	// Folders returns, in order, the distinct name parts that follow prefix and
	// are themselves followed by "/". The prefix is empty or ends in "/".
	Folders(ctx context.Context, prefix string) ([]string, error)

	// Get returns the current version of a record.
	Get(ctx context.Context, name string) (record Record, found bool, err error)

	// Put replaces all of a record's metadata if its ETag is etag. With an empty
	// etag it creates the record if there is none.
	Put(ctx context.Context, name string, metadata map[string]string, etag string) (record Record, written bool, err error)

	// Delete removes a record if its ETag is etag, which must not be empty.
	Delete(ctx context.Context, name, etag string) (deleted bool, err error)
}

var errNoETag = errors.New("deleting a record needs its ETag")
