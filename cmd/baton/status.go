package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/statusview"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/worker"
)

const (
	defaultWatchInterval = 2 * time.Second
	// resizePoll stands in for a signal that not every system has.
	resizePoll = 200 * time.Millisecond
)

type statusFlags struct {
	group       flags.Group
	watch, json bool
	interval    time.Duration
	paste       statusview.Paster
}

func (p *process) statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the members, and each partition's owner, lag and trouble",
		Long:  helpText("status"),
		Example: examples(
			"baton status --watch",
			"baton status --json | jq '[.partitions[].lag] | add'",
		),
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.paste = statusview.NewPaster(cmd.Flags())
			return p.withGroup(f.group, func(e preflight.Endpoints) error { return p.status(e, f) })
		},
	}
	cmd.Flags().BoolVar(&f.json, "json", false, "write JSON; with --watch, one object a line")
	cmd.Flags().BoolVar(&f.watch, "watch", false, "refresh again and again, until a signal")
	flags.AddDuration(cmd, &f.interval, "interval", "time between refreshes with --watch (default 2s)")
	p.getenv.AddGroup(cmd, &f.group)
	flags.AddForeignExpiry(cmd, &f.group.Timings.ForeignExpiry)
	return cmd
}

func (p *process) status(e preflight.Endpoints, f statusFlags) error {
	b := broker.NewMonitor(broker.New(e.Target))
	defer preflight.HangUp(b)
	for first := true; ; first = false {
		status, fetchErr := p.fetchStatus(e, b)
		if p.stop.Err() != nil {
			break
		}
		if f.watch && !f.json && fetchErr == nil && p.WritesToTerminal() && p.getenv("TERM") != "dumb" {
			return p.watchLive(f, status, func() (*admin.Status, error) { return p.fetchStatus(e, b) })
		}
		if status != nil {
			if err := p.showStatus(f, status, first); err != nil {
				return err
			}
		}
		// Only a failure of the first refresh suggests wrong settings, and ends a watch.
		if !f.watch || first && fetchErr != nil {
			return fetchErr
		}
		if fetchErr != nil {
			p.Report(fetchErr)
		}
		if !retry.Sleep(p.stop, cmp.Or(f.interval, defaultWatchInterval)) {
			break
		}
	}
	if f.watch {
		return nil
	}
	return worker.ErrInterrupted
}

// fetchStatus returns a status with its error if the store answered and the hub did not.
// It finds the group anew each time, since a fleet may start under any spelling.
func (p *process) fetchStatus(e preflight.Endpoints, b *broker.Monitor) (*admin.Status, error) {
	hub, storeErr := e.Reach(p.stop, b)
	if storeErr != nil || broker.IsSetup(hub.Err) {
		return nil, errors.Join(hub.Err, storeErr)
	}
	group, err := e.Group(p.stop, hub, nil)
	if err != nil {
		return nil, err
	}
	status, err := group.Status(p.stop)
	if status != nil && !slices.ContainsFunc(status.Partitions, hasPosition) {
		if lease := e.OlderLease(p.stop); lease != "" {
			status.Notes = append(status.Notes, "The group has no checkpoint, but "+lease+". "+preflight.ImportOlderLeases+".")
		}
	}
	return status, err
}

func hasPosition(p admin.Partition) bool {
	return p.Checkpoint != nil && (p.Checkpoint.Sequence >= 0 || p.Checkpoint.Offset != "")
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
	return p.Print(text)
}

// watchLive paints the terminal until a signal. It refreshes in the background, so that
// it follows a resize while a service keeps it waiting.
func (p *process) watchLive(f statusFlags, first *admin.Status, refresh func() (*admin.Status, error)) error {
	type result struct {
		status *admin.Status
		err    error
	}
	ctx, cancel := context.WithCancel(p.stop)
	var refreshing sync.WaitGroup
	defer refreshing.Wait()
	defer cancel()
	results := make(chan result)
	refreshing.Go(func() {
		for retry.Sleep(ctx, cmp.Or(f.interval, defaultWatchInterval)) {
			status, err := refresh()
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
		if size := terminal.ScreenOf(p.Unguarded); size != painted {
			painted = size
			if err := p.Print(size.Paint(view.Lines(size), p.getenv("NO_COLOR") == "")); err != nil {
				return err
			}
		}
		select {
		case r := <-results:
			if painted = (terminal.Screen{}); r.err != nil {
				r.err = errors.New(p.Err.Redact(r.err.Error()))
			}
			view.Observe(r.status, r.err, time.Now())
		case <-resize.C:
		case <-p.stop.Done():
		}
	}
	return nil
}
