//go:build linux

package main

import (
	"errors"
	"io"
	"log"
	"sync"
	"testing"
	"time"
)

// Each run waits until one of the other queue is running too. The first of Baton's then fails.
func TestFleetsOfBothQueuesRunSideBySideAndOutliveAFailure(t *testing.T) {
	t.Parallel()
	b := &bench{config: config{sizes: quickSizes, runs: 2, parallel: 1}, progress: log.New(io.Discard, "", 0)}
	meeting := make(chan struct{})
	var firstRun sync.Once
	ours := &matchup{side: baton, scenario: scenario{run: func(*fleet) (_ figures, err error) {
		select {
		case meeting <- struct{}{}:
		case <-time.After(time.Minute):
			t.Error("no official fleet ran beside Baton's")
		}
		firstRun.Do(func() { err = errors.New("broken") })
		return figures{}, err
	}}}
	theirs := &matchup{side: greedy, scenario: scenario{run: func(*fleet) (figures, error) {
		select {
		case <-meeting:
		case <-time.After(time.Minute):
			t.Error("no fleet of Baton's ran beside the official one")
		}
		return figures{}, nil
	}}}
	b.play(t.Context(), ours, theirs)
	if failed := b.failures.take(); len(ours.runs) != 1 || len(theirs.runs) != 2 || len(failed) != 1 {
		t.Errorf("got %d of Baton's runs, %d official ones and the failures %v; want 1, 2 and one", len(ours.runs), len(theirs.runs), failed)
	}
}
