package emulator_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/ehbaton/baton/emulator"
)

// writeWithFault makes one write under a fault. With leave, its caller gives up once the call has arrived.
func writeWithFault(t *testing.T, e *emulator.Emulator, b *blockblob.Client, fault emulator.StoreFault, leave bool) error {
	ctx, cancel := context.WithCancel(bounded(t))
	defer cancel()
	e.InterceptStore(func(emulator.StoreCall) emulator.StoreFault {
		if leave {
			cancel()
		}
		return fault
	})
	defer e.InterceptStore(nil)
	_, err := b.SetMetadata(ctx, metadata{"state": new("new")}, nil)
	return err
}

func stateOf(t *testing.T, b *blockblob.Client) string {
	t.Helper()
	properties, err := b.GetProperties(bounded(t), nil)
	check(t, err)
	return *properties.Metadata["State"]
}

func TestAFailedCallIsNotApplied(t *testing.T) {
	e, b, _ := startWithBlob(t)
	wantStatus(t, writeWithFault(t, e, b, emulator.StoreFault{Status: 503}, false), http.StatusServiceUnavailable, bloberror.ServerBusy)
	equal(t, "state", stateOf(t, b), "old")
}

func TestAHungCallIsNotApplied(t *testing.T) {
	e, b, _ := startWithBlob(t)
	wantError(t, writeWithFault(t, e, b, emulator.StoreFault{Hang: true}, true), "context canceled")
	equal(t, "state", stateOf(t, b), "old")
}

func TestADelayedWriteLandsAfterItsCallerLeft(t *testing.T) {
	e, b, _ := startWithBlob(t)
	const delay = 100 * time.Millisecond
	began := time.Now()
	wantError(t, writeWithFault(t, e, b, emulator.StoreFault{Delay: delay}, true), "context canceled")
	eventually(t, "the write lands", func() bool { return stateOf(t, b) == "new" })
	if waited := time.Since(began); waited < delay {
		t.Fatalf("the write landed after %v", waited)
	}
}

func TestAWriteWhoseReplyIsLostIsApplied(t *testing.T) {
	e, b, _ := startWithBlob(t)
	err := writeWithFault(t, e, b, emulator.StoreFault{LoseReply: true}, false)
	if _, answered := errors.AsType[*azcore.ResponseError](err); err == nil || answered {
		t.Fatalf("got %v, want a broken connection", err)
	}
	equal(t, "state", stateOf(t, b), "new")
}

func TestAnInterceptorSeesTheCall(t *testing.T) {
	e, b, etag := startWithBlob(t)
	calls := make(chan emulator.StoreCall, 1)
	e.InterceptStore(func(call emulator.StoreCall) emulator.StoreFault {
		calls <- call
		return emulator.StoreFault{}
	})
	_, err := b.SetMetadata(bounded(t), metadata{"OwnerID": new("a")}, &blob.SetMetadataOptions{AccessConditions: ifMatch(etag)})
	check(t, err)
	equal(t, "call", <-calls, emulator.StoreCall{
		Operation: emulator.StoreSetMetadata, Container: "checkpoints", Blob: "host:1/hub/$Default/a b",
		IfMatch: string(etag), Metadata: map[string]string{"ownerid": "a"},
	})
}
