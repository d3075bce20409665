package preflight

import (
	"context"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

// distantBroker takes longer over a request than a silent endpoint is given.
type distantBroker struct{ broker.Broker }

func (distantBroker) Hub(ctx context.Context) (broker.Hub, error) {
	retry.Sleep(ctx, patience+time.Second)
	return broker.Hub{}, ctx.Err()
}

func TestAHubThatAnswersAGreetingMayBeSlow(t *testing.T) {
	for name, secure := range map[string]bool{"plain": false, "TLS": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := emulator.StartForTest(t, &emulator.Options{TLS: secure})
			target, err := broker.Target{
				ConnectionString: e.ConnectionString(), Name: e.HubName(),
				ClientOptions: &azeventhubs.ConsumerClientOptions{TLSConfig: e.TLSConfig()},
			}.Resolve()
			if err == nil {
				_, err = Endpoints{Target: target, credential: &signIn{}}.ReachHub(t.Context(), distantBroker{})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}

// startingBroker has no token at first.
type startingBroker struct {
	broker.Broker
	asked bool
}

func (b *startingBroker) Hub(context.Context) (broker.Hub, error) {
	if b.asked {
		return broker.Hub{}, nil
	}
	b.asked = true
	return broker.Hub{}, broker.ErrNoToken
}

func TestATokenRequestThatFailsOnceIsRepeated(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	target, err := broker.Target{ConnectionString: e.ConnectionString(), Name: e.HubName()}.Resolve()
	if err == nil {
		_, err = Endpoints{Target: target, credential: &signIn{}}.ReachHub(t.Context(), &startingBroker{})
	}
	if err != nil {
		t.Error(err)
	}
}
