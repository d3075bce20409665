package broker

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const roundTrip = 20 * time.Millisecond

// scripted is a Broker that notes when it is asked.
type scripted struct {
	Broker
	mu    sync.Mutex
	err   error
	asked []time.Time
}

func (s *scripted) answer() error {
	s.mu.Lock()
	s.asked = append(s.asked, time.Now())
	err := s.err
	s.mu.Unlock()
	time.Sleep(roundTrip)
	return err
}

func (s *scripted) Hub(context.Context) (Hub, error) {
	if err := s.answer(); err != nil {
		return Hub{}, err
	}
	return Hub{Partitions: []string{"0", "1"}}, nil
}

func (s *scripted) Partition(context.Context, string) (Partition, error) {
	return Partition{}, s.answer()
}

func raised(m *Monitor) bool {
	select {
	case <-m.Trouble:
		return true
	default:
		return false
	}
}

func TestPartitionRequestsKeepToTwentyASecondAfterABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{}
		m := NewMonitor(s)
		time.Sleep(time.Hour) // idle time earns no more than the burst
		began := time.Now()
		var callers sync.WaitGroup
		for range 110 {
			callers.Go(func() { _, _ = m.Partition(t.Context(), "0") })
		}
		callers.Wait()
		if len(s.asked) != 110 {
			t.Fatalf("110 calls made %d requests", len(s.asked))
		}
		for i, at := range s.asked {
			if want := time.Duration(max(0, i-9)) * time.Second / 20; at.Sub(began).Round(time.Microsecond) != want {
				t.Fatalf("request %d went out after %s; want %s", i, at.Sub(began), want)
			}
		}
	})
}

func TestACallerThatLeavesTheQueueMakesNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{}
		m := NewMonitor(s)
		for range 2 * requestBurst {
			go func() { _, _ = m.Partition(t.Context(), "0") }()
		}
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := m.Partition(ctx, "0")
		time.Sleep(time.Minute)
		synctest.Wait()
		if !errors.Is(err, context.DeadlineExceeded) || len(s.asked) != 2*requestBurst || raised(m) {
			t.Errorf("got %v after %d requests; want the context's error, no request and no trouble", err, len(s.asked))
		}
	})
}

func TestCallersShareAHubRequestButNoneThatWasSentBeforeTheyCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{}
		m := NewMonitor(s)
		var links sync.WaitGroup
		for range 32 {
			links.Go(func() {
				if hub, err := m.Hub(t.Context()); err != nil || len(hub.Partitions) != 2 {
					t.Errorf("got %+v, %v", hub, err)
				}
			})
			synctest.Wait()
		}
		links.Wait()
		if len(s.asked) != 2 || s.asked[1].Sub(s.asked[0]) < RequestSpacing {
			t.Errorf("the first caller and the 31 after it asked at %v", s.asked)
		}
	})
}

func TestHealthFollowsARunOfFailuresAndKeepsTheLastHub(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{}
		m := NewMonitor(s)
		askWith := func(err error) Health {
			t.Helper()
			time.Sleep(time.Second)
			s.err = err
			if hub, got := m.Hub(t.Context()); !errors.Is(got, err) || !slices.Equal(hub.Partitions, []string{"0", "1"}) {
				t.Errorf("got %+v, %v; want the last description and %v", hub, got, err)
			}
			_, health := m.Known()
			return health
		}
		askWith(nil)
		if health := askWith(ErrBusy); health.Err != nil || raised(m) {
			t.Errorf("a busy broker is reachable, but health is %+v", health)
		}
		first := askWith(io.EOF)
		if first.Err == nil || !raised(m) {
			t.Errorf("a first failure gave %+v, or raised no trouble", first)
		}
		if second := askWith(io.EOF); second.FailingSince != first.FailingSince || !second.LastFailure.After(first.LastFailure) {
			t.Errorf("a second failure turned %+v into %+v", first, second)
		}
		if healed := askWith(nil); healed.Err != nil || !healed.FailingSince.IsZero() || !healed.LastSuccess.After(healed.LastFailure) {
			t.Errorf("a success gave %+v", healed)
		}
	})
}

func TestAFailedPartitionRequestRaisesTrouble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMonitor(&scripted{err: io.EOF})
		if _, err := m.Partition(t.Context(), "0"); !errors.Is(err, io.EOF) || !raised(m) {
			t.Errorf("got %v, or no trouble was raised", err)
		}
	})
}
