package backup

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ehbaton/baton/internal/records"
)

// To search beyond the seeds:
//
//	go test ./admin/internal/backup -run '^$' -fuzz Fuzz -fuzztime 30s
func FuzzWhatImportAcceptsSurvivesAnExportAndARefusalNamesItsFile(f *testing.F) {
	export, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(export)
	for _, text := range []string{
		`{"PartitionId":"0","Owner":"a","Epoch":2,"Offset":"880","SequenceNumber":11}`,
		`[{"partitionID":"1","checkpoint":{"offset":"@latest","sequenceNumber":0,"enqueueTime":"0001-01-01T00:00:00Z"}}]`,
		"\uFEFF{\"PartitionId\":0,\"Offset\":null}\r\n{\"PartitionId\":1,\"offset\":8.8e2,\"sequence_number\":11.0}",
		`{"format":"baton-checkpoints","version":1,"checkpoints":[{"partition":"0","sequence":-1,"start_time":"2026-01-31T09:00:00+02:00"}]}`,
		"\xFF\xFE{\x00}\x00", `{"PartitionId":"0",`, "[1]\n]",
	} {
		f.Add([]byte(text))
	}
	stored := func(content []byte) (checkpoints []records.Checkpoint, err error) {
		entries, err := Read("saved.json", bytes.NewReader(content))
		if err == nil {
			entries, err = Merge(entries)
		}
		for _, entry := range entries {
			if entry.Kind == Stored {
				checkpoints = append(checkpoints, entry.Checkpoint)
			}
		}
		return checkpoints, err
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		want, err := stored(content)
		if err != nil && !strings.Contains(err.Error(), "saved.json") {
			t.Errorf("the refusal does not say where: %v", err)
		}
		if err != nil || len(want) == 0 {
			return
		}
		var export bytes.Buffer
		if err := Write(&export, "example.servicebus.windows.net/orders/$default", want); err != nil {
			t.Fatal(err)
		}
		got, err := stored(export.Bytes())
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s\n%v\n%s", &export, err, diff)
		}
	})
}
