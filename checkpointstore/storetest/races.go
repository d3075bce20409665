package storetest

import (
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/ehbaton/baton/checkpointstore"
)

const (
	racers = 8
	rounds = 5
)

// race starts every racer at once, and returns the one that reports true.
func race(s subject, run func(racer int) (bool, error)) int {
	s.Helper()
	var won [racers]bool
	var errs [racers]error
	var running sync.WaitGroup
	start := make(chan struct{})
	for racer := range racers {
		running.Go(func() {
			<-start
			won[racer], errs[racer] = run(racer)
		})
	}
	close(start)
	running.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		s.Fatalf("a lost race must be no error: %v", err)
	}
	var winners []int
	for racer := range racers {
		if won[racer] {
			winners = append(winners, racer)
		}
	}
	if len(winners) != 1 {
		s.Fatalf("the racers %v won; want exactly one", winners)
	}
	return winners[0]
}

func racingCreates(s subject) {
	for round := range rounds {
		name := fmt.Sprint("ownership/", round)
		var records [racers]checkpointstore.Record
		winner := race(s, func(racer int) (written bool, err error) {
			records[racer], written, err = s.store.Put(s.ctx, name, metadata{"ownerid": strconv.Itoa(racer)}, "")
			return written, err
		})
		s.wantStored(records[winner])
	}
}

// racingUpdates is a heartbeat against an expulsion, and one claim against another.
func racingUpdates(s subject) {
	for round := range 2 * rounds {
		name := fmt.Sprint("member/", round)
		etag := s.write(name, nil, "").ETag
		deletes := func(racer int) bool { return round%2 == 1 && racer%2 == 1 }
		var records [racers]checkpointstore.Record
		winner := race(s, func(racer int) (won bool, err error) {
			if deletes(racer) {
				return s.store.Delete(s.ctx, name, etag)
			}
			records[racer], won, err = s.store.Put(s.ctx, name, metadata{"ownerid": strconv.Itoa(racer)}, etag)
			return won, err
		})
		if deletes(winner) {
			s.wantMissing(name)
		} else {
			s.wantStored(records[winner])
		}
	}
}

// concurrentIncrements shows that a read gives an ETag with its own metadata,
// through Get and through List.
func concurrentIncrements(s subject) {
	const writers = 4
	s.write(name, metadata{"n": "0"}, "")
	var errs [writers]error
	var running sync.WaitGroup
	for writer := range writers {
		running.Go(func() {
			// A writer loses only to another's write, so this many tries are enough.
			done := 0
			for try := 0; try < writers*rounds && done < rounds && errs[writer] == nil; try++ {
				var written bool
				if written, errs[writer] = increment(s, writer%2 == 0); written {
					done++
				}
			}
		})
	}
	running.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		s.Fatal(err)
	}
	if record, _ := s.get(name); record.Metadata["n"] != strconv.Itoa(writers*rounds) {
		s.Errorf("%d increments gave %q", writers*rounds, record.Metadata["n"])
	}
}

func increment(s subject, byListing bool) (bool, error) {
	record, _, err := s.store.Get(s.ctx, name)
	if err == nil && byListing {
		var listing checkpointstore.Listing
		if listing, err = s.store.List(s.ctx, name); len(listing.Records) > 0 {
			record = listing.Records[0]
		}
	}
	if err != nil {
		return false, err
	}
	n, err := strconv.Atoi(record.Metadata["n"])
	if err != nil {
		return false, fmt.Errorf("reading the counter in %+v: %w", record, err)
	}
	_, written, err := s.store.Put(s.ctx, name, metadata{"n": strconv.Itoa(n + 1)}, record.ETag)
	return written, err
}
