//go:build linux

package main

import (
	"slices"
	"time"
)

var (
	suspendTime = metric{"Time until suspend returns", seconds}
	trespassing = metric{"Partitions read while suspended", count}
	guestServed = metric{"Time until it has its share", seconds}
)

// crashNeighbours kills a member and both that watch its lease. Members watch those
// that follow them in order of owner id, which starts with the name.
func (f *fleet) crashNeighbours() (figures, error) {
	f.startTraffic()
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		if err := f.add(1, "--name", name); err != nil {
			return nil, err
		}
	}
	if err := f.ease(); err != nil {
		return nil, err
	}
	began := time.Now()
	for range 3 {
		f.dismiss().kill()
	}
	return f.finish(began, figures{evened: f.settle(began, f.side.round())})
}

// suspend keeps every partition suspended for a round. Its pause counts from the resumption.
func (f *fleet) suspend() (figures, error) {
	if err := f.establish(); err != nil {
		return nil, err
	}
	began := time.Now()
	if err := f.operate("suspend"); err != nil {
		return nil, err
	}
	measured := figures{suspendTime: time.Since(began).Seconds(), trespassing: 0}
	sleep(f.ctx, f.traffic) // for lines that are still in a pipe
	suspended := time.Now()
	sleep(f.ctx, f.side.round())
	for _, partition := range f.partitionIDs() {
		if f.ledger.timeToFlow([]string{partition}, suspended) != never {
			measured[trespassing]++
		}
	}
	resumed := time.Now()
	if err := f.operate("resume"); err != nil {
		return nil, err
	}
	measured[evened] = f.settle(resumed, f.side.round())
	return f.finish(resumed, measured)
}

func (f *fleet) operate(verb string) error {
	process, err := startProcess(f.ctx, command{path: f.bench.baton, args: []string{verb}, env: f.Environment()}, func([]byte) error { return nil })
	if err != nil {
		return err
	}
	return process.wait()
}

// admitOfficial adds a greedy official processor, which gives no hint of its arrival.
func (f *fleet) admitOfficial() (figures, error) {
	if err := f.establish("--group-path", f.groupPath()); err != nil {
		return nil, err
	}
	began := time.Now()
	if err := f.addOf(greedy, 1); err != nil {
		return nil, err
	}
	guest, measured := f.members[fleetSize].id, figures{guestServed: never}
	if await(f.ctx, time.Until(f.deadline), func() bool {
		its := slices.DeleteFunc(f.readers(), func(reader int) bool { return reader != guest })
		return len(its) >= len(f.partitionIDs())/len(f.members)
	}) {
		measured[guestServed] = time.Since(began).Seconds()
	}
	measured[evened] = f.settle(began, greedy.round())
	return f.finish(began, measured)
}
