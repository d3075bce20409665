package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/cmd/baton/internal/preflight"
	"github.com/ehbaton/baton/cmd/baton/internal/sender"
	"github.com/ehbaton/baton/cmd/baton/internal/settings"
	"github.com/ehbaton/baton/cmd/baton/internal/transport"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/clean"
)

func (p *process) sendCommand() *cobra.Command {
	var hub settings.Hub
	var key, partition, format string
	cmd := &cobra.Command{
		Use:   "send [FILE]",
		Short: "Send lines of text or JSON as events",
		Long: `Send sends each line of FILE, or of standard input, as one event. It skips empty
lines. With --key or --partition the events stay in order; with neither, the hub
spreads the batches over its partitions.

With --format json, each line is a whole event as consume and peek write it, or
as short as {"body":"text"}. Events with the same key stay in order.`,
		Example: "  seq 100 | baton send --partition 0\n  baton send --key customer-7 orders.jsonl\n  baton send --format json saved-events.jsonl",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var o sender.Options
			switch strings.ToLower(clean.Value(format)) {
			case "text":
			case "json":
				o.Format = sender.JSON
			default:
				return fmt.Errorf("--format must be text or json, but is %.40q", format)
			}
			if cmd.Flags().Changed("key") {
				o.Key = &key
			}
			if cmd.Flags().Changed("partition") {
				o.Partition = new(clean.Value(partition))
			}
			switch {
			case o.Key != nil && o.Partition != nil:
				return errors.New("give --key or --partition, not both: a key chooses the partition")
			case o.Key != nil && key == "":
				return errors.New("--key is empty")
			}
			return p.send(hub, o, append(args, standardInput)[0])
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "`form` of a line: text for a body, or json for a whole event")
	suggest(cmd, "format", "text", "json")
	cmd.Flags().StringVar(&key, "key", "", "partition `key` of every event")
	cmd.Flags().StringVar(&partition, "partition", "", "`id` of the partition to send to")
	p.addHubFlags(cmd, &hub)
	return cmd
}

func (p *process) send(hub settings.Hub, o sender.Options, name string) error {
	credential := preflight.NewCredential(p.signIn)
	target, err := hub.Target(p.access(credential))
	if err != nil {
		return err
	}
	input, closeInput, err := p.open(name)
	if err != nil {
		return err
	}
	defer closeInput()
	if o.Partitions, err = p.checkRoute(target, credential, o.Partition); err != nil {
		return err
	}
	s, err := sender.New(target, o)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(p.hurry, time.Second)
		defer cancel()
		_ = s.Close(ctx) // every batch is already acknowledged or reported
	}()

	if file, start, ok := rereadable(input); ok {
		if err = s.Check(p.stop, file); err == nil {
			_, err = file.Seek(start, io.SeekStart)
		}
		if err != nil {
			return fmt.Errorf("%w; nothing was sent", err)
		}
	}
	progress, err := s.Send(p.hurry, p.stop.Done(), input)
	if err != nil {
		return fmt.Errorf("%w; %s", err, describeUnfinished(progress))
	}
	if progress.Wrapped > 0 {
		p.notef("warning: %s from consume or peek went whole as the body; to send the events themselves, use --format json", count(progress.Wrapped, "line"))
	}
	if progress.Empty > 0 {
		p.notef("sent %s; skipped %s", count(progress.Events, "event"), count(progress.Empty, "empty line"))
	} else {
		p.notef("sent %s", count(progress.Events, "event"))
	}
	return nil
}

// checkRoute returns the hub's partitions.
func (p *process) checkRoute(target broker.Target, credential *preflight.Credential, partition *string) ([]string, error) {
	b := broker.New(target)
	defer hangUp(b)
	hub, err := preflight.Hub(p.stop, b, target, credential)
	if err != nil || partition == nil {
		return hub.Partitions, transport.Explain(err, target, p.getenv)
	}
	return hub.Partitions, hub.CheckPartition(*partition)
}

func describeUnfinished(progress sender.Progress) string {
	sent := fmt.Sprintf("sent %s, through line %d", count(progress.Events, "event"), progress.Through)
	switch {
	case progress.Unsure > 0 && progress.Events == 0:
		return fmt.Sprintf("lines 1 to %d may or may not have arrived, and nothing after them was sent", progress.Unsure)
	case progress.Unsure > 0:
		return fmt.Sprintf("%s; lines %d to %d may or may not have arrived, and nothing after them was sent", sent, progress.Through+1, progress.Unsure)
	case progress.Events == 0:
		return "nothing was sent"
	}
	return sent + ", and nothing after it"
}
