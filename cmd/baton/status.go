package main

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	defaultWatchInterval = 2 * time.Second
	clearScreen          = "\x1b[H\x1b[2J"
)

type statusFlags struct {
	group       groupFlags
	watch, json bool
	interval    time.Duration
}

func (p *process) statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the group's members, and each partition's owner and lag",
		Long: `Status shows a consumer group's members, and each partition's owner, checkpoint,
end and lag. The fleet may run Baton or any official SDK. It writes nothing and
attaches no receiver.`,
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error { return p.status(f) },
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
		if text, err = statusJSON(status, !f.watch); err != nil {
			return err
		}
	case f.watch && writesToTerminal(p.stdout):
		text = clearScreen + statusText(status)
	case first:
		text = statusText(status)
	default:
		text = "\n" + statusText(status)
	}
	_, err := io.WriteString(p.stdout, text)
	return err
}
