package ownership

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/testkit/simulation"
)

// A receive calls Term under its buffer's lock, and Status needs that lock.
func TestALoggerThatBlocksHoldsUpNeitherTheMemberNorCallersOfTerm(t *testing.T) {
	for _, blocked := range []string{"the lease ran out; delivery is paused until the checkpoint store answers", "the lease is back; delivery resumes"} {
		atSite(t, func(s site) {
			unblock := make(chan struct{})
			core, logs := observer.New(zap.InfoLevel)
			log := zap.New(core, zap.Hooks(func(entry zapcore.Entry) error {
				if entry.Message == blocked {
					<-unblock
				}
				return nil
			}))
			store := simulation.NewMachine("a", simulation.NewHub(1), s.store).Store
			m := join(records.Member{ID: "a", State: records.Active}, testConfig(records.NewGroup(store, "n/h/g", time.Minute), log))
			synctest.Wait()
			m.resume(s.list(m))
			wantUnlocked := func() {
				if synctest.Wait(); !m.mu.TryLock() {
					close(unblock)
					s.Fatalf("the member is locked while it logs %q", blocked)
				}
				m.mu.Unlock()
				m.Term()
			}
			var resuming sync.WaitGroup
			defer func() { _ = m.leave(context.Background()) }()
			defer resuming.Wait()

			store.Intercept(func(simulation.Call) simulation.Fault { return simulation.Fault{Delay: 10 * second} })
			time.Sleep(14 * second)
			wantUnlocked()
			store.Intercept(nil)
			time.Sleep(2 * second)
			view := s.list(m)
			resuming.Go(func() { m.resume(view) })
			wantUnlocked()
			if close(unblock); logs.FilterMessage(blocked).Len() != 1 {
				s.Errorf("got logs %v, want %q once", logs.All(), blocked)
			}
		})
	}
}
