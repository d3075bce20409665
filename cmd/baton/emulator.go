package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/emulator"
)

// maxLatency is the emulator's own limit, checked here so that the error names the flag.
const maxLatency = 3 * time.Second

const defaultEmulatedPartitions = 4

func (p *process) emulatorCommand() *cobra.Command {
	var o emulator.Options
	var addHubs []string
	cmd := &cobra.Command{
		Use:   "emulator",
		Short: "Run an event hub and a checkpoint store in memory",
		Long:  helpText("emulator"),
		Example: examples(
			"baton emulator > baton.env &",
			". ./baton.env    # once the file is written",
			"seq 100 | baton send --partition 0",
			"baton consume --max-events 10",
			"baton status",
			"",
			"baton emulator --hub orders --add-hub dead:1 --add-hub bills:8:audit,tax",
		),
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("store-latency") {
				o.StoreRoundTrip = o.BrokerRoundTrip
			}
			added, err := parseAddedHubs(addHubs)
			if err != nil {
				return err
			}
			return p.emulate(o, added)
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.IntVar(&o.Partitions, "partitions", defaultEmulatedPartitions, "first hub's `number` of partitions")
	set.StringVar(&o.Hub, "hub", "events", "first hub's `name`")
	set.StringSliceVar(&o.ConsumerGroups, "groups", nil, "`names` of the first hub's consumer groups besides $Default, with commas between")
	set.StringArrayVar(&addHubs, "add-hub", nil, "another `hub`, as name[:partitions[:groups]]; repeat for more (default: 4 partitions, only $Default)")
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

// addedHub is one value of --add-hub.
type addedHub struct {
	name string
	emulator.HubOptions
}

// parseAddedHubs leaves the names, and the most partitions, for the emulator to check.
func parseAddedHubs(values []string) ([]addedHub, error) {
	var hubs []addedHub
	for _, value := range values {
		name, rest, hasCount := strings.Cut(value, ":")
		count, groups, hasGroups := strings.Cut(rest, ":")
		hub := addedHub{name, emulator.HubOptions{Partitions: defaultEmulatedPartitions}}
		if strings.Contains(name, ",") {
			return nil, fmt.Errorf("--add-hub takes one hub, but is %q: repeat the flag for each", value)
		}
		if hasCount {
			var err error
			if hub.Partitions, err = strconv.Atoi(count); err != nil || hub.Partitions < 1 {
				return nil, fmt.Errorf("--add-hub is %q: use name[:partitions[:groups]] with at least 1 partition, such as invoices:8:billing,audit", value)
			}
		}
		if hasGroups {
			hub.ConsumerGroups = strings.Split(groups, ",")
		}
		hubs = append(hubs, hub)
	}
	return hubs, nil
}

func (p *process) emulate(o emulator.Options, added []addedHub) error {
	switch {
	case strings.Contains(o.Hub, ","):
		return fmt.Errorf("--hub takes one name, but is %q: give each further hub with --add-hub", o.Hub)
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
	for _, hub := range added {
		if _, err := e.AddHub(hub.name, &hub.HubOptions); err != nil {
			return errors.Join(fmt.Errorf("--add-hub: %w", err), e.Close())
		}
	}
	err = p.advertise(e, o, added)
	return errors.Join(err, e.Close())
}

// advertise tells clients how to reach e, and keeps what they need until a signal comes.
func (p *process) advertise(e *emulator.Emulator, o emulator.Options, added []addedHub) error {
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
	for _, hub := range added {
		p.Notef("# event hub %q with %s has the same connection string: use --hub %[1]s, or EVENTHUB_NAME=%[1]s", hub.name, terminal.Count(hub.Partitions, "partition"))
	}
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
