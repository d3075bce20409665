package processor

import (
	"context"
	"errors"
	"fmt"

	"github.com/ehbaton/baton/internal/place"
)

// ErrUnfinished matches the error of a run that stops before [Options.Until]. The error says
// which of these happened:
//
//   - The context ended, or the processor was stopped.
//   - A partition has been held, failed, suspended or cut short by a geo failover for 30 s. The
//     error names it. The other partitions are finished first, unless they wait for events to
//     be sent.
//   - A program that reads partition clients did not mark a partition's last events.
//
// An outage, or a call that hangs, is waited for without limit, so give a job's context a
// deadline.
var ErrUnfinished = errors.New("the run did not reach its end")

// Progress is how far the whole group has got on its way to [Options.Until]. It counts sequence
// numbers, so a number with no event counts too. A peer's work shows once it is saved.
type Progress struct {
	// Done counts the events finished since this run began. Its rate gives the time left.
	Done int64
	// Left counts the events still to finish. If the run ends at a time, it is an estimate that
	// leaves out events which are yet to be sent.
	Left int64
	// Unfinished lists the partitions that are not known to be at the end, in numeric order.
	Unfinished []string
}

func checkUntil(until *StartPosition) error {
	if until == nil {
		return nil
	}
	if err := place.Check(place.Place(*until)); err != nil {
		return fmt.Errorf("cannot end there: %w", err)
	}
	if until.place().Kind == place.Earliest {
		return errors.New("cannot end at the earliest event, since nothing comes before it: use the latest, a time or a sequence number")
	}
	return nil
}

// end stops a run that has reached Options.Until, or has met an obstacle.
func (p *Processor) end(obstacle error) {
	if obstacle != nil {
		p.stop(fmt.Errorf("%w: %w", ErrUnfinished, obstacle))
		return
	}
	p.finished.Store(true)
	p.stop(nil)
}

// result is the error of a run that has stopped with err. One that was to end at a place returns nil only from there.
func (p *Processor) result(ctx context.Context, err error) error {
	switch {
	case err != nil || p.options.Until == nil || p.finished.Load():
		return err
	case ctx.Err() != nil:
		return fmt.Errorf("%w: %w", ErrUnfinished, context.Cause(ctx))
	}
	return fmt.Errorf("%w: the processor was stopped", ErrUnfinished)
}
