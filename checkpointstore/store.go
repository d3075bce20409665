package checkpointstore

import (
	"context"
	"errors"
	"time"
)

// These are the errors that no retry can mend. Test for them with [errors.Is]. A processor
// that meets one at start fails at once. One that is running treats it as an outage.
var (
	// ErrNoContainer says that the container, or the database or its table, is missing.
	ErrNoContainer = errors.New("the checkpoint container does not exist")
	// ErrAccessDenied says that the store refused the credentials, a right is missing, or
	// Blob Storage refused the client's API version. The error's text names the cause.
	ErrAccessDenied = errors.New("the checkpoint store denied access")
)

// Record is one stored version of a named set of keys. Put, Get and List must
// agree on every field of the same version.
type Record struct {
	// Name is case-sensitive, with "/" between its parts. The parts hold
	// punctuation such as ".", ":" and "$".
	Name string
	// Metadata has lower-case keys, and the values exactly as they were given. A
	// key with an empty value may be absent. The map is the caller's to change.
	Metadata map[string]string
	// ETag names this version, and is never empty. Every write gives one that the
	// name has never had, even with equal metadata, and even after a delete.
	ETag string
	// Modified is the time of the last write by the store's clock. Every write
	// renews it, and nothing else does. It may be rounded down to a whole second.
	Modified time.Time
}

// Listing is the answer to [Store.List]. It need not be an atomic snapshot, but
// each record is one whole version.
type Listing struct {
	// Records are in order of name, compared byte by byte.
	Records []Record
	// Time is the store's clock, read during the call. It is the clock that sets Modified,
	// so a record's age does not depend on any instance's clock. It advances without writes,
	// and is set in an empty listing too. It may be rounded down to a whole second.
	Time time.Time
}

// Store keeps records by name, and changes one only if it is still the version that
// the caller last saw.
//
// A store is safe for concurrent use, and every method returns soon after its
// context ends. Given a context that has already ended, a method changes nothing
// and fails with an error that matches the context's.
//
// A read shows every write that returned before it began. A write checks its ETag
// and takes effect in one step, so of the Puts and Deletes that race from one
// version, or from none, exactly one wins.
//
// A lost race is an ordinary outcome, reported as false with a nil error. A
// write that reports false or an error may still have landed, since a reply can
// be lost and the request repeated. A caller that needs to know reads the record again.
//
// A prefix is case-sensitive and literal: no character in it, such as "%" or "_",
// is a wildcard. One that matches nothing gives an empty answer and no error.
type Store interface {
	// List returns all the records whose names start with prefix, which may be
	// empty or end within a part.
	List(ctx context.Context, prefix string) (Listing, error)

	// Folders returns the distinct name parts that follow prefix and are
	// themselves followed by "/". They are in byte order, without the "/". The
	// prefix is empty or ends in "/".
	Folders(ctx context.Context, prefix string) ([]string, error)

	// Get returns the current version of a record. A missing one is no error.
	Get(ctx context.Context, name string) (record Record, found bool, err error)

	// Put replaces all of a record's metadata if its ETag is etag, and returns the
	// new version. With an empty etag it creates the record if there is none; with
	// any other it never creates one. It lower-cases the keys, and keeps no
	// reference to metadata, which may be nil.
	Put(ctx context.Context, name string, metadata map[string]string, etag string) (record Record, written bool, err error)

	// Delete removes a record if its ETag is etag. A missing record is a lost race.
	// An empty etag is an error.
	Delete(ctx context.Context, name, etag string) (deleted bool, err error)
}

var errNoETag = errors.New("deleting a record needs its ETag")
