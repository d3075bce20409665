package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/statusview"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	defaultWatchInterval = 2 * time.Second
	// resizePoll stands in for a signal that not every system has.
	resizePoll = 200 * time.Millisecond
)

type statusFlags struct {
	group       groupFlags
	watch, json bool
	interval    time.Duration
	paste       statusview.Paster
}

func (p *process) statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the group's members, and each partition's owner, lag and trouble",
		Long: `Status shows a consumer group's members, and each partition's owner, checkpoint,
end and lag. For a partition that is held, stalled, unowned or suspended it says
why, since when and what would mend it. The fleet may run Baton or any official
SDK. It writes nothing and attaches no receiver.

On a terminal, --watch is a live view with rates and the time to catch up.`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.paste = statusview.NewPaster(cmd.Flags())
			return p.status(f)
		},
	}
	cmd.Flags().BoolVar(&f.json, "json", false, "write JSON; with --watch, one object a line")
	cmd.Flags().BoolVar(&f.watch, "watch", false, "look again and again, until a signal")
	addInterval(cmd, &f.interval, "interval", "time between looks with --watch (default 2s)")
	p.addGroupFlags(cmd, &f.group)
	addForeignExpiry(cmd, &f.group.foreignExpiry)
	return cmd
}

func (p *process) status(f statusFlags) error {
	e, err := p.endpoints(f.group)
	if err != nil {
		return err
	}
	b := broker.NewMonitor(broker.New(e.target))
	defer hangUp(b)
	for first := true; ; first = false {
		status, lookErr := p.look(e, f.group, b)
		if p.stop.Err() != nil {
			break
		}
		if f.watch && !f.json && lookErr == nil && writesToTerminal(p.stdout) && p.getenv("TERM") != "dumb" {
			return p.watchLive(f, status, func() (*admin.Status, error) { return p.look(e, f.group, b) })
		}
		if status != nil {
			if err := p.showStatus(f, status, first); err != nil {
				return err
			}
		}
		// Only the first look can be put down to the settings.
		if !f.watch || first && lookErr != nil {
			return lookErr
		}
		if lookErr != nil {
			p.report(lookErr)
		}
		if !retry.Sleep(p.stop, cmp.Or(f.interval, defaultWatchInterval)) {
			break
		}
	}
	if f.watch {
		return nil
	}
	return errInterrupted
}

// look returns a status with its error if the store answered and the hub did not.
// It finds the group anew each time, since a fleet may start under any spelling.
func (p *process) look(e endpoints, flags groupFlags, b *broker.Monitor) (*admin.Status, error) {
	hub, hubErr, storeErr := e.reach(p.stop, b)
	if storeErr != nil || broker.IsSetup(hubErr) {
		return nil, errors.Join(hubErr, storeErr)
	}
	group, err := e.group(p.stop, flags, reached{b, hub, hubErr}, nil)
	if err != nil {
		return nil, err
	}
	status, err := group.Status(p.stop)
	if status != nil && !slices.ContainsFunc(status.Partitions, hasPosition) {
		if advice := e.legacyAdvice(p.stop); advice != "" {
			status.Notes = append(status.Notes, advice)
		}
	}
	return status, err
}

func (p *process) showStatus(f statusFlags, status *admin.Status, first bool) error {
	var text string
	switch {
	case f.json:
		var err error
		if text, err = statusview.JSON(status, !f.watch); err != nil {
			return err
		}
	case first:
		text = statusview.Text(status, f.paste)
	default:
		text = "\n" + statusview.Text(status, f.paste)
	}
	_, err := io.WriteString(p.stdout, text)
	return err
}

// watchLive paints the terminal until a signal. It looks in the background, so that
// it follows a resize while a service keeps it waiting.
func (p *process) watchLive(f statusFlags, first *admin.Status, look func() (*admin.Status, error)) error {
	type result struct {
		status *admin.Status
		err    error
	}
	ctx, cancel := context.WithCancel(p.stop)
	var looking sync.WaitGroup
	defer looking.Wait()
	defer cancel()
	results := make(chan result)
	looking.Go(func() {
		for retry.Sleep(ctx, cmp.Or(f.interval, defaultWatchInterval)) {
			status, err := look()
			select {
			case results <- result{status, err}:
			case <-ctx.Done():
			}
		}
	})

	view := statusview.Live{Paster: f.paste}
	view.Observe(first, nil, time.Now())
	resize := time.NewTicker(resizePoll)
	defer resize.Stop()
	var painted terminal.Screen // zero when there is news
	for p.stop.Err() == nil {
		if size := terminal.ScreenOf(direct(p.stdout)); size != painted {
			painted = size
			if _, err := io.WriteString(p.stdout, size.Paint(view.Lines(size), p.getenv("NO_COLOR") == "")); err != nil {
				return err
			}
		}
		select {
		case r := <-results:
			if painted = (terminal.Screen{}); r.err != nil {
				r.err = errors.New(p.notes.redact(r.err.Error()))
			}
			view.Observe(r.status, r.err, time.Now())
		case <-resize.C:
		case <-p.stop.Done():
		}
	}
	return nil
}
