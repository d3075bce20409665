package main

import (
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
)

func TestTheEmulatorServesAddedHubsAndSaysHowToReachThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{})
	server := w.run("emulator", "--hub", "orders", "--partitions", "2", "--add-hub", "orders-dead", "--add-hub", "invoices:1:billing,audit")
	until(t, "the last hub is announced", func() bool { return strings.Contains(server.log.String(), "EVENTHUB_NAME=invoices") })
	contains(t, server.log.String(), `"orders" with 2 partitions`, `"orders-dead" with 4 partitions`, "use --hub orders-dead,", `"invoices" with 1 partition `)

	// From here on, commands go to the command's emulator and not to the world's.
	for line := range strings.Lines(server.out.String()) {
		name, value, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		w.env[name] = strings.Trim(value, "'\n")
	}
	w.pipe("order\n", "send", "--partition", "1").succeeds()
	w.pipe("letter\n", "send", "--hub", "orders-dead", "--partition", "3").succeeds()
	w.pipe("invoice\n", "send", "--hub", "invoices").succeeds()
	for body, args := range map[string][]string{
		"order":   nil,
		"letter":  {"--hub", "orders-dead"},
		"invoice": {"--hub", "invoices", "--consumer-group", "audit"},
	} {
		if events := w.consume(1, args...); len(events) != 1 || events[0].Body != body {
			t.Errorf("consume %v gave %+v; want %q", args, events, body)
		}
	}
	server.signal()
	server.succeeds()
}

func TestTheEmulatorRefusesABadHubBeforeItPrintsAnEnvironment(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{})
	for args, want := range map[string]string{
		"--add-hub=EVENTS":                    `already a hub named "events"`,
		"--add-hub=dead --add-hub=Dead":       `already a hub named "dead"`,
		"--add-hub=a/b":                       `"a/b": the name is not valid`,
		"--add-hub=":                          `"": the name is not valid`,
		"--add-hub=a,b":                       "repeat the flag",
		"--add-hub=dead:0":                    "at least 1 partition",
		"--add-hub=dead:billing":              "name[:partitions[:groups]]",
		"--add-hub=dead:1025":                 "use 1 to 1024",
		"--add-hub=dead:1:billing,invoices:2": `holds "invoices:2"`,
		"--hub=a,b":                           "each further hub",
	} {
		c := w.run(append([]string{"emulator"}, strings.Fields(args)...)...).fails("--add-hub", want)
		if out := c.out.String(); out != "" {
			t.Errorf("%s printed %q", args, out)
		}
	}
}
