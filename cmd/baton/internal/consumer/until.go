package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/ehbaton/baton/processor"
)

// notBegun is the result of a run that ends before it joins. With --until, a signal is a failure too.
func (o Options) notBegun(stop context.Context, err error) error {
	if err == nil && o.Until != nil {
		return fmt.Errorf("%w: %w before any partition was read", processor.ErrUnfinished, context.Cause(stop))
	}
	return err
}

// nameUnfinished adds to the error of a run with --until what is left to do.
func nameUnfinished(stop context.Context, instance *processor.Processor, err error) error {
	if !errors.Is(err, processor.ErrUnfinished) {
		return err
	}
	left := "every partition"
	if p := instance.Status().Progress; p != nil && len(p.Unfinished) > 0 {
		left = english.PluralWord(len(p.Unfinished), "partition", "") + " " + strings.Join(p.Unfinished, ",")
	}
	heading := "Unfinished"
	if stop.Err() != nil {
		heading = "Unfinished at the signal"
	}
	return fmt.Errorf("%w\n%s: %s. The next run goes on from the checkpoints", err, heading, left)
}
