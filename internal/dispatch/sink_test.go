package dispatch

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
)

// flushFunc is a sink that keeps nothing.
type flushFunc func() error

func (flushFunc) Write(context.Context, *broker.Event) error { return nil }
func (f flushFunc) Flush(context.Context) error              { return f() }
func (flushFunc) Close() error                               { return nil }

func (r reading) into(t *testing.T, options Options[string], sink Sink) {
	dispatcher(t, options, nil, func(c *Config[string]) {
		c.OpenSink = func(context.Context, string) (Sink, error) { return sink, nil }
	}).Start(t.Context(), "0", r.Tenure)
}

func TestASinksEventsAreFinishedOnlyByAFlushThatSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mended atomic.Bool
		r := open(t, 3)
		r.into(t, Options[string]{FlushInterval: 10 * time.Second, FlushBytes: math.MaxInt64}, flushFunc(func() error {
			return map[bool]error{false: errSink}[mended.Load()]
		}))
		r.wantAfter(t, 9*time.Second, -1, records.Receiving)
		r.wantAfter(t, 1500*time.Millisecond, -1, records.Receiving)
		mended.Store(true)
		r.wantAfter(t, 5*time.Second, 2, records.Receiving)
	})
}

func TestEachFlushIsSavedBeforeTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var saved []int64
		r := open(t, 3)
		r.into(t, Options[string]{FlushInterval: time.Second}, flushFunc(func() error {
			saved = append(saved, new(tenure.History).Judge(r.Tenure, nil, timing.Default).Checkpoint.SequenceNumber)
			return nil
		}))
		if r.wantAfter(t, 2*time.Second, 2, records.Receiving); !slices.Equal(saved, []int64{-1, 0, 1}) {
			t.Errorf("the checkpoints at each flush were %v", saved)
		}
	})
}
