package broker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/ehbaton/baton/internal/retry"
)

const (
	// RequestSpacing paces partition requests at 20 a second. The service allows
	// a namespace 50.
	RequestSpacing = 50 * time.Millisecond
	requestBurst   = 10
)

// Health is what the latest hub requests say about reaching the broker.
type Health struct {
	Err          error     // of the latest request; nil if the broker answered
	FailingSince time.Time // start of the current run of failures
	LastFailure  time.Time
	LastSuccess  time.Time
}

// Monitor is a [Broker] that shares and paces management requests, and remembers
// what they showed.
type Monitor struct {
	Broker
	// Trouble is raised when the broker may have become unreachable.
	Trouble retry.Signal
	pace    *rate.Limiter // of partition requests

	sent     atomic.Int64        // numbers the hub requests
	asking   *semaphore.Weighted // held during a hub request; guards the next three, which describe the last one that ended
	answered int64
	askedAt  time.Time
	hubErr   error

	mu     sync.Mutex
	hub    Hub
	health Health
}

// NewMonitor wraps b.
func NewMonitor(b Broker) *Monitor {
	return &Monitor{Broker: b, Trouble: retry.NewSignal(), asking: semaphore.NewWeighted(1), pace: rate.NewLimiter(rate.Every(RequestSpacing), requestBurst)}
}

// Known returns the latest description of the hub, and the broker's health.
func (m *Monitor) Known() (Hub, Health) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.hub, m.health
}

// Hub returns the answer to a request that was sent after the call began, since an earlier one
// could describe a hub that has just been replaced. Callers that wait together share one. With
// an error it returns the last description that it had.
func (m *Monitor) Hub(ctx context.Context) (Hub, error) {
	called := m.sent.Load()
	if err := m.asking.Acquire(ctx, 1); err != nil {
		hub, _ := m.Known()
		return hub, err
	}
	defer m.asking.Release(1)

	known, _ := m.Known()
	if m.answered > called {
		return known, m.hubErr
	}
	if !retry.Sleep(ctx, time.Until(m.askedAt.Add(RequestSpacing))) {
		return known, ctx.Err()
	}
	asked, number := time.Now(), m.sent.Add(1)
	hub, err := m.Broker.Hub(ctx)
	if ctx.Err() != nil {
		return known, ctx.Err()
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.answered, m.askedAt, m.hubErr = number, asked, err
	if err == nil {
		m.hub = hub
	}
	if err == nil || errors.Is(err, ErrBusy) {
		m.health = Health{LastFailure: m.health.LastFailure, LastSuccess: time.Now()}
	} else {
		if m.health.Err == nil {
			m.health.FailingSince = asked
			m.Trouble.Raise()
		}
		m.health.Err, m.health.LastFailure = err, time.Now()
	}
	return m.hub, err
}

// Partition asks the broker when the pace allows.
func (m *Monitor) Partition(ctx context.Context, id string) (Partition, error) {
	// The limiter's Wait would fail early for a caller with a deadline, with an error of its own.
	if !retry.Sleep(ctx, m.pace.Reserve().Delay()) {
		return Partition{}, ctx.Err()
	}
	p, err := m.Broker.Partition(ctx, id)
	if err != nil && ctx.Err() == nil {
		m.Trouble.Raise()
	}
	return p, err
}

// Stream raises Trouble if a link is lost.
func (m *Monitor) Stream(ctx context.Context, link Link, sink Sink) error {
	err := m.Broker.Stream(ctx, link, sink)
	if ctx.Err() == nil && !errors.Is(err, ErrStolen) {
		m.Trouble.Raise()
	}
	return err
}
