package connect

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/testkit/simulation"
)

func TestAReaderThatTheStoreDoesNotShowIsFoundAndKeepsItsLink(t *testing.T) {
	for ours, want := range map[bool]error{false: ErrStrangers, true: nil} {
		synctest.Test(t, func(t *testing.T) {
			hub := simulation.NewHub(2)
			b, ended := simulation.NewMachine("a", hub, nil).Broker, make(chan error, 1)
			attached := make(chan struct{})
			link := broker.Link{Partition: "1", Sequence: -1, Attached: func() error { close(attached); return nil }}
			go func() { ended <- b.Stream(t.Context(), link, nil) }()
			<-attached
			err := Strangers(t.Context(), b, []string{"0", "1"}, func() (bool, error) { return ours, nil })
			if synctest.Wait(); !errors.Is(err, want) || len(ended) > 0 {
				t.Errorf("got %v, and %d links were taken; want %v", err, len(ended), want)
			}
		})
	}
}
