package checkpointstore_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func emulatedBlob(t *testing.T) (*emulator.Emulator, *checkpointstore.Blob) {
	t.Helper()
	e := emulator.StartForTest(t, nil)
	return e, newBlob(t, testrig.ContainerClient(t, e.StorageConnectionString(), e.ContainerName()))
}

// everyCall makes each kind of request once, and returns the errors.
func everyCall(ctx context.Context, store checkpointstore.Store) map[string]error {
	errs := map[string]error{}
	_, errs["List"] = store.List(ctx, "a/")
	_, errs["Folders"] = store.Folders(ctx, "")
	_, _, errs["Get"] = store.Get(ctx, "a/0")
	_, _, errs["create"] = store.Put(ctx, "a/0", nil, "")
	_, _, errs["update"] = store.Put(ctx, "a/0", nil, "0x1")
	_, errs["Delete"] = store.Delete(ctx, "a/0", "0x1")
	return errs
}

func onEachServer(t *testing.T, test func(t *testing.T, connectionString string)) {
	t.Run("emulator", func(t *testing.T) { test(t, emulator.StartForTest(t, nil).StorageConnectionString()) })
	t.Run("Azurite", func(t *testing.T) { test(t, testrig.StorageConnectionString(testrig.Azurite(t))) })
}

func TestNewBlobRefusesANilClient(t *testing.T) {
	if store, err := checkpointstore.NewBlob(nil, nil); err == nil {
		t.Errorf("got %v and no error", store)
	}
}

func TestAMissingContainerIsNotAMissingRecord(t *testing.T) {
	t.Parallel()
	onEachServer(t, func(t *testing.T, connectionString string) {
		for call, err := range everyCall(t.Context(), newBlob(t, testrig.ContainerClient(t, connectionString, "absent"))) {
			if !errors.Is(err, checkpointstore.ErrNoContainer) || strings.Contains(err.Error(), "\n") {
				t.Errorf("%s: got %v; want ErrNoContainer, in one line", call, err)
			}
		}
	})
}

func TestAWrongKeyIsAccessDeniedAndNotQuoted(t *testing.T) {
	t.Parallel()
	const wrongKey = "bm90IHRoZSBrZXk="
	onEachServer(t, func(t *testing.T, connectionString string) {
		name := testrig.ContainerName()
		testrig.CreateContainer(t, testrig.ContainerClient(t, connectionString, name))
		connectionString = regexp.MustCompile(`AccountKey=[^;]+`).ReplaceAllString(connectionString, "AccountKey="+wrongKey)
		for call, err := range everyCall(t.Context(), newBlob(t, testrig.ContainerClient(t, connectionString, name))) {
			if !errors.Is(err, checkpointstore.ErrAccessDenied) || strings.Contains(err.Error(), wrongKey) {
				t.Errorf("%s: got %v; want ErrAccessDenied, without the key", call, err)
			}
		}
	})
}

func TestACredentialThatGivesNoTokenIsAccessDenied(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{TLS: true})
	credential := testrig.NewCredential("token", time.Hour)
	credential.Fail(errors.New("nobody is signed in"))
	client, err := container.NewClient(e.StorageEndpoint()+"/"+e.ContainerName(), credential, nil)
	testrig.Check(t, err)
	for call, err := range everyCall(t.Context(), newBlob(t, client)) {
		if !errors.Is(err, checkpointstore.ErrAccessDenied) || !strings.Contains(err.Error(), "nobody is signed in") {
			t.Errorf("%s: got %v; want ErrAccessDenied with the credential's reason", call, err)
		}
	}
}

func TestErrorsNeverHoldASASSignature(t *testing.T) {
	t.Parallel()
	const signature = "c2VjcmV0U2lnbmF0dXJl"
	for name, fault := range map[string]func(*testrig.Proxy){
		"the server refuses it": (*testrig.Proxy).Restore,
		"the connection is cut": (*testrig.Proxy).Refuse,
		"the call times out":    (*testrig.Proxy).Silence,
	} {
		t.Run(name, func(t *testing.T) {
			endpoint, err := url.Parse(emulator.StartForTest(t, nil).StorageEndpoint())
			testrig.Check(t, err)
			proxy := testrig.StartProxy(t, endpoint.Host)
			fault(proxy)
			client, err := container.NewClientWithNoCredential("http://"+proxy.Address()+endpoint.Path+"/checkpoints?sv=2024-11-04&sp=rwdl&sig="+signature, nil)
			testrig.Check(t, err)
			store, err := checkpointstore.NewBlob(client, &checkpointstore.BlobOptions{Retry: &policy.RetryOptions{MaxRetries: -1, TryTimeout: 100 * time.Millisecond}})
			testrig.Check(t, err)
			for call, err := range everyCall(t.Context(), store) {
				if text := fmt.Sprintf("%v %+v", err, err); err == nil || strings.Contains(text, signature) {
					t.Errorf("%s: got %s; want an error without the signature", call, text)
				}
			}
		})
	}
}

func TestAnOutageIsAnErrorThatMayHealAndNoLostRace(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]emulator.StoreFault{"status 503": {Status: http.StatusServiceUnavailable}, "cut connections": {Status: http.StatusInternalServerError, LoseReply: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e, store := emulatedBlob(t)
			e.InterceptStore(func(emulator.StoreCall) emulator.StoreFault { return fault })
			for call, err := range everyCall(t.Context(), store) {
				if err == nil || errors.Is(err, checkpointstore.ErrAccessDenied) || errors.Is(err, checkpointstore.ErrNoContainer) {
					t.Errorf("%s: got %v; want an error of no lasting kind", call, err)
				}
			}
		})
	}
}

func TestAHungCallEndsWithItsContext(t *testing.T) {
	t.Parallel()
	e, store := emulatedBlob(t)
	ctx, cancel := context.WithCancel(t.Context())
	e.InterceptStore(func(emulator.StoreCall) emulator.StoreFault {
		cancel()
		return emulator.StoreFault{Hang: true}
	})
	if _, written, err := store.Put(ctx, "a/0", nil, ""); written || !errors.Is(err, context.Canceled) || errors.Is(err, checkpointstore.ErrAccessDenied) {
		t.Errorf("got %t, %v; want only the context's error", written, err)
	}
}

func TestAWriteWhoseReplyIsLostLandsOnceAndReportsNoWrite(t *testing.T) {
	t.Parallel()
	e, store := emulatedBlob(t)
	var lose atomic.Bool
	e.InterceptStore(func(emulator.StoreCall) emulator.StoreFault { return emulator.StoreFault{LoseReply: lose.Swap(false)} })

	var stored checkpointstore.Record
	for _, step := range []string{"created", "updated"} {
		lose.Store(true)
		_, written, err := store.Put(t.Context(), "a/0", map[string]string{"step": step}, stored.ETag)
		if written || err != nil {
			t.Fatalf("%s: got %t, %v; want the repeated request to lose to the first", step, written, err)
		}
		if stored, _, err = store.Get(t.Context(), "a/0"); err != nil || stored.Metadata["step"] != step {
			t.Fatalf("%s: read back %+v, %v", step, stored, err)
		}
	}
	lose.Store(true)
	if deleted, err := store.Delete(t.Context(), "a/0", stored.ETag); deleted || err != nil {
		t.Errorf("Delete = %t, %v; want the repeated request to find nothing", deleted, err)
	}
	if _, found, err := store.Get(t.Context(), "a/0"); found || err != nil {
		t.Errorf("after Delete, Get = %t, %v", found, err)
	}
}

func TestABriefFailureIsRetried(t *testing.T) {
	t.Parallel()
	e, store := emulatedBlob(t)
	var calls atomic.Int32
	e.InterceptStore(func(emulator.StoreCall) emulator.StoreFault {
		if calls.Add(1) <= 2 {
			return emulator.StoreFault{Status: http.StatusServiceUnavailable}
		}
		return emulator.StoreFault{}
	})
	if _, written, err := store.Put(t.Context(), "a/0", nil, ""); !written || err != nil {
		t.Errorf("got %t, %v after %d calls", written, err, calls.Load())
	}
}

func TestAFailedPageFailsTheWholeListing(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{BlobPageSize: 1})
	store := newBlob(t, testrig.ContainerClient(t, e.StorageConnectionString(), e.ContainerName()))
	for _, name := range []string{"a/0", "a/1"} {
		_, _, err := store.Put(t.Context(), name, nil, "")
		testrig.Check(t, err)
	}
	var pages atomic.Int32
	e.InterceptStore(func(emulator.StoreCall) emulator.StoreFault {
		if pages.Add(1) > 1 {
			return emulator.StoreFault{Status: http.StatusInternalServerError}
		}
		return emulator.StoreFault{}
	})
	if listing, err := store.List(t.Context(), "a/"); err == nil || len(listing.Records) > 0 {
		t.Errorf("got %+v, %v; want an error and no part of the listing", listing, err)
	}
}

func TestAnUpdateIsSetMetadataNotPutBlob(t *testing.T) {
	t.Parallel()
	e, store := emulatedBlob(t)
	var record checkpointstore.Record
	for range 3 {
		var err error
		record, _, err = store.Put(t.Context(), "a/0", nil, record.ETag)
		testrig.Check(t, err)
	}
	if calls := e.StoreStats().Calls; calls[emulator.StorePut] != 1 || calls[emulator.StoreSetMetadata] != 2 {
		t.Errorf("one create and two updates made the calls %v", calls)
	}
}
