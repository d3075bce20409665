package processor

import (
	"context"
	"errors"
	"fmt"

	"github.com/ehbaton/baton/internal/place"
)

// ErrUnfinished is matched by the error of a run that stops before Options.Until: it was
// cancelled or shut down, or a partition is held, failed, suspended or cut short. The error says which.
var ErrUnfinished = errors.New("the run did not reach its end")

// Progress is how far the whole group has got on its way to Options.Until. It counts sequence
// numbers, so gaps count as events. A peer's work shows as it is saved.
type Progress struct {
	// Done counts the events finished since this run began. Its rate gives the time left.
	Done int64
	// Left counts those still to finish. For a time it is an estimate, which leaves out events that are yet to be sent.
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
