package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/settings"
	"github.com/ehbaton/baton/internal/clean"
)

// variable is a flag that falls back to the environment. The flag has no default,
// since help would print it.
type variable struct {
	value             *string
	flag, name, usage string
}

// choices are what a shell completes for a variable's flag.
var choices = map[string][]string{"transport": {"amqp", "websockets"}}

func (p *process) addVariables(cmd *cobra.Command, variables ...variable) {
	cmd.Flags().SortFlags = false
	for _, v := range variables {
		cmd.Flags().StringVar(v.value, v.flag, "", v.usage+" ($"+v.name+")")
		*v.value = p.getenv(v.name)
		suggest(cmd, v.flag, choices[v.flag]...)
	}
}

func (p *process) addHubFlags(cmd *cobra.Command, hub *settings.Hub) {
	p.addVariables(cmd,
		variable{&hub.ConnectionString, "connection-string", "EVENTHUB_CONNECTION_STRING", "Event Hubs connection string"},
		variable{&hub.Namespace, "namespace", "EVENTHUB_NAMESPACE", "namespace's `host`, to sign in with an Azure identity"},
		variable{&hub.Name, "hub", "EVENTHUB_NAME", "event hub's `name`"},
		variable{&hub.Transport, "transport", "EVENTHUB_TRANSPORT", "`protocol` to the hub: amqp, or websockets for port 443 and HTTPS_PROXY"},
	)
}

// groupFlags name a consumer group and its checkpoint store.
type groupFlags struct {
	hub         settings.Hub
	storage     settings.Storage
	postgresURL string
	path        string
	// These are zero unless the command adds their flags and they are set.
	foreignExpiry, drainTimeout time.Duration
	force                       force
}

func (p *process) addGroupFlags(cmd *cobra.Command, g *groupFlags) {
	p.addHubFlags(cmd, &g.hub)
	p.addVariables(cmd,
		variable{&g.hub.ConsumerGroup, "consumer-group", "EVENTHUB_CONSUMER_GROUP", "consumer group's `name`, if not $Default"},
		variable{&g.storage.ConnectionString, "storage-connection-string", "CHECKPOINTSTORE_STORAGE_CONNECTION_STRING", "storage account's connection string"},
		variable{&g.storage.Endpoint, "storage-endpoint", "CHECKPOINTSTORE_STORAGE_ENDPOINT", "Blob service's `URL`, with a SAS or to sign in with an Azure identity"},
		variable{&g.storage.Container, "container", "CHECKPOINTSTORE_STORAGE_CONTAINER_NAME", "checkpoint container's `name`"},
		variable{&g.postgresURL, "postgres-url", "CHECKPOINTSTORE_POSTGRES_URL", "PostgreSQL database's `URL`, in place of a container"},
	)
	cmd.Flags().StringVar(&g.path, "group-path", "", "`namespace/hub/group` in the letter case to use in the store")
}

// interval is a duration above zero. It stays zero until set, so the default
// stays with the code that uses it.
type interval time.Duration

func addInterval(cmd *cobra.Command, value *time.Duration, flag, usage string) {
	cmd.Flags().Var((*interval)(value), flag, usage)
	suggest(cmd, flag)
}

func (i *interval) Type() string { return "duration" }

func (i *interval) String() string {
	if *i == 0 {
		return ""
	}
	return time.Duration(*i).String()
}

func (i *interval) Set(text string) error {
	d, err := settings.ParseDuration(text)
	if err != nil {
		return err
	}
	if d <= 0 {
		return errors.New("use a duration above zero, such as 500ms, 15s or 2m")
	}
	*i = interval(d)
	return nil
}

// place is a flag for earliest, latest, a time, an age such as -1h, or sequence:N.
type place struct {
	admin.Place
	given, repeated bool
}

func addPlace(cmd *cobra.Command, value *place, flag, usage string) {
	cmd.Flags().Var(value, flag, usage)
	suggest(cmd, flag, "earliest", "latest")
}

func (p *place) Type() string { return "place" }

func (p *place) String() string {
	if !p.given {
		return ""
	}
	return p.Place.String()
}

func (p *place) Set(text string) (err error) {
	p.Place, err = settings.ParsePlace(text)
	p.given, p.repeated = true, p.given
	return err
}

func addForeignExpiry(cmd *cobra.Command, value *time.Duration) {
	addInterval(cmd, value, "foreign-expiry", "age at which an official processor's ownership is void (default 2m)")
}

func addDrainTimeout(cmd *cobra.Command, value *time.Duration) {
	addInterval(cmd, value, "drain-timeout", "how long an owner may wait for work in hand, if the fleet allows more than 15s")
}

func addPartitions(cmd *cobra.Command, ids *[]string) {
	cmd.Flags().StringSliceVar(ids, "partition", nil, "`ids` of the partitions to "+cmd.Name()+", with commas between (default: all)")
	suggest(cmd, "partition")
}

// checkPartitions keeps an unset shell variable from widening a command to every partition.
func checkPartitions(cmd *cobra.Command, ids []string) error {
	if cmd.Flags().Changed("partition") && len(ids) == 0 {
		return fmt.Errorf("--partition is empty: leave it out to %s every partition", cmd.Name())
	}
	return nil
}

// addPartition adds a --partition that takes one id, and refuses to drop an earlier one.
func addPartition(cmd *cobra.Command, id *string) {
	cmd.Flags().Func("partition", "the partition's `id`", func(value string) error {
		if *id != "" || strings.Contains(value, ",") {
			return errors.New("give one partition")
		}
		*id = clean.Value(value)
		return nil
	})
	suggest(cmd, "partition")
}

var errNoPartition = errors.New("--partition is missing: give the partition's id, which `baton status` shows")
