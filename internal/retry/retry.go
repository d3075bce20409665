// Package retry spaces out repeated attempts.
package retry

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// Backoff doubles its delay from First up to Max. It is not safe for concurrent use.
type Backoff struct {
	First, Max time.Duration
	last       time.Duration
}

// Next returns the next delay, shortened by up to a fifth so that a fleet does
// not retry in step.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(b.First, 2*b.last), b.Max)
	return b.last - rand.N(b.last/5+1)
}

// Wait sleeps for the next delay, and reports whether ctx outlived it.
func (b *Backoff) Wait(ctx context.Context) bool { return Sleep(ctx, b.Next()) }

// Reset returns to the first delay.
func (b *Backoff) Reset() { b.last = 0 }

// Sleep waits for d, and reports whether ctx outlived it.
func Sleep(ctx context.Context, d time.Duration) bool { return SleepOrWake(ctx, d, nil) }

// SleepOrWake is [Sleep], cut short by a signal on wake.
func SleepOrWake(ctx context.Context, d time.Duration, wake Signal) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-wake:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// WaitFor waits up to d for a group, and reports whether it finished.
func WaitFor(group *sync.WaitGroup, d time.Duration) bool {
	busy, finish := context.WithCancel(context.Background())
	go func() {
		group.Wait()
		finish()
	}()
	return !Sleep(busy, d)
}

// Signal wakes one waiter. Signals sent while nobody waits merge into one.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Closed reports whether a channel that is only ever closed has been.
func Closed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
