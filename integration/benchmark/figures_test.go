//go:build linux

package main

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
)

func TestASamplePrintsItsMedianAndSpread(t *testing.T) {
	for want, s := range map[string]sample{
		"2.00 s (1.00 to 9.00)":  {9, 1, 2},
		"3.00 s (1.00 to 9.00)":  {4, 9, 1, 2},
		"2.00 s (1.00 to never)": {never, 1, 2},
		"never":                  {never},
		"5.00 s":                 {5, 5},
		"-":                      {},
	} {
		if got := s.format(seconds); got != want {
			t.Errorf("%v: got %q, want %q", s, got, want)
		}
	}
}

func TestPercentileIsByNearestRank(t *testing.T) {
	var s sample
	for v := 200; v > 0; v-- {
		s = append(s, float64(v))
	}
	if p50, p99 := s.percentile(50), s.percentile(99); p50 != 100 || p99 != 198 {
		t.Errorf("got p50 %v and p99 %v, want 100 and 198", p50, p99)
	}
}

func TestRatiosAndDifferencesPairTheRuns(t *testing.T) {
	ours, base := sample{2, 30, 4}, sample{1, 10, 8}
	if got := ours.over(base); !slices.Equal(got, sample{2, 3, 0.5}) {
		t.Errorf("got ratios %v", got)
	}
	if got := ours.minus(base); !slices.Equal(got, sample{1, 20, -4}) {
		t.Errorf("got differences %v", got)
	}
}

func TestAVerdictFollowsFromTheSample(t *testing.T) {
	for _, c := range []struct {
		target target
		sample sample
		want   string
	}{
		{atLeast(2), sample{1, 2, 3}, "at least 2 | yes"},
		{atLeast(2), sample{1, 1, 30}, "at least 2 | **no**"},
		{atMost(2), sample{1, 2, 3}, "at most 2 | yes"},
		{atMost(2).inEveryRun(), sample{1, 2, 3}, "at most 2 in every run | **no**"},
		{exactly(6).inEveryRun(), sample{6, 6}, "6 in every run | yes"},
		{exactly(6).inEveryRun(), sample{6, 5, 6}, "6 in every run | **no**"},
		{atMost(8), sample{never}, "at most 8 | **no**"},
		{atMost(8), sample{math.NaN()}, "at most 8 | **no**"},
		{exactly(0), nil, "0 | **no**"},
	} {
		v := newVerdicts()
		v.judge("measure", c.sample, count, c.target)
		if got := v.markdown(); !strings.HasSuffix(got, "| "+c.want+" |\n") {
			t.Errorf("%v: got %s, want a row ending in %q", c.sample, got, c.want)
		}
	}
}

func TestAFailedRunMeetsNoTargetAndTheOthersKeepTheirFigures(t *testing.T) {
	b := &bench{config: config{runs: 2}}
	tables := b.fleetTables([]*matchup{{scenario: scenarios[0], side: baton, runs: []figures{{flowing: 0.1}}}})
	if got := tables[2].markdown(); !strings.Contains(got, "0.10 s; 1 of 2 runs failed") || strings.Contains(got, "yes") {
		t.Errorf("got %s", got)
	}
}

func TestTheBillPricesEachOperationAndKeepsCheckpointsApart(t *testing.T) {
	got := bill([]emulator.StoreCall{
		{Operation: emulator.StoreList},
		{Operation: emulator.StorePut, Blob: "g/member/a"},
		{Operation: emulator.StoreSetMetadata, Blob: "g/member/a"},
		{Operation: emulator.StoreSetMetadata, Blob: "g/ownership/0"},
		{Operation: emulator.StoreSetMetadata, Blob: "g/checkpoint/0"},
	}, 2*time.Second)
	// Half a call a second is 129.6 times 10,000 a month.
	for m, want := range (figures{
		listRate: 0.5, setRate: 1, otherRate: 0.5, requestRate: 2, monthlyPrice: 15.39648,
		checkpointRate: 0.5, checkpointPrice: 0.57024,
	}) {
		if math.Abs(got[m]-want) > 1e-9 {
			t.Errorf("%s: got %v, want %v", m.name, got[m], want)
		}
	}
}

func TestACheckpointThatGoesBackIsCounted(t *testing.T) {
	var c rewindCounter
	for _, sequence := range []string{"-1", "9", "9", "4", "10", "7"} {
		if err := c.observe([]checkpointstore.Record{
			{Name: "g/checkpoint/0", Metadata: map[string]string{"sequencenumber": sequence}},
			{Name: "g/checkpoint/1", Metadata: map[string]string{"sequencenumber": "1"}},
			{Name: "g/ownership/0"},
		}); err != nil {
			t.Fatal(err)
		}
	}
	if c.rewinds != 2 {
		t.Errorf("got %d rewinds, want 2", c.rewinds)
	}
}

func TestLinksAreEvenOnlyWithOneOnEachPartitionInNearEqualShares(t *testing.T) {
	for _, c := range []struct {
		partitions, names string // a character for each link
		want              bool
	}{
		{"0123", "aabb", true},
		{"0123", "aaab", false},
		{"0123", "aaaa", false},
		{"012", "aab", false},
		{"0122", "aabb", false},
		{"01233", "aabbb", false},
	} {
		var links []emulator.Link
		for i, partition := range c.partitions {
			links = append(links, emulator.Link{Partition: string(partition), Name: c.names[i : i+1]})
		}
		if got := linksEven(links, 4, 2); got != c.want {
			t.Errorf("partitions %s under names %s: got %v", c.partitions, c.names, got)
		}
	}
}

func TestTheMeterReadsAtTheEndsOfTheTimedEvents(t *testing.T) {
	m := newMeter(spec{Partitions: 1, WarmUp: 150, Timed: 250}, nil)
	for batch := range int64(5) {
		m.handle("0", &event{SequenceNumber: batch * 100}, 100)
	}
	if len(m.start) != 1 || len(m.end) != 1 {
		t.Fatalf("got %d first and %d last readings, want one of each", len(m.start), len(m.end))
	}
	if start, end := <-m.start, <-m.end; start.Events != 200 || end.Events != 400 {
		t.Errorf("got readings at %d and %d events, want 200 and 400", start.Events, end.Events)
	}
}

func TestATrialCountsOnlyWhatIsBetweenItsReadings(t *testing.T) {
	run := trial{
		start:       reading{Events: 500, Elapsed: 7 * time.Second, CPU: time.Second},
		end:         reading{Events: 1500, Elapsed: 9 * time.Second, CPU: 4 * time.Second},
		emulatorCPU: time.Second,
	}
	if got := (sample{run.rate(), run.cpuPerEvent(), run.emulatorShare()}); !slices.Equal(got, sample{500, 3000, 25}) {
		t.Errorf("got rate, CPU per event and emulator's share %v", got)
	}
}

func TestADigestIgnoresOnlyTheOrderOfLines(t *testing.T) {
	of := func(lines ...string) (d digest) {
		for _, line := range lines {
			d.add([]byte(line))
		}
		return d
	}
	if of("a", "b") != of("b", "a") || of("a", "b") == of("a", "c") || of("a", "a") == of("b", "b") {
		t.Error("a digest must depend on the lines, and not on their order")
	}
}

func TestLogLinesAreCountedHoweverTheyAreWritten(t *testing.T) {
	var log stderrLog
	for _, part := range []string{"one\ntw", "o\n", strings.Repeat("x", stderrKept), "\n"} {
		_, _ = log.Write([]byte(part))
	}
	if lines, tail := log.read(); lines != 3 || len(tail) != stderrKept {
		t.Errorf("got %d lines and %d bytes, want 3 and %d", lines, len(tail), stderrKept)
	}
}
