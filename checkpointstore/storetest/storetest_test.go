package storetest_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/checkpointstore/storetest"
)

// A flaw is one way to get a store wrong.
type flaw string

const (
	overwritesOnCreate  flaw = "overwrites on create"
	ignoresStaleETag    flaw = "ignores a stale ETag"
	upserts             flaw = "creates on update"
	mergesMetadata      flaw = "merges metadata"
	skipsEqualWrite     flaw = "skips a write that changes nothing"
	checksThenWrites    flaw = "checks and writes in two steps"
	failsLostRace       flaw = "reports a lost race as an error"
	foldsNames          flaw = "ignores the case of names"
	ignoresContext      flaw = "ignores its context"
	deletesBlindly      flaw = "deletes whatever the ETag"
	listsOnePage        flaw = "lists only one page"
	listsWithoutTime    flaw = "lists without a time"
	foldersUnsorted     flaw = "returns folders out of order"
	listsByPercent      flaw = "lists with % as a wildcard"
	listsByUnderscore   flaw = "lists with _ as a wildcard"
	foldersByUnderscore flaw = "finds folders with _ as a wildcard"
)

var caughtBy = map[flaw]string{
	overwritesOnCreate:  "CreateLeavesAnExistingRecordAlone",
	ignoresStaleETag:    "UpdateNeedsTheCurrentETag",
	upserts:             "UpdateDoesNotCreate",
	mergesMetadata:      "UpdateReplacesAllMetadata",
	skipsEqualWrite:     "EveryWriteGivesANewETag",
	checksThenWrites:    "OneOfRacingCreatesWins",
	failsLostRace:       "OneOfRacingUpdatesAndDeletesWins",
	foldsNames:          "NamesAreCaseSensitive",
	ignoresContext:      "AnEndedContextFailsAndWritesNothing",
	deletesBlindly:      "DeleteNeedsTheCurrentETag",
	listsOnePage:        "ListReturnsAPrefixInOrder",
	listsWithoutTime:    "TimesFollowTheStoresClock",
	foldersUnsorted:     "FoldersAreDistinctAndInOrder",
	listsByPercent:      "APrefixHasNoWildcards",
	listsByUnderscore:   "APrefixHasNoWildcards",
	foldersByUnderscore: "APrefixHasNoWildcards",
}

const flawVariable = "STORETEST_FLAW"

// A test cannot fail and pass at once, so each broken store meets its rule in a
// second run of the test binary.
func TestTheSuiteFailsABrokenStore(t *testing.T) {
	if f := flaw(os.Getenv(flawVariable)); f != "" {
		storetest.Run(t, func(*testing.T) checkpointstore.Store { return &broken{Store: checkpointstore.NewMemory(), flaw: f} })
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for f, rule := range caughtBy {
		test := t.Name() + "/" + rule
		t.Run(string(f), func(t *testing.T) {
			run := exec.CommandContext(t.Context(), self, "-test.run", test)
			run.Env = append(os.Environ(), flawVariable+"="+string(f))
			if output, err := run.CombinedOutput(); err == nil || !strings.Contains(string(output), "--- FAIL: "+test) {
				t.Errorf("%s did not fail (%v):\n%s", rule, err, output)
			}
		})
	}
}

func TestTheSuitePassesTheSameStoreWithoutAFlaw(t *testing.T) {
	storetest.Run(t, func(*testing.T) checkpointstore.Store { return &broken{Store: checkpointstore.NewMemory()} })
}

type broken struct {
	checkpointstore.Store
	flaw    flaw
	writing sync.Mutex
}

func (b *broken) Put(ctx context.Context, name string, metadata map[string]string, etag string) (checkpointstore.Record, bool, error) {
	current, found, _ := b.Store.Get(ctx, name)
	switch {
	case b.flaw == overwritesOnCreate && etag == "", b.flaw == ignoresStaleETag && etag != "", b.flaw == upserts && !found:
		etag = current.ETag
	case b.flaw == mergesMetadata && found:
		maps.Copy(current.Metadata, metadata)
		metadata = current.Metadata
	case b.flaw == skipsEqualWrite && found && maps.Equal(current.Metadata, metadata):
		return current, true, nil
	case b.flaw == checksThenWrites && current.ETag == etag:
		time.Sleep(50 * time.Millisecond) // the round trip between the two steps
		b.writing.Lock()
		defer b.writing.Unlock()
		current, _, _ = b.Store.Get(ctx, name)
		etag = current.ETag
	case b.flaw == ignoresContext:
		ctx = context.WithoutCancel(ctx)
	}
	record, written, err := b.Store.Put(ctx, name, metadata, etag)
	if b.flaw == failsLostRace && !written {
		err = errors.New("precondition failed")
	}
	return record, written, err
}

func (b *broken) Get(ctx context.Context, name string) (checkpointstore.Record, bool, error) {
	if b.flaw == foldsNames {
		all, _ := b.Store.List(ctx, "")
		for _, record := range all.Records {
			if strings.EqualFold(record.Name, name) {
				return record, true, nil
			}
		}
	}
	return b.Store.Get(ctx, name)
}

func (b *broken) Delete(ctx context.Context, name, etag string) (bool, error) {
	if current, found, _ := b.Store.Get(ctx, name); found && b.flaw == deletesBlindly {
		etag = current.ETag
	}
	return b.Store.Delete(ctx, name, etag)
}

func (b *broken) List(ctx context.Context, prefix string) (checkpointstore.Listing, error) {
	listing, err := b.Store.List(ctx, prefix)
	switch b.flaw {
	case listsByPercent:
		listing.Records = b.like(ctx, prefix, "%", ".*")
	case listsByUnderscore:
		listing.Records = b.like(ctx, prefix, "_", ".")
	}
	if b.flaw == listsOnePage {
		listing.Records = listing.Records[:min(5, len(listing.Records))]
	}
	if b.flaw == listsWithoutTime {
		listing.Time = time.Time{}
	}
	return listing, err
}

func (b *broken) Folders(ctx context.Context, prefix string) ([]string, error) {
	folders, err := b.Store.Folders(ctx, prefix)
	if b.flaw == foldersByUnderscore {
		folders = nil
		for _, record := range b.like(ctx, prefix, "_", ".") {
			if folder, _, nested := strings.Cut(record.Name[len(prefix):], "/"); nested {
				folders = append(folders, folder)
			}
		}
		folders = slices.Compact(slices.Sorted(slices.Values(folders)))
	}
	if b.flaw == foldersUnsorted {
		slices.Reverse(folders)
	}
	return folders, err
}

// like matches a prefix as SQL's LIKE would, with one wildcard left unescaped.
func (b *broken) like(ctx context.Context, prefix, wildcard, meaning string) []checkpointstore.Record {
	pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(prefix), wildcard, meaning))
	all, _ := b.Store.List(ctx, "")
	return slices.DeleteFunc(all.Records, func(r checkpointstore.Record) bool { return !pattern.MatchString(r.Name) })
}
