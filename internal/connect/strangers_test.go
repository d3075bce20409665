package connect

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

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

// answering is a hub that fails the links to some partitions, each after a while of its own.
type answering struct {
	broker.Broker
	errs map[string]error
}

func (a answering) Stream(ctx context.Context, link broker.Link, sink broker.Sink) error {
	if err := a.errs[link.Partition]; err != nil {
		order, _ := strconv.Atoi(link.Partition)
		time.Sleep(time.Duration(order) * time.Second)
		return err
	}
	return a.Broker.Stream(ctx, link, sink)
}

func TestAFaultyPartitionNeitherStopsANewGroupNorHidesAReader(t *testing.T) {
	fault := errors.New("an internal error")
	for name, c := range map[string]struct {
		errs map[string]error
		want error
	}{
		"one is faulty":                  {map[string]error{"1": fault}, nil},
		"all are faulty":                 {map[string]error{"0": fault, "1": fault, "2": fault}, fault},
		"one is faulty, and one is read": {map[string]error{"1": fault, "2": broker.ErrStolen}, ErrStrangers},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := answering{simulation.NewMachine("a", simulation.NewHub(3), nil).Broker, c.errs}
			if err := Strangers(t.Context(), b, []string{"0", "1", "2"}, func() (bool, error) { return false, nil }); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v; want %v", name, err, c.want)
			}
		})
	}
}
