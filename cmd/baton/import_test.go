package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
)

func TestImportResumesAfterOlderProcessors(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 6})
	for i := range 6 {
		w.fill(fmt.Sprint(i), 5)
	}
	offsets := map[string]string{}
	for _, e := range w.consume(30, "--container", "scratch") {
		offsets[e.Body] = e.Offset
	}
	input := `{"PartitionId":"0","Owner":"","Token":"t","Epoch":4,"Offset":"` + offsets["0/2"] + `","SequenceNumber":2}
		{"PartitionId":"1","Offset":null,"SequenceNumber":0}
		{"PartitionId":"2","Offset":"` + offsets["2/3"] + `","SequenceNumber":0}
		{"partitionID":"3","checkpoint":{"offset":"-1","sequenceNumber":0}}
		{"partitionID":"4","checkpoint":{"offset":"@latest","sequenceNumber":0}}
		{"partitionID":"5","checkpoint":{"sequenceNumber":1}}`
	before := w.writes()
	if w.pipe(input, "checkpoints", "import").succeeds(); w.writes() != before {
		t.Error("a preview wrote to the store")
	}
	contains(t, w.pipe(input, "checkpoints", "import", "--execute").succeeds().log.String(), "partition 1 has no position", "@latest")
	if lags := w.lags(); !slices.Equal(lags, []int64{2, 5, 1, 5, 0, 3}) {
		t.Errorf("the lags are %v", lags)
	}
	if got := w.get("checkpoint/2").Metadata["sequencenumber"]; got != "3" {
		t.Errorf("the missing sequence number became %s", got)
	}
	if got := w.get("checkpoint/5").Metadata["offset"]; got != offsets["5/1"] {
		t.Errorf("the missing offset became %s, want %s", got, offsets["5/1"])
	}
}

func TestImportWritesNothingIfAnyInputIsBad(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.fill("0", 3)
	w.fill("1", 3)
	const good = `{"PartitionId":"0","Offset":"0","SequenceNumber":0}` + "\n"
	const export = `{"format":"baton-checkpoints","version":1,`
	for bad, cause := range map[string]string{
		`{"PartitionId":"2","Offset":"0","SequenceNumber":0}`:     `standard input:2: the event hub has no partition "2"`,
		`{"PartitionId":"1","Offset":"1","SequenceNumber":3}`:     "sequence number 3 is past the end",
		`{"PartitionId":"1","Offset":"99999","SequenceNumber":1}`: "offset 99999 is past the end",
		`{"PartitionId":"0","Offset":"1","SequenceNumber":1}`:     "two different positions",
		`{"PartitionId":"1",`: "cut short",
		export + `"hub":"orders","checkpoints":[{"partition":"1","sequence":1}]}`:                       `is of event hub "orders"`,
		export + `"checkpoints":[{"partition":"1","sequence":1,"hub_created":"2020-01-01T00:00:00Z"}]}`: "its hub was created at 2020",
	} {
		w.pipe(good+bad, "checkpoints", "import", "--execute", "--container", "fresh").fails(cause, "No checkpoint was changed")
	}
	w.pipe(good, "checkpoints", "import", "--execute", "-", "absent.json").fails("absent.json")
	w.pipe("[]", "checkpoints", "import", "--execute").fails("no checkpoint to import")
	if w.writes() != 0 {
		t.Error("a refused import wrote to the store")
	}
}

func TestExportNeedsNoBrokerAndOwnsUpToWhatItOmits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.RefuseConnections(true)
	w.put("/events/$Default/checkpoint/0", "offset", "2:-1:-1", "sequencenumber", "7")
	whole := w.run("checkpoints", "export").succeeds().out.String()
	contains(t, whole, `"consumer_group": "$Default"`, `"offset": "2:-1:-1"`)

	w.put("/events/$Default/checkpoint/1", "sequencenumber", "x")
	if got := w.run("checkpoints", "export").fails("partition 1 is left out").out.String(); got != whole {
		t.Errorf("the readable checkpoints are exported as:\n%s", got)
	}
	w.put("checkpoint/0", "offset", "5", "sequencenumber", "1")
	w.run("checkpoints", "export").fails("--group-path")
	chosen := w.run("checkpoints", "export", "--group-path", strings.TrimSuffix(w.blob(""), "/")).succeeds()
	contains(t, chosen.out.String(), `"offset": "5"`)
}

func TestImportTakesTheEarlierOfAnOffsetAndASequenceNumberThatDisagree(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		offsetOf, sequence, want int
		repaired                 bool
	}{
		"they agree":                   {5, 5, 5, false},
		"they agree on the last":       {10, 10, 10, false},
		"they agree on an expired one": {1, 1, 1, false},
		"the offset is earlier":        {2, 9, 2, true},
		"the number is the last":       {2, 10, 2, true},
		"the number is earlier":        {9, 2, 2, true},
		"the offset is the last":       {10, 2, 2, true},
		"the number has expired":       {9, 1, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, emulator.Options{Partitions: 1})
			w.fill("0", 11)
			events := w.consume(11, "--container", "scratch")
			must(t, w.ExpireEvents("0", 2))
			lease := fmt.Sprintf(`{"PartitionId":"0","Offset":"%s","SequenceNumber":%d}`, events[c.offsetOf].Offset, c.sequence)
			said := w.pipe(lease, "checkpoints", "import", "--execute").succeeds().log.String()
			if strings.Contains(said, "name different events") != c.repaired {
				t.Errorf("the import says: %s", said)
			}
			offset := events[c.want].Offset
			if c.repaired && c.want < 2 {
				offset = "-1"
			}
			if got := w.get("checkpoint/0").Metadata; got["offset"] != offset || got["sequencenumber"] != fmt.Sprint(c.want) {
				t.Errorf("it stored %v; want event %d at offset %s", got, c.want, offset)
			}
		})
	}
}

func TestImportOfALargeWrongFileSaysLittle(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	numbered := func(format string) string {
		var text strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&text, format+"\n", i+1)
		}
		return text.String()
	}
	for cause, input := range map[string]string{
		"neither an export":       numbered(`{"partition":"0","sequence":%d,"body":"an event"}`),
		"expected a JSON object":  "[" + numbered("%d,") + "0]",
		"more than 4096":          numbered(`{"PartitionId":"%d","Offset":null}`),
		"two different positions": numbered(`{"PartitionId":"0","Offset":"%d","SequenceNumber":1}`),
		"has no partition":        `{"PartitionId":"` + strings.Repeat("x", 100_000) + `","Offset":null}{"PartitionId":"7","Offset":"-1"}`,
	} {
		said := w.pipe(input, "checkpoints", "import").fails(cause, "No checkpoint was changed").log.String()
		if len(said) > 4000 {
			t.Errorf("%s: the error has %d bytes", cause, len(said))
		}
	}
}
