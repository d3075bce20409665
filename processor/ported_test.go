package processor_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
)

// These tests are about what a loop written for the official processor counts on.

func TestAFailedUpdateCheckpointIsNeverSavedLater(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ctx   context.Context
		fault simulation.Fault
		sent  bool
	}{
		"its context has ended": {ctx: cancelled()},
		"the store fails":       {ctx: context.Background(), fault: unavailable, sent: true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, 10)
				a := w.start("a")
				client := a.next()
				w.checkpointAt(client, 0, 3)
				a.Store.Intercept(once(isCheckpointWrite, c.fault))
				err := client.UpdateCheckpoint(c.ctx, w.receive(client, 4, 9))
				w.wantText(err, "not saved")
				want(w, "the error allows for a write that landed", err != nil && strings.Contains(err.Error(), "unless the write landed"), c.sent)
				pass(time.Minute)
				want(w, "checkpoint after the timer", w.checkpoint(0), 3)
				want(w, "probes", a.probes(), passing)
				w.must(client.Close(context.Background()))
				w.receive(a.next(), 4, 9)
			})
		})
	}
}

func TestAFailedUpdateCheckpointCanBeRepeatedAndKeepsEarlierMarks(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 10)
		client := w.start("a").next()
		client.MarkProcessed(w.receive(client, 0, 3))
		last := w.receive(client, 4, 9)
		w.wantError(client.UpdateCheckpoint(cancelled(), last), context.Canceled)
		pass(lease)
		want(w, "checkpoint", w.checkpoint(0), 3)
		w.must(client.UpdateCheckpoint(context.Background(), last))
		want(w, "checkpoint after the repeat", w.checkpoint(0), 9)
	})
}

func TestEveryEndOfDeliveryIsTheSDKsOwnershipLost(t *testing.T) {
	t.Parallel()
	for reason, end := range map[error]func(*world, *instance, *partitionclient.Client){
		partitionclient.ErrShutdown:      func(_ *world, a *instance, _ *partitionclient.Client) { a.cancel() },
		partitionclient.ErrSuspended:     func(w *world, _ *instance, _ *partitionclient.Client) { w.plant("suspension/0") },
		partitionclient.ErrOwnershipLost: func(w *world, _ *instance, _ *partitionclient.Client) { w.plant("ownership/0", "ownerid", "official") },
		partitionclient.ErrClosed:        func(w *world, _ *instance, c *partitionclient.Client) { w.must(c.Close(context.Background())) },
		partitionclient.ErrHubRecreated:  func(w *world, _ *instance, _ *partitionclient.Client) { w.hub.Recreate() },
	} {
		inWorld(t, 1, func(w *world) {
			a := w.start("a")
			client := a.next()
			pass(time.Second)
			end(w, a, client)
			_, err := tryReceive(client, time.Minute, 1)
			w.wantError(err, reason)
			sdk, is := errors.AsType[*azeventhubs.Error](err)
			want(w, reason.Error(), is && sdk.Code == azeventhubs.ErrorCodeOwnershipLost, true)
		})
	}
}
