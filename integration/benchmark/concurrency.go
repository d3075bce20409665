//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"
)

// keySize is how many bytes at the start of a body are its key.
const keySize = 2

func (b *bench) concurrency(ctx context.Context) ([]table, error) {
	const partitions, keys, atOnce, work = 4, 1000, 64, 5 * time.Millisecond
	// The spare events keep every partition busy until the last timed one.
	each := 2 * (b.warmUp + b.concurrentEvents/partitions)
	random, body := rand.New(rand.NewPCG(1, 2)), make([]byte, 100)
	r, err := startBacklog(site{partitions: partitions}, each, func(partition int) []byte {
		binary.BigEndian.PutUint16(body, uint16(random.IntN(keys/partitions)*partitions+partition))
		return body
	})
	if err != nil {
		return nil, err
	}
	defer r.stop()

	ours := &contender{name: fmt.Sprintf("Baton, Concurrency %d", atOnce), spec: spec{
		Side: baton, Partitions: partitions, PerEvent: true, Work: work, Concurrency: atOnce,
		WarmUp: b.warmUp * partitions, Timed: b.concurrentEvents,
	}}
	theirs := &contender{name: greedy.String() + ", in order", spec: spec{
		Side: greedy, Partitions: partitions, PerEvent: true, Work: work, Count: batchSize, Checkpoint: timerCheckpoint,
		WarmUp: 10 * partitions, Timed: b.inOrderEvents,
	}}
	b.compareOn(ctx, r, "concurrency", ours, theirs)

	figures := table{
		title: "A handler that waits for I/O",
		setUp: fmt.Sprintf("The handler sleeps %s for each event. %d keys are spread over %d partitions and drawn at random. Both sides checkpoint every %s.",
			work, keys, partitions, timerCheckpoint),
		header: []string{"Consumer", "Events a second"},
	}
	for _, c := range []*contender{ours, theirs} {
		figures.add(c.name, c.sample(trial.rate).format(whole))
	}
	targets := newVerdicts()
	targets.judge("Baton's rate over the official one", ours.sample(trial.rate).over(theirs.sample(trial.rate)), decimal, atLeast(30))
	return []table{figures, targets.table}, nil
}
