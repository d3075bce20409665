//go:build linux

package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// config is what the flags choose.
type config struct {
	sizes
	chosen             map[string]bool // sections and fleet scenarios
	sides              []side          // of the fleet scenarios
	runs, postgresRuns int
	parallel           int // fleets of Baton's at once, and official ones beside them
	quick              bool
	profiles, charts   string // directories
	officialCheckpoint time.Duration
}

// sizes are the amounts of work. A count of events in a backlog gives each
// partition whole batches, so that no loop waits for a partial one.
type sizes struct {
	smallEvents, largeEvents int           // timed events in a backlog of 100 B or 10 KB bodies
	warmUp                   int           // untimed events per partition before them
	checkpointEvents         int           // timed, for the side that checkpoints each batch
	concurrentEvents         int           // timed, with the I/O handler called concurrently
	inOrderEvents            int           // timed, with the I/O handler called in order
	lateEvents               int           // timed, with late acknowledgements; whole windows
	latencyEvents            int           // timed, per partition
	memoryEvents             int           // per partition, in the smaller backlog
	budgetBytes              int           // per partition, in a backlog of large events
	blockedFor               time.Duration // how long the output of that backlog goes unread
	printedEvents            int           // in a backlog that is written as JSON lines
	distantSites             []site
	warningWindow            time.Duration // how long after a distant start warnings still count
	distantDatabase          site
	scalePartitions          []int
	fleetPartitions          int
	restWindow               time.Duration
}

var (
	fullSizes = sizes{
		// Enough to keep two cores busy past the first timed checkpoint.
		smallEvents: 1_280_000, largeEvents: 256_000,
		warmUp:           700, // more than any side buffers while it waits for the others to attach
		checkpointEvents: 64_000, concurrentEvents: 64_000, inOrderEvents: 1200, lateEvents: 60_000,
		latencyEvents: 150, memoryEvents: 2000, printedEvents: 640_000,
		budgetBytes: 30_000_000, blockedFor: 5 * time.Second,
		distantSites: []site{
			{partitions: 32, brokerRoundTrip: 100 * time.Millisecond},
			{partitions: 256, brokerRoundTrip: 20 * time.Millisecond},
			{partitions: 100, brokerRoundTrip: 70 * time.Millisecond},
		},
		warningWindow:   30 * time.Second, // three of Baton's probe intervals
		distantDatabase: site{partitions: 256, storeRoundTrip: 30 * time.Millisecond},
		scalePartitions: []int{32, 320, 1024}, fleetPartitions: 32,
		restWindow: 2 * time.Minute, // a multiple of every default interval that it counts
	}
	quickSizes = sizes{
		smallEvents: 3200, largeEvents: 3200, warmUp: 100,
		checkpointEvents: 1200, concurrentEvents: 1200, inOrderEvents: 40, lateEvents: 2000,
		latencyEvents: 5, memoryEvents: 100, printedEvents: 3200,
		budgetBytes: 1_000_000, blockedFor: 50 * time.Millisecond,
		distantSites:    []site{{partitions: 4, brokerRoundTrip: 5 * time.Millisecond}},
		distantDatabase: site{partitions: 4, storeRoundTrip: 5 * time.Millisecond},
		scalePartitions: []int{8, 32}, fleetPartitions: 8,
		restWindow: time.Minute,
	}
)

func parseFlags(args []string, stderr io.Writer) (config, error) {
	c := config{sizes: fullSizes}
	flags := flag.NewFlagSet("benchmark", flag.ContinueOnError)
	flags.SetOutput(stderr)
	only := flags.String("only", "", "comma-separated `names` of sections ("+strings.Join(sectionNames(), ", ")+
		") or fleet scenarios ("+strings.Join(scenarioNames(), ", ")+"); default: all")
	sides := flags.String("sides", "baton,greedy,balanced", "comma-separated `sides` of the fleet scenarios")
	longer := flags.Int("longer", 1, "multiply the timed events of throughput, checkpoints, concurrency, finishing, latency, postgres, consume and post by this, at most 4")
	flags.IntVar(&c.runs, "runs", 0, "repeats of each measurement (default 3; 7 for postgres; 1 with -quick)")
	flags.IntVar(&c.parallel, "parallel", 8, "how many of Baton's fleets run at once; as many official fleets run beside them")
	flags.BoolVar(&c.quick, "quick", false, "tiny sizes, to see that it works; the figures mean nothing")
	flags.StringVar(&c.charts, "charts", "", "write "+fleetsFile+" and "+throughputFile+" to this `directory`")
	flags.StringVar(&c.profiles, "cpuprofile", "", "write CPU profiles of the consumers' timed part to this `directory`")
	flags.DurationVar(&c.officialCheckpoint, "official-checkpoint", timerCheckpoint, "how often the official processors of a fleet checkpoint; 0 is after every event")
	if err := flags.Parse(args); err != nil {
		return c, err
	}
	switch {
	case flags.NArg() > 0:
		return c, fmt.Errorf("unexpected argument %q: choose sections with -only", flags.Arg(0))
	case c.runs < 0 || c.officialCheckpoint < 0:
		return c, errors.New("-runs and -official-checkpoint must not be negative")
	case c.parallel < 1:
		return c, errors.New("-parallel must be at least 1")
	case *longer < 1 || *longer > 4:
		return c, errors.New("-longer must be from 1 to 4")
	}

	if c.quick {
		c.sizes, c.runs = quickSizes, cmp.Or(c.runs, 1)
	}
	// The postgres section is so near its target that the median of three runs can fall on either side.
	c.runs, c.postgresRuns = cmp.Or(c.runs, 3), cmp.Or(c.runs, 7)
	for _, events := range []*int{&c.smallEvents, &c.largeEvents, &c.checkpointEvents, &c.concurrentEvents, &c.inOrderEvents, &c.lateEvents, &c.latencyEvents, &c.printedEvents} {
		*events *= *longer
	}
	for name := range strings.SplitSeq(*sides, ",") {
		s := side(strings.TrimSpace(name))
		if !slices.Contains(allSides, s) {
			return c, fmt.Errorf("-sides has %q: use baton, greedy or balanced", name)
		}
		c.sides = append(c.sides, s)
	}
	var err error
	if c.chosen, err = choose(*only); err == nil && c.profiles != "" {
		err = os.MkdirAll(c.profiles, 0o755)
	}
	if err == nil && c.charts != "" {
		err = prepareCharts(c.charts)
	}
	return c, err
}

// choose reads -only. "fleet" implies every scenario, and a scenario implies "fleet".
func choose(only string) (map[string]bool, error) {
	names := sectionNames()
	if only != "" {
		names = strings.Split(only, ",")
	}
	chosen := map[string]bool{}
	for _, name := range names {
		name = strings.TrimSpace(name)
		chosen[name] = true
		switch {
		case name == "fleet":
			for _, scenario := range scenarioNames() {
				chosen[scenario] = true
			}
		case slices.Contains(scenarioNames(), name):
			chosen["fleet"] = true
		case !slices.Contains(sectionNames(), name):
			return nil, fmt.Errorf("-only has %q: use %s", name, strings.Join(append(sectionNames(), scenarioNames()...), ", "))
		}
	}
	return chosen, nil
}

func sectionNames() (names []string) {
	for _, s := range sections {
		names = append(names, s.name)
	}
	return names
}

func scenarioNames() (names []string) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}
