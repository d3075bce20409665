//go:build linux

package main

import (
	"errors"
	"sync"
	"time"

	"github.com/ehbaton/baton/emulator"
)

const (
	restScenario = "rest"
	month        = 30 * 24 * time.Hour
	// Dollars for 10,000 calls in the hot tier, from the examples in Azure's
	// guide to estimating Blob Storage costs. Current prices may differ.
	listOrPutPrice = 0.055
	otherPrice     = 0.0044
)

var (
	listRate        = metric{"List", decimal}
	setRate         = metric{"Set Metadata", decimal}
	otherRate       = metric{"Reads and other", decimal}
	requestRate     = metric{"Requests a second", decimal}
	monthlyPrice    = metric{"Dollars a month", decimal}
	checkpointRate  = metric{"Checkpoint requests a second", decimal}
	checkpointPrice = metric{"Their dollars a month", decimal}

	restMetrics = []metric{listRate, setRate, otherRate, requestRate, monthlyPrice, checkpointRate, checkpointPrice}
)

// awaitRest returns once a fleet of Baton's has not listed for a round.
func (f *fleet) awaitRest() error {
	lists, since := int64(0), time.Now()
	if f.side == baton && !await(f.ctx, time.Until(f.deadline), func() bool {
		if now := f.StoreStats().Calls[emulator.StoreList]; now != lists {
			lists, since = now, time.Now()
		}
		return time.Since(since) >= f.side.round()
	}) {
		return errors.Join(errors.New("the fleet did not come to rest"), f.failure())
	}
	return nil
}

func (f *fleet) rest() (figures, error) {
	if err := f.establish(); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var calls []emulator.StoreCall
	began := time.Now()
	f.InterceptStore(func(call emulator.StoreCall) emulator.StoreFault {
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, call)
		return healthyStore(call)
	})
	sleep(f.ctx, f.bench.restWindow)
	f.InterceptStore(healthyStore)
	window := time.Since(began)
	if err := f.failure(); err != nil {
		return nil, err
	}
	mu.Lock()
	defer mu.Unlock()
	return bill(calls, window), f.ctx.Err()
}

// bill turns the store calls of a window into rates and prices, with those on
// checkpoints apart.
func bill(calls []emulator.StoreCall, window time.Duration) figures {
	billed := figures{}
	for _, m := range restMetrics {
		billed[m] = 0
	}
	rate := 1 / window.Seconds()
	for _, call := range calls {
		price, kind := otherPrice, otherRate
		switch call.Operation {
		case emulator.StoreList:
			price, kind = listOrPutPrice, listRate
		case emulator.StorePut:
			price = listOrPutPrice
		case emulator.StoreSetMetadata:
			kind = setRate
		}
		monthly := rate * month.Seconds() * price / 10_000
		if isCheckpoint(call.Blob) {
			billed[checkpointRate] += rate
			billed[checkpointPrice] += monthly
			continue
		}
		billed[kind] += rate
		billed[requestRate] += rate
		billed[monthlyPrice] += monthly
	}
	return billed
}
