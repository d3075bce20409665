package main

import (
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
)

func TestAMistypedContainerTakesNothingFromTheFleet(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.run("consume", "--container", "empty", "--max-events", "0").succeeds()
	w.fill("0", 1)
	w.consume(1, "--container", "used")
	fleet := w.run("consume")
	until(t, "the fleet reads", func() bool { return fleet.out.String() != "" })
	for _, container := range []string{"mistyped", "empty", "used"} {
		w.run("consume", "--container", container, "--max-events", "1").fails("another reader has this consumer group", "--force")
	}
	w.run("status", "--container", "mistyped").fails("container does not exist")
	w.fill("0", 1)
	until(t, "the fleet reads on", func() bool { return strings.Contains(fleet.out.String(), `"0/1"`) })
	eachOnce(t, w.consume(1, "--container", "mistyped", "--force"), 1)
}

func TestTheConnectionStringsConsumerGroupIsRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1, ConsumerGroups: []string{"billing"}})
	w.fill("0", 1)
	billing := []string{"--connection-string", w.ConnectionString() + ";ConsumerGroup=billing"}
	w.consume(1, billing...)
	if s := w.status(billing...); !strings.HasSuffix(s.Group, "/billing") || *s.Partitions[0].Lag != 0 || w.lags()[0] != 1 {
		t.Errorf("group %s has a lag of %d, and $Default of %d", s.Group, *s.Partitions[0].Lag, w.lags()[0])
	}
	w.run(append([]string{"consume", "--consumer-group", "$Default"}, billing...)...).fails(`"billing"`, `"$Default"`)
}

func TestALookTakesNothingFromALiveOrAnExactlyOnceGroup(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.put("ownership/0", "ownerid", "official-1")
	w.run("consume", "--max-events", "10").fails("official-1", "`baton peek`", "--force")

	w = newWorld(t, emulator.Options{Partitions: 1})
	w.put("checkpoint/0", "offset", "-1", "sequencenumber", "-1", "use", "transactional")
	w.run("consume").fails("exactly once", "`baton peek`", "--force")
}
