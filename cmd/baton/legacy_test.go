package main

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/emulator"
)

const (
	hostLease = `{"PartitionId":"0","Owner":"a","Token":"t","Epoch":4,"Offset":"480","SequenceNumber":6}`
	goLease   = `{"partitionID":"0","epoch":4,"owner":"a","checkpoint":{"offset":"480","sequenceNumber":6}}`
	importTip = "`baton checkpoints import`"
)

func (w *world) upload(name, content string) {
	w.t.Helper()
	client, err := container.NewClientFromConnectionString(w.StorageConnectionString(), w.ContainerName(), nil)
	must(w.t, err)
	_, err = client.NewBlockBlobClient(name).UploadBuffer(w.t.Context(), []byte(content), nil)
	must(w.t, err)
}

func TestAnOlderProcessorsLeaseIsRefusedUntilTheGroupHasACheckpoint(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		blob, content string
		ours          bool
	}{
		{"$Default/0", hostLease, true},
		{"app/prod-$default/0", hostLease, true},
		{"NAMESPACE/events/$Default/0", hostLease, true},
		{"0", goLease, true},
		{"app/v2/0", goLease, true},
		{"dapr-events-$Default-0", goLease, true},
		{"audit/0", hostLease, false},
		{"NAMESPACE/orders/$Default/0", hostLease, false},
		{"dapr-events-audit-0", goLease, false},
		{"report-2020", `{"total":7}`, false},
	} {
		t.Run(c.blob, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, emulator.Options{Partitions: 1})
			w.fill("0", 2)
			blob := strings.Replace(c.blob, "NAMESPACE", w.Namespace(), 1)
			w.upload(blob, c.content)
			if status := w.run("status").succeeds().out.String(); strings.Contains(status, importTip) != c.ours || c.ours && !strings.Contains(status, blob) {
				t.Errorf("want the tip: %t; got:\n%s", c.ours, status)
			}
			if c.ours {
				before := w.writes()
				if out := w.run("consume", "--max-events", "1").fails(importTip, blob, "--force").out.String(); out != "" || w.writes() != before {
					t.Errorf("the refusal made %d writes to the store, and wrote %q", w.writes()-before, out)
				}
			}
			eachOnce(t, w.consume(1, "--force="+strconv.FormatBool(c.ours)), 1)
			if status := w.run("status").succeeds().out.String(); strings.Contains(status, importTip) {
				t.Errorf("the tip outlasts the first checkpoint:\n%s", status)
			}
			eachOnce(t, w.consume(1), 1)
		})
	}
}

func TestALeaseThatCannotBeReadFailsNothing(t *testing.T) {
	t.Parallel()
	for _, fault := range []emulator.StoreFault{{Status: http.StatusForbidden}, {Hang: true}} {
		w := newWorld(t, emulator.Options{Partitions: 1})
		w.fill("0", 1)
		w.upload("$Default/0", hostLease)
		w.InterceptStore(func(call emulator.StoreCall) emulator.StoreFault {
			if call.Operation == emulator.StoreGet {
				return fault
			}
			return emulator.StoreFault{}
		})
		w.run("status").succeeds()
		eachOnce(t, w.consume(1), 1)
	}
}

func TestABusyStoreDoesNotHideAnOlderProcessorsLease(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 1)
	w.upload("$Default/0", hostLease)
	w.InterceptStore(func(emulator.StoreCall) emulator.StoreFault {
		return emulator.StoreFault{Status: http.StatusServiceUnavailable}
	})
	c := w.run("consume", "--max-events", "1")
	until(t, "it meets the outage", func() bool { return strings.Contains(c.log.String(), "retrying") })
	w.InterceptStore(nil)
	c.fails(importTip)
}
