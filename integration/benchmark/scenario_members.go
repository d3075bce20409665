//go:build linux

package main

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"
)

var (
	flowing    = metric{"Time until all deliver", seconds}
	bystanders = metric{"Moves away from live processes", count}
)

// establish starts the traffic and four members, and returns once they are at ease.
func (f *fleet) establish(args ...string) error {
	f.startTraffic()
	if err := f.add(fleetSize, args...); err != nil {
		return err
	}
	return f.ease()
}

// ease returns once the members have settled, and Baton's have begun to rest, at a
// random point in their rounds.
func (f *fleet) ease() error {
	if f.settle(time.Now(), f.side.round()) == never {
		return f.unsettled()
	}
	if err := f.awaitRest(); err != nil {
		return err
	}
	sleep(f.ctx, rand.N(f.side.round()))
	return nil
}

// startOne starts the traffic and then one member, and returns when that was.
func (f *fleet) startOne(args ...string) (time.Time, error) {
	f.startTraffic()
	sleep(f.ctx, 2*f.traffic) // so that an event is waiting
	began := time.Now()
	return began, f.add(1, args...)
}

func (f *fleet) coldStart() (figures, error) {
	began, err := f.startOne()
	if err != nil {
		return nil, err
	}
	even := f.settle(began, 0)
	return f.finish(began, figures{evened: even, flowing: f.ledger.timeToFlow(f.partitionIDs(), began)})
}

func (f *fleet) join() (figures, error) {
	if err := f.establish(); err != nil {
		return nil, err
	}
	began := time.Now()
	if err := f.add(1); err != nil {
		return nil, err
	}
	return f.finish(began, figures{evened: f.settle(began, f.side.round())})
}

// deploy replaces each member: it starts a new one, sends the oldest SIGTERM, and
// waits for that to exit and the fleet to be even. Its time to even is that of
// the whole deploy.
func (f *fleet) deploy() (figures, error) {
	if err := f.establish(); err != nil {
		return nil, err
	}
	began := time.Now()
	for range fleetSize {
		if err := f.add(1); err != nil {
			return nil, err
		}
		sleep(f.ctx, time.Second) // an orchestrator waits for the new process to be ready
		old := f.dismiss()
		old.signal(syscall.SIGTERM)
		if err := old.wait(); err != nil {
			return nil, err
		}
		f.settle(began, 0)
	}
	return f.finish(began, figures{evened: f.settle(began, f.side.round())})
}

func (f *fleet) crash() (figures, error) {
	if err := f.establish(); err != nil {
		return nil, err
	}
	began, victim := time.Now(), f.dismiss()
	victim.kill()
	even := f.settle(began, f.side.round())
	others := slices.DeleteFunc(f.ledger.movesSince(began), func(m move) bool { return m.from == victim.id })
	return f.finish(began, figures{evened: even, bystanders: float64(len(others))})
}

// crashAtLatest sends every event after the first owner's crash, so that a next
// owner that started at "latest" again would lose those sent before its claim.
func (f *fleet) crashAtLatest() (figures, error) {
	if err := f.add(1, "--start", "latest"); err != nil {
		return nil, err
	}
	partitions := len(f.partitionIDs())
	attached := func() bool { return linksEven(f.Links(), partitions, 1) }
	if await(f.ctx, time.Until(f.deadline), func() bool { return attached() || f.failure() != nil }); !attached() {
		return nil, f.unsettled()
	}
	began := time.Now()
	f.dismiss().kill()
	f.startTraffic()
	if err := f.add(1, "--start", "latest"); err != nil {
		return nil, err
	}
	return f.finish(began, figures{evened: f.settle(began, 0)})
}
