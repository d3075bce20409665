package admin

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ehbaton/baton/internal/connect"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/ownership"
)

// The first heartbeat lands within milliseconds, but a release or an expulsion takes seconds.
const (
	firstPollDelay   = 10 * time.Millisecond
	longestPollDelay = 300 * time.Millisecond
)

var (
	errResumed   = errors.New("somebody resumed the partition meanwhile")
	errContended = errors.New("another writer keeps changing the record")
)

// final reports whether trying again would only meet the same refusal.
func final(err error) bool {
	_, live := errors.AsType[*LiveError](err)
	_, incapable := errors.AsType[*IncapableError](err)
	return live || incapable || errors.Is(err, ErrBusy) || errors.Is(err, errResumed) || errors.Is(err, ownership.ErrLapsed) || connect.IsSetup(err)
}

// poll calls try until it is done or refused, or ctx ends.
func poll(ctx context.Context, try func() (done bool, err error)) error {
	for backoff := (retry.Backoff{First: firstPollDelay, Max: longestPollDelay}); ; {
		done, err := try()
		if done || final(err) {
			return err
		}
		if !backoff.Wait(ctx) {
			if errors.Is(err, ctx.Err()) {
				err = nil
			}
			return errors.Join(context.Cause(ctx), err)
		}
	}
}

// persist is poll for a few attempts. Each starts with a read, so it finds a write
// that landed with its reply lost.
func persist(ctx context.Context, try func() (done bool, err error)) error {
	attempts := 0
	return poll(ctx, func() (bool, error) {
		done, err := try()
		if attempts++; !done && attempts > writeAttempts {
			return true, cmp.Or(err, errContended)
		}
		return done, err
	})
}

// list outlasts a passing fault, for a command that has a partition waiting on it.
func (g *Group) list(ctx context.Context) (snapshot records.Snapshot, err error) {
	err = persist(ctx, func() (_ bool, err error) {
		snapshot, err = g.records.List(ctx)
		return err == nil, err
	})
	return snapshot, err
}
