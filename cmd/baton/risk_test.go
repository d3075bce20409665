package main

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// aLease is a file for import that sets partition 0 to its first event.
const aLease = `{"PartitionId":"0","Offset":"0","SequenceNumber":0}`

// refuses expects each command, and its preview, to be refused with no write to the store.
func (w *world) refuses(text string, commands ...string) {
	w.t.Helper()
	before := w.writes()
	for _, command := range commands {
		for _, form := range slices.Compact([]string{strings.Replace(command, " --execute", "", 1), command}) {
			w.pipe(aLease, strings.Fields(form)...).fails(text, "To go on anyway, add --force")
		}
	}
	if w.writes() != before {
		w.t.Errorf("one of %q wrote to the store", commands)
	}
}

func (w *world) addContainer(name string) {
	client, err := container.NewClientFromConnectionString(w.StorageConnectionString(), name, nil)
	must(w.t, err)
	_, err = client.Create(w.t.Context(), nil)
	must(w.t, err)
}

func TestAWrongContainerOrGroupIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1, ConsumerGroups: []string{"audit"}})
	w.fill("0", 3)
	w.consume(2)
	w.addContainer("other")
	for _, wrong := range []string{" --container other", " --consumer-group audit"} {
		w.refuses("has no state for", "suspend"+wrong, "resume"+wrong, "checkpoints export"+wrong, "reset --to latest --execute"+wrong,
			"reset --to latest --live --execute"+wrong, "skip --partition 0 --sequence 0 --execute"+wrong)
	}
	w.refuses("does not exist", "reset --to latest --execute --container absent")
	if out := w.run("checkpoints", "export", "--container", "other").fails().out.String(); out != "" {
		t.Errorf("a refused export wrote %s", out)
	}
	w.run("reset", "--to", "latest", "--execute", "--consumer-group", "absent", "--force").fails("no consumer group absent")
	w.run("reset", "--to", "latest", "--execute", "--container", "absent", "--force").succeeds()
	w.run("suspend", "--consumer-group", "audit", "--force").succeeds()
	w.run("resume", "--consumer-group", "audit").succeeds()
}

func TestNoCommandTakesALinkFromAFleetOnAnotherStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 3)
	w.addContainer("blank")
	w.pipe(aLease, "checkpoints", "import", "--execute", "--container", "former").succeeds()
	fleet := w.run("consume")
	until(t, "the fleet reads", func() bool { return strings.Count(fleet.out.String(), "\n") == 3 })
	links := w.Links()

	for _, command := range []string{
		"checkpoints import --container blank", "checkpoints import --container absent", "checkpoints import --live --container former",
		"reset --to sequence:2 --container former", "skip --partition 0 --sequence 1 --container former",
	} {
		w.pipe(aLease, strings.Fields(command)...).fails("not by a member in this checkpoint store")
		w.pipe(aLease, strings.Fields(command+" --execute")...).fails("not by a member in this checkpoint store", "No checkpoint was changed")
	}
	w.run("suspend", "--container", "former").fails("not by a member in this checkpoint store")
	w.run("status", "--container", "absent").fails("does not exist")
	w.pipe(aLease, "checkpoints", "import", "--execute", "--container", "blank", "--force").succeeds()
	if c := w.status("--container", "blank").Partitions[0].Checkpoint; c == nil || c.Sequence != 0 {
		t.Errorf("a forced import wrote %+v", c)
	}
	if now := w.Links(); !reflect.DeepEqual(now, links) || strings.Contains(fleet.log.String(), "stolen") {
		t.Errorf("the fleet's links were %+v and are %+v:\n%s", links, now, &fleet.log)
	}
}

func TestResumeLeavesAColleaguesSuspensionAlone(t *testing.T) {
	t.Parallel()
	for _, theirs := range []string{"bad data", ""} {
		w := newWorld(t, emulator.Options{Partitions: 3})
		w.fill("0", 1)
		w.consume(1)
		w.run("suspend", "--reason", "the sink is down").succeeds()
		contains(t, w.run("resume").succeeds().out.String(), "Resumed partitions 0, 1, 2.")

		w.run("suspend", "--partition", "1", "--reason", theirs).succeeds()
		w.run("suspend", "--reason", "the sink is down").succeeds()
		w.refuses(`"the sink is down" for partitions 0, 2`, "resume")
		w.run("resume", "--reason", "the sink").fails("no suspension has the reason")
		w.run("resume", "--reason", "").fails("--reason is empty")
		contains(t, w.run("resume", "--reason", "the sink is down").succeeds().out.String(), "Resumed partitions 0, 2.")
		w.run("suspend", "--partition", "0", "--reason", "again").succeeds()
		w.refuses(`suspended already, for the reason "again"`, "suspend --partition 0 --reason mine")
		contains(t, w.run("resume", "--force").succeeds().out.String(), "Resumed partitions 0, 1.")
	}
}

// patientStore waits for each write's answer. A processor that stops gives up on a heartbeat in
// flight, which could otherwise reach the server later and be counted as a command's write.
type patientStore struct{ checkpointstore.Store }

func (s patientStore) Put(ctx context.Context, name string, metadata map[string]string, etag string) (checkpointstore.Record, bool, error) {
	return s.Store.Put(context.WithoutCancel(ctx), name, metadata, etag)
}

func TestAStoppedGroupWithAResumeSourceIsNotMoved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 3)
	p, err := processor.New(processor.Hub{ConnectionString: w.ConnectionString(), Name: w.HubName()}, patientStore{w.store()}, &processor.Options{
		Logger: zap.NewNop(),
		ResumeSource: func(_ context.Context, _ string, stored partitionclient.Position) (partitionclient.Position, error) {
			return stored, nil
		},
	})
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	must(t, p.Process(ctx, processor.EventHandler(func(context.Context, processor.Partition, *azeventhubs.ReceivedEventData) error {
		stop()
		return nil
	}), nil))
	w.fill("0", 1)

	w.refuses("had a ResumeSource", "reset --to earliest --execute", "reset --to earliest --live --execute", "checkpoints import --execute",
		"skip --partition 0 --sequence 3 --execute")
	w.run("reset", "--to", "earliest", "--execute", "--force").succeeds()
	w.refuses("had a ResumeSource", "reset --to latest --execute")
	w.consume(1)
	w.run("reset", "--to", "latest", "--execute").succeeds()
}

func TestAnExactlyOnceGroupIsRewoundOnlyByForce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 6)
	w.put("checkpoint/0", "offset", w.consume(3)[2].Offset, "sequencenumber", "2", "use", "transactional")
	rewinds := []string{"reset --to earliest --execute", "reset --to sequence:2 --live --execute", "reset --to -1h --execute", "checkpoints import --execute"}
	w.refuses("exactly once", rewinds...)
	w.run("skip", "--partition", "0", "--sequence", "3", "--execute").succeeds()
	w.run("reset", "--to", "sequence:5", "--execute").succeeds()
	w.refuses("exactly once", rewinds...)
	w.run("reset", "--to", "earliest", "--execute", "--force").succeeds()
	if got := w.get("checkpoint/0").Metadata; got["sequencenumber"] != "-1" || got["use"] != "transactional" {
		t.Errorf("a forced reset stored %v", got)
	}
}

func TestSkipWritesItsCopyBeforeItsCheckpoint(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 3)
	w.consume(1)
	full := func(p *process) {
		p.stdout = writerFunc(func([]byte) (int, error) { return 0, errors.New("the disk is full") })
	}
	w.start(full, "skip", "--partition", "0", "--sequence", "1", "--execute").fails("the disk is full", "No checkpoint was changed")
	if got := w.consume(1)[0].Sequence; got != 1 {
		t.Errorf("the next event is %d, want the one that was not skipped", got)
	}
}
