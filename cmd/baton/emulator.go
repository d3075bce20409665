package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/clean"
)

func (p *process) emulatorCommand() *cobra.Command {
	var o emulator.Options
	cmd := &cobra.Command{
		Use:   "emulator",
		Short: "Run an event hub and a checkpoint store in memory",
		Long: `Emulator runs an event hub and a Blob Storage account in memory until it gets a
signal. It prints the environment that points the other commands at it, as lines
that a shell can source. Its keys are no secret: keep it off untrusted networks.`,
		Example: "  baton emulator > baton.env &\n  . ./baton.env    # once the file is written",
		Args:    noArguments,
		RunE:    func(*cobra.Command, []string) error { return p.emulate(o) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&o.Partitions, "partitions", 4, "`number` of partitions")
	flags.StringVar(&o.Hub, "hub", "events", "event hub's `name`")
	flags.StringSliceVar(&o.ConsumerGroups, "groups", nil, "`names` of consumer groups besides $Default, with commas between")
	flags.StringVar(&o.Container, "container", "checkpoints", "checkpoint container's `name`")
	flags.StringVar(&o.Host, "host", "127.0.0.1", "`address` to listen on")
	flags.IntVar(&o.AMQPPort, "amqp-port", 0, "event hub's `port` (default: a free one)")
	flags.IntVar(&o.BlobPort, "blob-port", 0, "storage account's `port` (default: a free one)")
	return cmd
}

func (p *process) emulate(o emulator.Options) error {
	if o.Partitions < 1 {
		return fmt.Errorf("--partitions must be at least 1, but is %d", o.Partitions)
	}
	o.Hub, o.Host, o.Container = clean.Value(o.Hub), clean.Value(o.Host), strings.ToLower(clean.Value(o.Container))
	for i, group := range o.ConsumerGroups {
		o.ConsumerGroups[i] = clean.Value(group)
	}
	e, err := emulator.Start(&o)
	if err != nil {
		return err
	}
	// One write, so that a reader never sees a part.
	var script strings.Builder
	for _, pair := range e.Environment() {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&script, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	if _, err := io.WriteString(p.stdout, script.String()); err != nil {
		return errors.Join(err, e.Close())
	}
	p.notef("# event hub %q with %s at %s; Ctrl-C stops it and drops its data", e.HubName(), count(o.Partitions, "partition"), e.Namespace())
	<-p.stop.Done()
	return e.Close()
}
