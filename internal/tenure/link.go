package tenure

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

// Why a tenure dropped its own link.
var (
	errReopen = errors.New("the link is to be opened anew")
	errMute   = errors.New("the link is silent although the partition has new events")
)

// setupRefusals is how many refusals in a row show a wrong setting, not a blip.
// They take over a second at the default timings.
const setupRefusals = 6

// linker keeps one link at a time feeding the buffer, and watches that it works.
type linker struct {
	*env
	gate    *gate
	buffer  *buffer
	hurry   retry.Signal // cuts a backoff short
	saveNow retry.Signal // the checkpoint lacks what a probe has found

	mu     sync.Mutex
	health health
}

func (l *linker) update(step func(*health)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	step(&l.health)
}

// check is [buffer.check] for a step that also needs the link's health.
func (l *linker) check(step func(*health, *cursor) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffer.check(func(at *cursor) error { return step(&l.health, at) })
}

func (l *linker) status() (copied health) {
	l.update(func(h *health) { copied = *h })
	return copied
}

// noteTrouble records a failure of the start or the link.
func (l *linker) noteTrouble(message string, err error, cutOff bool) {
	l.report(err)
	l.update(func(h *health) { h.trouble, h.cutOff = err, cutOff })
	l.warn(message, err)
}

// resetTrouble counts the last tenure's refusal as this one's trouble until a link
// works, or readiness would flap with each attempt.
func (l *linker) resetTrouble() { l.update(func(h *health) { h.trouble = l.previousRefusal() }) }

// requireCheck shuts out the application, and takes back the buffer and the link,
// until the store confirms the ownership.
func (l *linker) requireCheck() {
	l.gate.requireCheck()
	l.buffer.recall()
}

// linkEnd is how a link went.
type linkEnd struct {
	link broker.Link
	err  error
	// advanced says that it brought a new event, and lasted that it stayed attached for a while.
	advanced, lasted bool
}

// read runs one link after another until delivery stops.
func (l *linker) read() {
	backoff := l.backoff()
	atOnce, refusals := true, 0
	for {
		term, ok := l.gate.awaitTerm(l.gate.live)
		if !ok {
			return
		}
		end := l.attach(term)
		if l.gate.live.Err() != nil {
			return
		}
		if errors.Is(end.err, errReopen) || errors.Is(end.err, broker.ErrIdle) && end.lasted {
			continue
		}
		if err := l.diagnose(end); err != nil {
			l.gate.endFor(err)
			return
		}
		if refusals++; !broker.IsSetup(end.err) {
			refusals = 0
		} else if refusals >= setupRefusals && !l.proven.Load() {
			l.refused(end.err)
		}
		// Two readers with one owner level would take the link from each other
		// as fast as they can, so a steal never resets the backoff by itself.
		stolen := errors.Is(end.err, broker.ErrStolen)
		if end.lasted || end.advanced && !stolen {
			backoff.Reset()
			atOnce = !stolen
		}
		if !atOnce {
			retry.SleepOrWake(l.gate.live, backoff.Next(), l.hurry)
		}
		atOnce = false
	}
}

// attach runs one link.
func (l *linker) attach(term context.Context) (end linkEnd) {
	if end.err = l.gate.checkOwnership(l.gate.live); end.err == nil {
		end.link.OwnerLevel, end.err = l.fencingLevel(), l.findOldest()
	}
	if end.err != nil {
		return end
	}

	ctx, drop := context.WithCancelCause(l.gate.live)
	defer drop(nil)
	defer context.AfterFunc(term, func() { drop(errReopen) })()
	link, admitted := l.buffer.admit(drop)
	if !admitted || term.Err() != nil {
		return linkEnd{err: errReopen}
	}
	link.Partition = l.Partition
	l.update(func(h *health) {
		link.OwnerLevel, link.Replay = l.ownerLevel(h), h.replay
		h.level, h.replay = link.OwnerLevel, false
	})
	feed := &feed{linker: l, link: link, ctx: ctx, drop: drop}
	link.Attached = feed.attached
	link.Credit = func(left int) int { return l.buffer.credit(ctx, left) }
	drop(l.Broker.Stream(ctx, link, feed.accept))

	end = linkEnd{link: link, err: context.Cause(ctx), advanced: feed.advanced}
	l.update(func(h *health) { end.lasted = h.noteClosed(l.Timings, time.Now()) })
	return end
}

// fencingLevel is the owner level that keeps other readers out.
func (l *linker) fencingLevel() int64 { return *cmp.Or(l.OwnerLevel, &l.Epoch) }

// ownerLevel is zero, as an official processor's, while one needs that to join.
func (l *linker) ownerLevel(h *health) int64 {
	if l.OwnerLevel == nil && l.Lease.Yields() && !time.Now().Before(h.fenceUntil) {
		return 0
	}
	return l.fencingLevel()
}

// evict keeps a link that delivers nothing until ctx ends. An official processor
// goes on reading and checkpointing a partition that it has lost until its link is
// taken, and can do so too fast for the fence to get in.
func (l *linker) evict(ctx context.Context) {
	link := broker.Link{Partition: l.Partition, Sequence: -1, OwnerLevel: l.fencingLevel()}
	for backoff := l.backoff(); backoff.Wait(ctx); {
		err := l.Broker.Stream(ctx, link, func([]broker.Message) (int64, bool) {
			<-ctx.Done()
			return 0, false
		})
		l.Log.Debug("the link that evicts another writer ended", zap.Error(err))
	}
}
