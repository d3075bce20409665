package broker

import (
	"context"
	"errors"
	"time"
)

// ErrNoEvent ends a [Read] on a link that fell silent. Only time tells a slow or mute link
// from one that has nothing but unused sequence numbers ahead.
var ErrNoEvent = errors.New("no event came")

// nextEventWait is how long a link that has brought an event may take over the next.
const nextEventWait = 3 * time.Second

// Read attaches a link just to fetch a few events. It returns once it has count of them, or
// has seen the one with the sequence number last. The first may take up to patience. With an
// error it returns the events that came before.
func Read(ctx context.Context, b Broker, link Link, count int, last int64, patience time.Duration) ([]Message, error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	silence := time.AfterFunc(patience, func() { end(ErrNoEvent) })
	defer silence.Stop()

	var read []Message
	done := count == 0
	link.Credit = func(int) int { return count - len(read) }
	link.Attached = func() error {
		if done {
			return errEnough
		}
		return nil
	}
	err := b.Stream(ctx, link, func(messages []Message) (int64, bool) {
		silence.Reset(nextEventWait)
		for _, m := range messages {
			if !done && m.SequenceNumber > link.Sequence && !m.Precedes(link.Time) {
				read = append(read, m)
			}
			done = done || len(read) == count || m.SequenceNumber >= last
		}
		return 0, !done
	})
	switch {
	case errors.Is(err, errEnough), done && count > 0:
		return read, nil
	case ctx.Err() != nil:
		return read, context.Cause(ctx)
	}
	return read, err
}

// errEnough ends a read of no events as soon as the hub has accepted the link.
var errEnough = errors.New("the link was accepted")
