package broker

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestManagementCallsDescribeTheHubAndItsPartitions(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 11})
	b := open(t, targetOf(e))
	hub, err := b.Hub(t.Context())
	if want := []string{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10"}; err != nil || !slices.Equal(hub.Partitions, want) {
		t.Errorf("got %+v, %v", hub, err)
	}
	send(t, e, "1", 10)
	send(t, e, "2", 10)
	testrig.Check(t, errors.Join(e.ExpireEvents("1", 4), e.ExpireEvents("2", 10)))
	for id, want := range map[string]struct{ last, retained int64 }{"0": {-1, 0}, "1": {9, 6}, "2": {9, 0}} {
		if p, err := b.Partition(t.Context(), id); err != nil || p.End().SequenceNumber != want.last || p.After(-1) != want.retained {
			t.Errorf("partition %s: got %+v, %v; want %+v", id, p, err, want)
		}
	}
	e.RecreateHub()
	if recreated, err := b.Hub(t.Context()); err != nil || !recreated.Replaces(hub.Created) || hub.Replaces(hub.Created) {
		t.Errorf("the hub was %+v, and is now %+v, %v", hub, recreated, err)
	}
}

func TestManagementCallsWorkAgainAfterADroppedConnection(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	for range 10 {
		_, err := b.Hub(t.Context())
		testrig.Check(t, err)
		e.DropConnections()
		_, err = b.Partition(t.Context(), "0")
		testrig.Check(t, err)
		e.DropConnections()
	}
}

func TestManagementCallsFailDuringAnOutageAndWorkAfterIt(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	for range 3 {
		e.RefuseConnections(true)
		if _, err := b.Partition(t.Context(), "0"); err == nil || IsSetup(err) {
			t.Errorf("got %v; want an error that blames no setting", err)
		}
		e.RefuseConnections(false)
		_, err := b.Partition(t.Context(), "0")
		testrig.Check(t, err)
	}
}

func TestAConnectionThatGoesSilentIsReplaced(t *testing.T) {
	t.Parallel()
	e, proxy, b := proxied(t)
	send(t, e, "0", 1)
	s := follow(t.Context(), b, fromStart("0", 1))
	s.want(t, 0)
	_, err := b.Hub(t.Context())
	testrig.Check(t, err)

	proxy.Silence()
	proxy.Restore()
	if _, err := b.Partition(t.Context(), "0"); !errors.Is(err, errSilent) {
		t.Fatalf("got %v; want silence", err)
	}
	if err := s.end(t); !errors.Is(err, errSilent) {
		t.Errorf("the link on the silent connection ended with %v", err)
	}
	_, err = b.Hub(t.Context())
	testrig.Check(t, err)
	send(t, e, "0", 1)
	follow(t.Context(), b, fromStart("0", 1)).want(t, 0, 1)
	testrig.Until(t, "only the new connection is open", func() bool { return proxy.Open() == 1 })
}

func TestAPartitionRequestEndsWithItsContextOnASilentConnection(t *testing.T) {
	t.Parallel()
	_, proxy, b := proxied(t)
	_, err := b.Partition(t.Context(), "0")
	testrig.Check(t, err)

	proxy.Silence()
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		_, err := b.Partition(ctx, "0")
		ended <- err
	}()
	testrig.Until(t, "the request is sent", func() bool { return proxy.Dropped() > 0 })
	cancel()
	if err := testrig.Receive(t, "the call to return", ended); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v; want the context's error", err)
	}
}

func TestACredentialThatFailsIsNotAskedInATightLoop(t *testing.T) {
	t.Parallel()
	credential := testrig.NewCredential("token", time.Hour)
	credential.Fail(errSignedOut)
	_, b := withToken(t, credential)
	began := time.Now()
	for range 3 {
		if _, err := b.Hub(t.Context()); !errors.Is(err, ErrUnauthorized) {
			t.Fatalf("got %v; want ErrUnauthorized", err)
		}
	}
	if calls, took := len(credential.Scopes()), time.Since(began); took < time.Duration(calls-1)*200*time.Millisecond {
		t.Errorf("the credential was asked %d times in %s", calls, took)
	}
	credential.Fail(nil)
	testrig.Await(t, func() error {
		_, err := b.Hub(t.Context())
		return err
	})
}

// It is not parallel, so that every new goroutine is its own.
func TestCloseEndsEveryCallAndLeavesNoGoroutine(t *testing.T) {
	earlier := testrig.CurrentGoroutines()
	type setup func(*testing.T) (e *emulator.Emulator, b *Client, fault func())
	for name, setup := range map[string]setup{
		"a sound connection": func(t *testing.T) (*emulator.Emulator, *Client, func()) {
			e, b := emulated(t)
			return e, b, func() {}
		},
		"a token credential": func(t *testing.T) (*emulator.Emulator, *Client, func()) {
			e, b := withToken(t, testrig.NewCredential("token", time.Hour))
			return e, b, func() {}
		},
		"a dropped connection": func(t *testing.T) (*emulator.Emulator, *Client, func()) {
			e, b := emulated(t)
			return e, b, e.DropConnections
		},
		"refused connections": func(t *testing.T) (*emulator.Emulator, *Client, func()) {
			e, proxy, b := proxied(t)
			return e, b, proxy.Refuse
		},
		"a silent connection": func(t *testing.T) (*emulator.Emulator, *Client, func()) {
			e, proxy, b := proxied(t)
			return e, b, proxy.Silence
		},
		"a silent handshake": func(t *testing.T) (*emulator.Emulator, *Client, func()) {
			e, proxy, b := proxied(t)
			return e, b, func() { proxy.Refuse(); proxy.Silence() }
		},
	} {
		before := goleak.IgnoreCurrent()
		t.Run(name, func(t *testing.T) {
			e, b, fault := setup(t)
			send(t, e, "0", 1)
			attached := follow(t.Context(), b, fromStart("0", 1))
			attached.want(t, 0)
			_, err := b.Hub(t.Context())
			testrig.Check(t, err)

			fault()
			attaching := follow(t.Context(), b, fromStart("1", 1))
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			_, _ = b.Partition(ctx, "0") // leaves a request in flight on a dead network

			closed := make(chan struct{})
			go func() {
				b.Close()
				close(closed)
			}()
			testrig.Receive(t, "Close to return", closed)
			if attached.end(t) == nil || attaching.end(t) == nil {
				t.Error("a stream ended without an error")
			}
			if _, err := b.Hub(t.Context()); !errors.Is(err, errClosed) {
				t.Errorf("after Close, got %v", err)
			}
			earlier.AwaitNoOther(t, "github.com/Azure/", "baton/internal/broker.(*")
		})
		testrig.Await(t, func() error { return goleak.Find(before) })
	}
}

func TestAnAnswerThatIsOnlySlowCostsNoConnection(t *testing.T) {
	t.Parallel()
	_, proxy, b := proxied(t)
	c, err := b.connect(t.Context(), 0)
	testrig.Check(t, err)
	_, err = c.ping().wait(t.Context())
	testrig.Check(t, err)
	testrig.Check(t, c.exchange(func() error {
		retry.Sleep(c.life, 6*time.Second)
		return context.Cause(c.life)
	}))
	if proxy.Accepted() != 1 {
		t.Errorf("%d connections were made", proxy.Accepted())
	}
}
