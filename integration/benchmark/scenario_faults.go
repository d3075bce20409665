//go:build linux

package main

import (
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/ehbaton/baton/emulator"
)

const (
	outageLength = 25 * time.Second
	// afterOutage outlasts the extra lease that members grant each other.
	afterOutage     = 20 * time.Second
	linkFaults      = 10
	linkFaultPeriod = 2500 * time.Millisecond
	addedPartitions = 4
)

var (
	rewinds  = metric{"Checkpoints that went back", count}
	stale    = metric{"Events from its old tenures", count}
	rejoined = metric{"Processes that rejoined", count}
)

// freeze stops a member until the others have its partitions, and then wakes it.
// Its time to even counts from the waking.
func (f *fleet) freeze() (figures, error) {
	if err := f.establish(); err != nil {
		return nil, err
	}
	stopWatching := watchCheckpoints(f.ctx, f.endpoints())
	began, sleeper := time.Now(), f.dismiss()
	sleeper.signal(syscall.SIGSTOP)
	if f.settle(began, f.side.round()) == never {
		return nil, f.unsettled()
	}
	woken := time.Now()
	sleeper.signal(syscall.SIGCONT)
	f.members = append(f.members, sleeper)
	measured := figures{evened: f.settle(woken, f.side.round()), rejoined: 0}
	if measured[evened] != never {
		measured[rejoined] = 1
	}
	// The others have delivered all that its old links held, so any of it is a repeat.
	old := slices.DeleteFunc(f.ledger.repeatsSince(woken), func(d delivery) bool { return d.worker != sleeper.id })
	measured[stale] = float64(len(old))
	back, err := stopWatching()
	if err != nil {
		return nil, err
	}
	measured[rewinds] = float64(back)
	return f.finish(began, measured)
}

// outage counts its time until all deliver from the store's return.
func (f *fleet) outage() (figures, error) {
	if err := f.establish(); err != nil {
		return nil, err
	}
	began := time.Now()
	f.InterceptStore(func(emulator.StoreCall) emulator.StoreFault {
		return emulator.StoreFault{Delay: storeLatency, Status: http.StatusServiceUnavailable}
	})
	sleep(f.ctx, outageLength)
	f.InterceptStore(healthyStore)
	returned := time.Now()
	f.settle(began, afterOutage)
	return f.finish(began, figures{flowing: f.ledger.timeToFlow(f.partitionIDs(), returned)})
}

// breakLinks detaches every link and drops every connection, by turns.
func (f *fleet) breakLinks() (figures, error) {
	if err := f.establish(); err != nil {
		return nil, err
	}
	began := time.Now()
	for i := range linkFaults {
		if i%2 == 0 {
			f.DetachLinks("")
		} else {
			f.DropConnections()
		}
		sleep(f.ctx, linkFaultPeriod)
	}
	f.settle(began, f.side.round())
	return f.finish(began, figures{})
}

func (f *fleet) grow() (figures, error) {
	if err := f.establish(); err != nil {
		return nil, err
	}
	began := time.Now()
	if err := f.AddPartitions(addedPartitions); err != nil {
		return nil, err
	}
	f.partitions.Add(addedPartitions)
	even := f.settle(began, f.side.round())
	return f.finish(began, figures{evened: even, flowing: f.ledger.timeToFlow(f.partitionIDs(), began)})
}
