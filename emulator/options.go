package emulator

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ehbaton/baton/emulator/internal/blobstore"
	"github.com/ehbaton/baton/emulator/internal/broker"
)

const (
	defaultHost       = "127.0.0.1"
	defaultGroup      = "$Default"
	defaultPartitions = 4
	maxPageSize       = 5000
	nameRule          = "up to 256 letters and digits, with '.', '_' or '-' between them"
	// maxRoundTrip leaves room for a handshake within the servers' timeouts.
	maxRoundTrip = 3 * time.Second
)

var entityName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,254}[A-Za-z0-9])?$`)

// Options configures an emulator. The zero value of a field means its default.
// Hub, Partitions and ConsumerGroups describe the first hub. The rest hold for all hubs.
type Options struct {
	// Host is the address to listen on. The emulator's keys are public, so keep it
	// off untrusted networks. Default: 127.0.0.1.
	Host string
	// AMQPPort and BlobPort are the ports to listen on. Default: free ports.
	AMQPPort, BlobPort int
	// Hub is the name of the first event hub. Default: "events".
	Hub string
	// Partitions is the number of partitions, at most 1,024. Their ids are "0", "1"
	// and so on. Default: 4.
	Partitions int
	// ConsumerGroups names the groups that exist besides $Default. Default: none.
	ConsumerGroups []string
	// Container is a blob container that exists from the start. Default: "checkpoints".
	Container string
	// RetainEvents is how many events a partition holds before it drops its
	// oldest. Default: 1,000,000.
	RetainEvents int
	// RetainBytes is how many bytes of encoded events a partition holds before it
	// drops its oldest. The newest event is always kept. Default: 256 MiB.
	RetainBytes int64
	// TLS serves AMQP over TLS and Blob over HTTPS, with a self-signed
	// certificate that Emulator.TLSConfig trusts and Emulator.CertificatePEM
	// returns. The SDKs send the tokens of a token credential only over TLS.
	// Default: off.
	TLS bool
	// Tokens lists the only bearer tokens accepted; others get status 401.
	// Default: any token is accepted. Shared keys are always checked.
	Tokens []string
	// GeoReplicated makes every hub report geo-replication, give opaque offsets
	// and refuse integer ones. Default: off.
	GeoReplicated bool
	// BlobPageSize is the most entries in a page of List Blobs. Default and
	// maximum: 5,000.
	BlobPageSize int
	// BrokerRoundTrip and StoreRoundTrip are the network's round-trip times to
	// the event hubs and to the storage account. Each byte travels for half of
	// that in either direction, and a new connection costs one more round trip.
	// Order and throughput are kept, and the methods of Emulator and Hub are not
	// delayed. Each is at most 3 s. Default: none.
	BrokerRoundTrip, StoreRoundTrip time.Duration
	// Bandwidth limits the delivery of events, in bytes a second over all
	// connections. One throughput unit gives 2,000,000. Receivers that have credit
	// take turns, an event each, and nothing else is slowed. Default: no limit.
	Bandwidth int64
	// ChannelMax is the highest channel number that a connection may use, so it can
	// have one session more than that. A client that goes higher loses its
	// connection, with amqp:connection:framing-error. Default: 8,191.
	ChannelMax uint16
}

// resolve returns a checked copy of the options, with the defaults filled in.
func resolve(options *Options) (Options, error) {
	var o Options
	if options != nil {
		o = *options
	}
	o.Host = cmp.Or(o.Host, defaultHost)
	o.Hub = cmp.Or(o.Hub, "events")
	o.Partitions = cmp.Or(o.Partitions, defaultPartitions)
	o.Container = cmp.Or(o.Container, "checkpoints")
	o.RetainEvents = cmp.Or(o.RetainEvents, 1_000_000)
	o.RetainBytes = cmp.Or(o.RetainBytes, 256<<20)
	o.BlobPageSize = cmp.Or(o.BlobPageSize, maxPageSize)
	o.ChannelMax = cmp.Or(o.ChannelMax, 8191)
	o.Tokens = slices.Clone(o.Tokens)
	return o, o.validate()
}

func (o Options) validate() error {
	switch {
	case !entityName.MatchString(o.Hub):
		return fmt.Errorf("emulator: Hub is %q: use %s", o.Hub, nameRule)
	case !blobstore.ValidContainerName(o.Container):
		return fmt.Errorf("emulator: Container is %q: use 3 to 63 lower-case letters and digits, with single hyphens between them", o.Container)
	case o.RetainEvents < 0 || o.RetainBytes < 0:
		return fmt.Errorf("emulator: RetainEvents is %d and RetainBytes is %d: neither may be negative", o.RetainEvents, o.RetainBytes)
	case o.BlobPageSize < 1 || o.BlobPageSize > maxPageSize:
		return fmt.Errorf("emulator: BlobPageSize is %d: use 1 to %d", o.BlobPageSize, maxPageSize)
	case o.Bandwidth < 0:
		return fmt.Errorf("emulator: Bandwidth is %d: it may not be negative", o.Bandwidth)
	case o.BrokerRoundTrip < 0 || o.BrokerRoundTrip > maxRoundTrip:
		return fmt.Errorf("emulator: BrokerRoundTrip is %v: use 0 to %v", o.BrokerRoundTrip, maxRoundTrip)
	case o.StoreRoundTrip < 0 || o.StoreRoundTrip > maxRoundTrip:
		return fmt.Errorf("emulator: StoreRoundTrip is %v: use 0 to %v", o.StoreRoundTrip, maxRoundTrip)
	}
	if err := o.firstHub().validate(); err != nil {
		return fmt.Errorf("emulator: %w", err)
	}
	return nil
}

func (o Options) firstHub() *HubOptions {
	return &HubOptions{Partitions: o.Partitions, ConsumerGroups: o.ConsumerGroups}
}

// HubOptions configures a hub for [Emulator.AddHub]. The zero value of a field means its
// default, whatever the first hub has.
type HubOptions struct {
	// Partitions is the number of partitions, at most 1,024. Default: 4.
	Partitions int
	// ConsumerGroups names the groups that exist besides $Default. Default: none.
	ConsumerGroups []string
}

// resolveHub checks a hub's name, and returns a checked copy of its options with the defaults filled in.
func resolveHub(name string, options *HubOptions) (HubOptions, error) {
	var o HubOptions
	if options != nil {
		o = *options
	}
	if !entityName.MatchString(name) {
		return o, fmt.Errorf("the name is not valid: use %s", nameRule)
	}
	o.Partitions = cmp.Or(o.Partitions, defaultPartitions)
	return o, o.validate()
}

func (o HubOptions) validate() error {
	if o.Partitions < 1 || o.Partitions > broker.MaxPartitions {
		return fmt.Errorf("Partitions is %d: use 1 to %d", o.Partitions, broker.MaxPartitions) //nolint:staticcheck // the capital is a field's
	}
	for _, group := range o.ConsumerGroups {
		if !entityName.MatchString(group) && !strings.EqualFold(group, defaultGroup) {
			return fmt.Errorf("ConsumerGroups holds %q: use %s", group, nameRule)
		}
	}
	return nil
}
