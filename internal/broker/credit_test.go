package broker

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// The silent SDK takes no notice of a hasty context, and so waits whenever it gives credit.
func TestALinkKeepsToItsCreditAndBringsEveryEventInOrder(t *testing.T) {
	t.Parallel()
	for _, habit := range []string{"usual", Silent, Noisy} {
		t.Run(habit, func(t *testing.T) {
			t.Parallel()
			readOnCredit(t, emulator.StartForTest(t, &emulator.Options{Hub: habit}))
		})
	}
}

func readOnCredit(t *testing.T, e *emulator.Emulator) {
	t.Helper()
	const allowed = 40
	link, mostLeft := fromStart("0", 1), 0
	link.Credit = func(left int) int {
		mostLeft = max(mostLeft, left)
		return allowed
	}
	if most := max(readBacklog(t, e, open(t, targetOf(e)), link), mostLeft); most < 2 || most > allowed {
		t.Errorf("the link had a credit of up to %d", most)
	}
}

func TestCreditBeyondTheLimitOfTheSDKIsCutToIt(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	link := fromStart("0", 1)
	link.Credit = func(int) int { return 10_000 }
	readBacklog(t, e, b, link)
}

// It fails with an SDK that waits in another function than the one that is looked for.
func TestGivingCreditDoesNotWaitForEvents(t *testing.T) {
	t.Parallel()
	e, _ := emulated(t)
	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(e.ConnectionString(), e.HubName(), azeventhubs.DefaultConsumerGroup, nil)
	testrig.Check(t, err)
	defer func() { _ = consumer.Close(t.Context()) }()
	client, err := consumer.NewPartitionClient("0", &azeventhubs.PartitionClientOptions{Prefetch: -1})
	testrig.Check(t, err)
	defer func() { _ = client.Close(t.Context()) }()

	r, ended := &receiver{connection: &connection{}, changed: retry.NewSignal()}, make(chan error, 1)
	go func() {
		_, err := client.ReceiveEvents(hastyContext{&watchedContext{t.Context(), r}}, 100, nil)
		ended <- err
	}()
	if err := testrig.Receive(t, "the end of the receive", ended); !errors.Is(err, context.DeadlineExceeded) || len(e.Links()) != 1 {
		t.Errorf("got %v and the links %+v; want a link that is attached, and no wait", err, e.Links())
	}
}

func TestCreditIsRaisedOnceHalfIsSpentUnlessTheLinkHasGaps(t *testing.T) {
	var c credit
	c.spend(100, []*Event{{SequenceNumber: 5}, {SequenceNumber: 6}}, 4)
	if c.left != 98 || c.due(195) || !c.due(196) {
		t.Errorf("without a gap: %+v", c)
	}
	if c.spend(1, []*Event{{SequenceNumber: 8}}, 6); c.left != 97 || c.due(200) {
		t.Errorf("after a gap: %+v", c)
	}
	if c.left = 0; !c.due(200) || c.due(1) {
		t.Errorf("with none left: %+v", c)
	}
}

func TestTheLargestPrefetchStaysAheadWithinTheLimitOfTheSDK(t *testing.T) {
	for _, c := range []struct{ prefetch, ahead int }{{2500, 2500}, {4000, 4000}, {5000, 4688}} {
		at, above := credit{left: c.ahead}, credit{left: c.ahead + 1}
		if !at.due(2*c.prefetch) || above.due(2*c.prefetch) {
			t.Errorf("a prefetch of %d does not ask again with just %d left", c.prefetch, c.ahead)
		}
	}
}

func TestAnEventsSizeCountsItsContentWhereverThatIs(t *testing.T) {
	text := strings.Repeat("x", 100_000)
	withBody := func(body azeventhubs.AMQPAnnotatedMessageBody) *Event {
		return &Event{RawAMQPMessage: &azeventhubs.AMQPAnnotatedMessage{Body: body}}
	}
	for name, event := range map[string]*Event{
		"data":       withBody(azeventhubs.AMQPAnnotatedMessageBody{Data: [][]byte{[]byte(text[:50_000]), []byte(text[50_000:])}}),
		"value":      withBody(azeventhubs.AMQPAnnotatedMessageBody{Value: map[any]any{1: []string{text}}}),
		"sequence":   withBody(azeventhubs.AMQPAnnotatedMessageBody{Sequence: [][]any{{make([]int64, 12_500)}}}),
		"property":   {EventData: azeventhubs.EventData{Properties: map[string]any{"p": []byte(text)}}},
		"annotation": {SystemProperties: map[string]any{"a": text}},
	} {
		if got := Size(event); got < 100_000 || got > 102_000 {
			t.Errorf("%s: got %d", name, got)
		}
	}
}
