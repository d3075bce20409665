package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/emulator"
)

// maxLatency is the emulator's own limit, checked here so that the error names the flag.
const maxLatency = 3 * time.Second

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
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("store-latency") {
				o.StoreRoundTrip = o.BrokerRoundTrip
			}
			return p.emulate(o)
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.IntVar(&o.Partitions, "partitions", 4, "`number` of partitions")
	set.StringVar(&o.Hub, "hub", "events", "event hub's `name`")
	set.StringSliceVar(&o.ConsumerGroups, "groups", nil, "`names` of consumer groups besides $Default, with commas between")
	set.StringVar(&o.Container, "container", "checkpoints", "checkpoint container's `name`")
	set.StringVar(&o.Host, "host", "127.0.0.1", "`address` to listen on")
	set.IntVar(&o.AMQPPort, "amqp-port", 0, "event hub's `port` (default: a free one)")
	set.IntVar(&o.BlobPort, "blob-port", 0, "storage account's `port` (default: a free one)")
	flags.AddLatency(cmd, &o.BrokerRoundTrip, "latency", "round-trip `time` to the event hub and the storage account, such as 100ms")
	flags.AddLatency(cmd, &o.StoreRoundTrip, "store-latency", "round-trip `time` to the storage account (default: as --latency)")
	flags.AddSize(cmd, &o.Bandwidth, "bandwidth", "how much all readers together get in a second; one throughput unit is 2MB (default: no limit)")
	set.BoolVar(&o.TLS, "tls", false, "serve both over TLS, and print how to trust the self-signed certificate")
	set.BoolVar(&o.GeoReplicated, "geo-replicated", false, "report geo-replication, give opaque offsets and refuse integer ones")
	return cmd
}

func (p *process) emulate(o emulator.Options) error {
	switch {
	case o.Partitions < 1:
		return fmt.Errorf("--partitions must be at least 1, but is %d", o.Partitions)
	case o.BrokerRoundTrip < 0 || o.BrokerRoundTrip > maxLatency:
		return fmt.Errorf("--latency must be from 0 to %v, but is %v", maxLatency, o.BrokerRoundTrip)
	case o.StoreRoundTrip < 0 || o.StoreRoundTrip > maxLatency:
		return fmt.Errorf("--store-latency must be from 0 to %v, but is %v", maxLatency, o.StoreRoundTrip)
	}
	o.Container = strings.ToLower(o.Container)
	e, err := emulator.Start(&o)
	if err != nil {
		return err
	}
	err = p.advertise(e, o)
	return errors.Join(err, e.Close())
}

// advertise tells clients how to reach e, and keeps what they need until a signal comes.
func (p *process) advertise(e *emulator.Emulator, o emulator.Options) error {
	environment := e.Environment()
	if o.TLS {
		path, err := saveCertificate(e.CertificatePEM())
		if err != nil {
			return fmt.Errorf("saving the certificate for --tls in the temporary directory: %w", err)
		}
		defer func() { _ = os.Remove(path) }()
		environment = append(environment, "SSL_CERT_FILE="+path, "NODE_EXTRA_CA_CERTS="+path)
		p.Notef("# the certificate is in %s until this stops\n"+
			"# Node.js trusts it through the environment, and so do baton and other Go programs, except on macOS and Windows\n"+
			"# Python clients take the path as connection_verify; others need it in their trust store", terminal.Printable(path))
	}
	// One write, so that a reader never sees a part.
	var script strings.Builder
	for _, pair := range environment {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&script, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	if err := p.Print(script.String()); err != nil {
		return err
	}
	if o.BrokerRoundTrip > 0 || o.StoreRoundTrip > 0 {
		p.Notef("# a round trip takes %v to the event hub and %v to the storage account", o.BrokerRoundTrip, o.StoreRoundTrip)
	}
	if o.Bandwidth > 0 {
		p.Notef("# readers share %d bytes a second", o.Bandwidth)
	}
	p.Notef("# the hub's port serves WebSockets too: use --transport websockets, or add ;TransportType=AmqpWebSockets to the connection string")
	p.Notef("# event hub %q with %s at %s; Ctrl-C stops it and drops its data", e.HubName(), terminal.Count(o.Partitions, "partition"), e.Namespace())
	<-p.stop.Done()
	return nil
}

// saveCertificate returns the path of a new temporary file.
func saveCertificate(certificate []byte) (string, error) {
	file, err := os.CreateTemp("", "baton-emulator-*.pem")
	if err != nil {
		return "", err
	}
	_, err = file.Write(certificate)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
