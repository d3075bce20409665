package emulator_test

import (
	"errors"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

func attachWithEpoch(t *testing.T, conn *amqp.Conn, group string, epoch *int64) (*amqp.Receiver, error) {
	options := &amqp.ReceiverOptions{}
	if epoch != nil {
		options.Properties = map[string]any{"com.microsoft:epoch": *epoch}
	}
	return newSession(t, conn).NewReceiver(bounded(t), readAddress(group, "0"), options)
}

func TestEpochsDecideWhoReadsAndOtherLinksGoOn(t *testing.T) {
	low, high := new(int64(0)), new(int64(1_800_000_000_000))
	for name, c := range map[string]struct {
		attached []*int64
		newcomer *int64
		refusal  amqp.ErrCond
		evicts   bool
	}{
		"higher wins":                  {attached: []*int64{low}, newcomer: high, evicts: true},
		"equal wins":                   {attached: []*int64{high}, newcomer: high, evicts: true},
		"lower is refused":             {attached: []*int64{high}, newcomer: low, refusal: amqp.ErrCondStolen},
		"none is refused":              {attached: []*int64{low}, refusal: amqp.ErrCondStolen},
		"any evicts all without":       {attached: make([]*int64, 5), newcomer: low, evicts: true},
		"five without share":           {attached: make([]*int64, 4)},
		"a sixth without is refused":   {attached: make([]*int64, 5), refusal: amqp.ErrCondResourceLimitExceeded},
		"anything is accepted if free": {newcomer: new(int64(-3))},
	} {
		t.Run(name, func(t *testing.T) {
			e := emulator.StartForTest(t, &emulator.Options{ConsumerGroups: []string{"audit"}})
			conn := dial(t, e)
			otherGroup, err := attachWithEpoch(t, conn, "audit", low)
			check(t, err)
			readers := []*amqp.Receiver{otherGroup, attach(t, newSession(t, conn), "1")}
			var incumbents []*amqp.Receiver
			for _, epoch := range c.attached {
				incumbent, err := attachWithEpoch(t, conn, "$Default", epoch)
				check(t, err)
				incumbents = append(incumbents, incumbent)
			}

			if newcomer, err := attachWithEpoch(t, conn, "$DEFAULT", c.newcomer); c.refusal != "" {
				wantCondition(t, err, c.refusal)
			} else {
				check(t, err)
				readers = append(readers, newcomer)
			}
			check(t, e.Append("0", []byte("after")))
			check(t, e.Append("1", []byte("after")))
			for _, incumbent := range incumbents {
				if c.evicts {
					wantDetached(t, incumbent, amqp.ErrCondStolen)
				} else {
					readers = append(readers, incumbent)
				}
			}
			for _, reader := range readers {
				equal(t, "body", nextBody(t, reader), "after")
			}
			equal(t, "links", len(e.Links()), len(readers))
		})
	}
}

func TestAnEpochLeavesWithItsLink(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	conn := dial(t, e)
	high, err := attachWithEpoch(t, conn, "$Default", new(int64(9)))
	check(t, err)
	check(t, high.Close(bounded(t)))
	_, err = attachWithEpoch(t, conn, "$Default", new(int64(1)))
	check(t, err)
	equal(t, "epoch", e.Links()[0].Epoch, new(int64(1)))
}

func TestTheSDKReportsAStolenLinkAsOwnershipLost(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	check(t, e.Append("0", []byte("first")))
	var clients []*azeventhubs.PartitionClient
	for level := range int64(2) {
		client, err := newConsumer(t, e).NewPartitionClient("0", &azeventhubs.PartitionClientOptions{StartPosition: earliest, OwnerLevel: &level})
		check(t, err)
		closeAtEnd(t, client)
		receive(t, client, 1)
		clients = append(clients, client)
	}
	_, err := clients[0].ReceiveEvents(bounded(t), 1, nil)
	if lost, ok := errors.AsType[*azeventhubs.Error](err); !ok || lost.Code != azeventhubs.ErrorCodeOwnershipLost {
		t.Fatalf("the first owner got %v", err)
	}
	equal(t, "links", e.Links(), []emulator.Link{{
		ConsumerGroup: "$Default", Partition: "0", Epoch: new(int64(1)), Name: "tester", Connection: 2,
		Filter: "amqp.annotation.x-opt-offset > '-1'",
	}})
}
