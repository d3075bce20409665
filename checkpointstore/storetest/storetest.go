// Package storetest checks that your own implementation of [checkpointstore.Store]
// keeps the contract that a processor relies on. Call [Run] from a test:
//
//	func TestMyStore(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) checkpointstore.Store { return newEmptyStore(t) })
//	}
//
// It checks conditional writes, ETags, names and metadata, listings, the store's clock,
// ended contexts and racing writers. Run it with the race detector.
//
// It cannot break the store's network, so it does not show how a store behaves
// when a call hangs or a reply is lost. Nor does it check that a store's errors match
// [checkpointstore.ErrNoContainer] and [checkpointstore.ErrAccessDenied].
package storetest

import (
	"context"
	"maps"
	"testing"

	"github.com/ehbaton/baton/checkpointstore"
)

// Run checks each rule of the contract in a subtest, one after another. Each subtest
// calls newStore once, which must return a store that is empty and that nothing else
// writes to. Use t.Cleanup there to remove the store afterwards.
func Run(t *testing.T, newStore func(t *testing.T) checkpointstore.Store) {
	t.Helper()
	for _, rule := range rules {
		t.Run(rule.name, func(t *testing.T) { rule.check(subject{t, t.Context(), newStore(t)}) })
	}
}

var rules = []struct {
	name  string
	check func(subject)
}{
	{"AMissingRecordIsNoError", missingRecord},
	{"EveryMethodReportsTheSameRecord", sameRecord},
	{"CreateLeavesAnExistingRecordAlone", createOnce},
	{"UpdateReplacesAllMetadata", replaceMetadata},
	{"UpdateNeedsTheCurrentETag", staleUpdate},
	{"UpdateDoesNotCreate", updateMissing},
	{"EveryWriteGivesANewETag", freshETags},
	{"DeleteNeedsTheCurrentETag", conditionalDelete},
	{"KeysAreLowerCasedAndValuesKept", keysAndValues},
	{"NamesAreCaseSensitive", caseSensitiveNames},
	{"RecordsShareNoMemoryWithCallers", noAliasing},
	{"TimesFollowTheStoresClock", storeClock},
	{"ListReturnsAPrefixInOrder", listPrefix},
	{"FoldersAreDistinctAndInOrder", folders},
	{"APrefixHasNoWildcards", literalPrefix},
	{"AnEndedContextFailsAndWritesNothing", endedContext},
	{"OneOfRacingCreatesWins", racingCreates},
	{"OneOfRacingUpdatesAndDeletesWins", racingUpdates},
	{"ConcurrentIncrementsAreNeverLost", concurrentIncrements},
}

type metadata = map[string]string

// subject is a store under test. Its methods fail the test on an error.
type subject struct {
	*testing.T
	ctx   context.Context
	store checkpointstore.Store
}

func (s subject) put(name string, m metadata, etag string) (checkpointstore.Record, bool) {
	s.Helper()
	record, written, err := s.store.Put(s.ctx, name, m, etag)
	if err != nil {
		s.Fatalf("Put(%q, ETag %q): %v", name, etag, err)
	}
	return record, written
}

// write is a put that must succeed.
func (s subject) write(name string, m metadata, etag string) checkpointstore.Record {
	s.Helper()
	record, written := s.put(name, m, etag)
	if !written || record.ETag == "" {
		s.Fatalf("Put(%q, ETag %q) = %+v, %t; want a write that gives an ETag", name, etag, record, written)
	}
	return record
}

func (s subject) get(name string) (checkpointstore.Record, bool) {
	s.Helper()
	record, found, err := s.store.Get(s.ctx, name)
	if err != nil {
		s.Fatalf("Get(%q): %v", name, err)
	}
	return record, found
}

// delete removes the record that most rules are about.
func (s subject) delete(etag string) bool {
	s.Helper()
	deleted, err := s.store.Delete(s.ctx, name, etag)
	if err != nil {
		s.Fatalf("Delete(%q, ETag %q): %v", name, etag, err)
	}
	return deleted
}

func (s subject) list(prefix string) checkpointstore.Listing {
	s.Helper()
	listing, err := s.store.List(s.ctx, prefix)
	if err != nil {
		s.Fatalf("List(%q): %v", prefix, err)
	}
	return listing
}

// wantStored checks that Get and List both show this version of a record.
func (s subject) wantStored(want checkpointstore.Record) {
	s.Helper()
	if got, found := s.get(want.Name); !found || !same(got, want) {
		s.Errorf("Get = %+v, %t; want %+v", got, found, want)
	}
	if got := s.list(want.Name).Records; len(got) == 0 || !same(got[0], want) {
		s.Errorf("List = %+v; want it to start with %+v", got, want)
	}
}

func (s subject) wantMissing(name string) {
	s.Helper()
	if got, found := s.get(name); found {
		s.Errorf("Get(%q) = %+v; want none", name, got)
	}
	if got := s.list(name).Records; len(got) > 0 {
		s.Errorf("List(%q) = %+v; want none", name, got)
	}
}

func same(a, b checkpointstore.Record) bool {
	return a.Name == b.Name && a.ETag == b.ETag && a.Modified.Equal(b.Modified) && sameMetadata(a.Metadata, b.Metadata)
}

// sameMetadata allows a key with an empty value to be absent.
func sameMetadata(a, b metadata) bool {
	a, b = maps.Clone(a), maps.Clone(b)
	empty := func(_, value string) bool { return value == "" }
	maps.DeleteFunc(a, empty)
	maps.DeleteFunc(b, empty)
	return maps.Equal(a, b)
}
