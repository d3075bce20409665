package broker_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

// After each fault the log grows past the reader's position before the SDK can attach
// again, so that its attach by sequence number is accepted.
func TestNothingIsLostOrRepeatedWhateverSignsTheSDKGivesOfAnAttach(t *testing.T) {
	t.Parallel()
	faults := map[string]func(*testing.T, *emulator.Emulator){
		"detach":             func(_ *testing.T, e *emulator.Emulator) { e.DetachLinks("") },
		"dropped connection": func(_ *testing.T, e *emulator.Emulator) { e.DropConnections() },
		"failover": func(t *testing.T, e *emulator.Emulator) {
			testrig.Check(t, e.ForceFailover(map[string]int64{"0": 1}))
		},
		"recreation": func(t *testing.T, e *emulator.Emulator) {
			began := time.Now()
			testrig.Until(t, "a hub could have been deleted and created", func() bool { return time.Since(began) > time.Second })
			e.RecreateHub()
		},
	}
	for _, habit := range []string{"usual", broker.Silent, broker.Noisy} {
		for name, fault := range faults {
			t.Run(habit+"/"+name, func(t *testing.T) {
				t.Parallel()
				e := emulator.StartForTest(t, &emulator.Options{
					Hub: habit, Partitions: 1, GeoReplicated: name == "failover", BrokerRoundTrip: 5 * time.Millisecond,
				})
				handled := process(t, e)
				exchange := func(label string, count int) {
					bodies := make([][]byte, count)
					for i := range bodies {
						bodies[i] = fmt.Append(nil, label, i)
					}
					testrig.Check(t, e.Append("0", bodies...))
					for _, want := range bodies {
						if got := testrig.Receive(t, string(want), handled); got != string(want) {
							t.Fatalf("got event %s; want %s", got, want)
						}
					}
				}
				exchange("before", 3)
				fault(t, e)
				exchange("after", 5)
				exchange("last", 1)
			})
		}
	}
}

// process runs a processor until the test ends, and returns the bodies that it handles.
func process(t *testing.T, e *emulator.Emulator) <-chan string {
	t.Helper()
	p, err := processor.New(processor.Hub{ConnectionString: e.ConnectionString(), Name: e.HubName()}, checkpointstore.NewMemory(), &processor.Options{
		Logger: zap.NewNop(), Start: processor.Earliest(), RestartRecreatedHub: true, Timings: processor.Timings{Heartbeat: 500 * time.Millisecond},
	})
	testrig.Check(t, err)
	handled, ended := make(chan string, 100), make(chan error)
	go func() {
		ended <- p.Process(context.Background(), processor.EventHandler(func(_ context.Context, _ processor.Partition, event *broker.Event) error {
			handled <- string(event.Body)
			return nil
		}), nil)
	}()
	t.Cleanup(func() {
		testrig.Check(t, p.Shutdown(context.Background()))
		testrig.Check(t, <-ended)
	})
	return handled
}
