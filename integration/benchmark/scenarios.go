//go:build linux

package main

import "time"

// scenario is something that happens to a fleet, with what Baton promises for it.
type scenario struct {
	name, title string
	sides       []side
	site        site
	run         func(*fleet) (figures, error)
	promises    func(partitions int) []promise
}

// promise is a target that Baton must meet in every run.
type promise struct {
	metric metric
	target target
}

func none(m metric) promise                  { return promise{m, exactly(0)} }
func within(m metric, limit float64) promise { return promise{m, atMost(limit)} }

func always(promises ...promise) func(int) []promise {
	return func(int) []promise { return promises }
}

var (
	onlyBaton = []side{baton}
	nearby    = site{}
	database  = site{postgres: true}
	// light spares the processor, where no target needs pauses to a tenth of a second.
	light   = site{traffic: 250 * time.Millisecond}
	distant = site{brokerRoundTrip: 40 * time.Millisecond, storeRoundTrip: 40 * time.Millisecond}
)

var scenarios = []scenario{
	{"cold", "One instance starts", allSides, nearby, (*fleet).coldStart,
		always(within(flowing, 3))},
	{"join", "A fifth joins four", allSides, nearby, (*fleet).join, func(partitions int) []promise {
		fewest := float64(partitions / (fleetSize + 1))
		return []promise{none(lost), none(repeated), {moved, exactly(fewest)}, within(paused, 1.5), within(evened, 3)}
	}},
	{"deploy", "Four replaced in turn by SIGTERM", allSides, nearby, (*fleet).deploy,
		always(none(lost), none(repeated), within(paused, 1.5))},
	{"distant-deploy", "Four replaced in turn, at a 40 ms round trip to both services", []side{baton, greedy}, distant, (*fleet).deploy,
		always(none(lost), none(repeated), within(paused, 1))},
	{"distant-drop", "One instance's connection drops, at a 100 ms round trip", onlyBaton, site{brokerRoundTrip: 100 * time.Millisecond},
		afterBreaking(func(f *fleet) { f.DropConnections() }), always(none(lost), none(repeated), within(paused, 2.5))},
	{"silence", "One instance's connection falls silent", onlyBaton, nearby,
		afterBreaking(func(f *fleet) { f.MuteConnections() }), always(none(lost), none(repeated), within(paused, 15))},
	{"throttled", "Backlogs of 10 KB events behind one throughput unit", onlyBaton, site{bandwidth: throughputUnit}, (*fleet).throttled,
		always(within(flowing, 15), within(paused, 15), promise{rateUsed, atLeast(0.9)}, none(warned))},
	{"crash", "kill -9 of one of four", allSides, nearby, (*fleet).crash,
		always(none(lost), none(bystanders), within(paused, 18))},
	{"shutdown", "Shutdown with retained clients", onlyBaton, nearby, (*fleet).shutdown,
		always(within(shutdownTime, 1))},
	{"freeze", "Frozen past its lease, then woken", onlyBaton, nearby, (*fleet).freeze,
		always(none(lost), none(rewinds), none(stale), promise{rejoined, exactly(1)})},
	{"outage", "The store down for " + outageLength.String(), onlyBaton, nearby, (*fleet).outage,
		always(none(died), none(lost), none(repeated), none(moved), within(flowing, 8))},
	{"links", "Links detached and connections dropped", onlyBaton, nearby, (*fleet).breakLinks,
		always(none(lost), none(repeated), none(moved), within(paused, 2))},
	{"latest", `Start "latest", crash before any event`, onlyBaton, nearby, (*fleet).crashAtLatest,
		always(none(lost))},
	{"grow", "Partitions added", onlyBaton, nearby, (*fleet).grow,
		always(none(lost), within(flowing, 35))},
	{"postgres-join", "On PostgreSQL, a fifth joins four", onlyBaton, database, (*fleet).join,
		always(none(lost), none(repeated), within(evened, 2))},
	{"postgres-crash", "On PostgreSQL, kill -9 of one of four", onlyBaton, database, (*fleet).crash,
		always(none(lost), none(bystanders), within(paused, 7))},
	{"postgres-freeze", "On PostgreSQL, one of four frozen in a transaction", onlyBaton, database, (*fleet).freezeHoldingLocks,
		always(none(lost), within(paused, 12))},
	{restScenario, "At rest", allSides, light, (*fleet).rest,
		always(within(monthlyPrice, 8.5))},
	{"crowd", "200 instances at rest on 1,024 partitions", onlyBaton, site{partitions: crowdPartitions}, (*fleet).crowd,
		always(promise{listingFall, atLeast(10)})},
	{"neighbours", "kill -9 of three neighbours of six", onlyBaton, light, (*fleet).crashNeighbours,
		always(none(lost), within(paused, 18))},
	{"suspend", "Suspended and resumed", onlyBaton, light, (*fleet).suspend,
		always(none(lost), none(repeated), none(trespassing), within(suspendTime, 3))},
	{"guest", "An official processor joins four", onlyBaton, light, (*fleet).admitOfficial,
		always(none(lost), within(guestServed, 45))},
	{"hot", "One instance's 4 of 16 partitions get 80% of the traffic", onlyBaton, site{partitions: 16, traffic: loadInterval}, shifting(hotSpot),
		always(none(lost), none(repeated), within(peakAfter, fairPeak), within(moved, 10), none(lateMoves))},
	{"zipf", "The traffic turns to Zipf's law", []side{baton, greedy}, site{traffic: loadInterval}, shifting(zipf),
		always(none(lost), none(repeated), within(peakAfter, fairPeak), within(moved, 10), none(lateMoves))},
	{"burst", "Even traffic with noise, and tenfold on one instance for " + burstLength.String(), onlyBaton, site{partitions: 16, traffic: loadInterval}, (*fleet).burst,
		always(none(lost), none(repeated), none(moved))},
}
