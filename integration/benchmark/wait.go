//go:build linux

package main

import (
	"context"
	"time"
)

const pollInterval = 20 * time.Millisecond

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// await reports whether condition became true before limit passed or ctx ended.
func await(ctx context.Context, limit time.Duration, condition func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !condition() {
		if !sleep(ctx, pollInterval) {
			return false
		}
	}
	return true
}
