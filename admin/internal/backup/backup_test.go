package backup

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ehbaton/baton/internal/records"
)

// The file is a promise to users' backups. It never changes; a new version gets a new one.
func TestVersion1IsWrittenAndReadAsPromised(t *testing.T) {
	content, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	golden := strings.ReplaceAll(string(content), "\r\n", "\n")
	at := time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC)
	want := []records.Checkpoint{
		{Partition: "0", Position: records.Position{Offset: "4294967296", SequenceNumber: 1<<53 + 1}, HubCreated: at},
		{Partition: "1", Position: records.Position{Offset: "2:-1:-1", SequenceNumber: -1}},
		{Partition: "2", Position: records.Position{SequenceNumber: 0}},
		{Partition: "3", Position: records.Beginning},
		{Partition: "10", Position: records.Beginning, StartTime: at},
	}
	var written strings.Builder
	if err := Write(&written, "example.servicebus.windows.net/orders/$default", want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(golden, written.String()); diff != "" {
		t.Error(diff)
	}
	for name, text := range map[string]string{
		"as written":         golden,
		"saved on Windows":   "\uFEFF" + strings.ReplaceAll(golden, "\n", "\r\n"),
		"UTF-16":             "\xFF\xFE" + strings.Join(strings.Split(golden, ""), "\x00") + "\x00",
		"joined with itself": "\uFEFF" + golden + "\uFEFF" + golden,
		"in an array":        "[" + golden + "]",
		"retyped":            strings.NewReplacer(`"0"`, `0`, `: -1`, `: "-1"`, "hub_created", "HubCreated", "678Z", "678+0000", `"hub":`, `"later":1,"hub":`).Replace(golden),
	} {
		entries, err := Read("f", strings.NewReader(text))
		if err == nil {
			entries, err = Merge(entries)
		}
		var got []records.Checkpoint
		for _, entry := range entries {
			got = append(got, entry.Checkpoint)
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestALeaseWithoutAPositionNeverSkipsTheFirstEvent(t *testing.T) {
	type result struct {
		Kind
		records.Position
	}
	for text, want := range map[string]result{
		`"Offset":"0","SequenceNumber":0`:                      {Stored, records.Position{Offset: "0"}},
		`"Offset":"880","SequenceNumber":11`:                   {Stored, records.Position{Offset: "880", SequenceNumber: 11}},
		`"offset":880,"sequence_number":11.0`:                  {Stored, records.Position{Offset: "880", SequenceNumber: 11}},
		`"Offset":"880","SequenceNumber":0`:                    {Stored, records.Position{Offset: "880", SequenceNumber: -1}},
		`"Offset":null,"SequenceNumber":0`:                     {Unset, records.Beginning},
		`"checkpoint":null`:                                    {Unset, records.Beginning},
		`"checkpoint":{"offset":"","sequenceNumber":0}`:        {Unset, records.Beginning},
		`"checkpoint":{"offset":"-1","sequenceNumber":0}`:      {Stored, records.Beginning},
		`"checkpoint":{"offset":"@latest","sequenceNumber":0}`: {Latest, records.Beginning},
	} {
		entries, err := Read("f", strings.NewReader(`{"PartitionId":"3",`+text+`}`))
		if err != nil || len(entries) != 1 || entries[0].Partition != "3" || (result{entries[0].Kind, entries[0].Position}) != want {
			t.Errorf("%s: got %+v, %v; want %+v", text, entries, err, want)
		}
	}
}

func TestBadInputIsRefusedWithItsPlaceAndCause(t *testing.T) {
	const export = `{"format":"baton-checkpoints","version":1,"checkpoints":`
	for text, want := range map[string]string{
		" \n":                     "f is empty",
		"[]\n\n{\n\"a\":1,\n}":    "f:5: not valid JSON",
		"\n\n7":                   "f:3: expected a JSON object",
		`{"name":"x"}`:            "neither an export",
		`[{"PartitionId":"0"}]`:   `f:1, item 1: the lease has neither`,
		`{"PartitionId":null}`:    `"PartitionId" is missing`,
		`{"Offset":1,"offset":2}`: "given twice",
		`{"PartitionId":"0","Offset":1.2e+9,"SequenceNumber":1}`:      `"offset" is "1.2e+9"`,
		`{"PartitionId":"0","Offset":"1' or","SequenceNumber":1}`:     "not an offset",
		`{"PartitionId":"0","Offset":"1","SequenceNumber":1.5}`:       "not a whole number",
		`{"PartitionId":"0","Offset":[1],"SequenceNumber":1}`:         "must be a string or a number",
		`{"format":"baton-checkpoints","version":2,"checkpoints":[]}`: "reads version 1",
		export + `{}}`: "must be an array",
		export + `[{"partition":"0","sequence":1},{"partition":"1"}]}`:          `checkpoint 2: "sequence" is missing`,
		export + `[{"partition":"0","sequence":1,"start_time":"2026-01-01"}]}`:  "keep one",
		export + `[{"partition":"0","sequence":1,"hub_created":"01/02/2026"}]}`: "not a valid time",
	} {
		if _, err := Read("f", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestReadingStopsOnceAFileIsPlainlyWrong(t *testing.T) {
	for _, text := range []string{strings.Repeat("{}\n", 1000), "[" + strings.Repeat("{},", 1000) + "{}]", strings.Repeat("[1,2,3,4,5,6,7,8,9,10,11,12]", 100)} {
		_, err := Read("f", strings.NewReader(text))
		if err == nil || strings.Count(err.Error(), "\n") > 25 || !strings.Contains(err.Error(), "the rest") {
			t.Errorf("%.20q: got %.2000v", text, err)
		}
	}
}

func TestAFileInAnotherEncodingIsRefusedWithTheRemedy(t *testing.T) {
	for text, cause := range map[string]string{
		"{\"PartitionId\":\"0\",\"Owner\":\"caf\xE9\"}": "is not UTF-8",
		"{\x00}\x00": "zero byte",
		"\xFF\xFE\x00\x00{\x00\x00\x00}\x00\x00\x00": "zero byte",
		"\x00\x00\xFE\xFF\x00\x00\x00{\x00\x00\x00}": "is not UTF-8",
	} {
		if _, err := Read("f", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), cause) || !strings.HasSuffix(err.Error(), "save it as UTF-8") {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
}
