package postgres_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

func TestAnArgumentThatABatchCannotEncodeIsItsEventsFault(t *testing.T) {
	t.Parallel()
	s := siteOn(t, testrig.Database(t), emulator.Options{})
	s.send(1)
	causes := make(chan error, 1)
	s.start(func(ctx context.Context, tx pgx.Tx, _ processor.Partition, _ []*event) error {
		var batch pgx.Batch
		batch.Queue(`select $1::int`, 1)
		batch.Queue(`select $1::int`, int64(4111111111111111))
		return processor.Permanent(tx.SendBatch(ctx, &batch).Close())
	}, func(c *setup) {
		c.DeadLetter = func(_ context.Context, _ processor.Partition, _ *event, cause error) error {
			causes <- cause
			return nil
		}
	})
	if cause := testrig.Receive(t, "a dead letter", causes); !strings.Contains(cause.Error(), "4111111111111111") {
		t.Errorf("the cause is %v", cause)
	}
}

func TestTheErrorOfAPoolsHookStaysOutOfTheStore(t *testing.T) {
	t.Parallel()
	s := siteOn(t, testrig.Database(t), emulator.Options{})
	var broken atomic.Bool
	w := s.start(apply, func(c *setup) {
		c.pool.BeforeConnect = func(context.Context, *pgx.ConnConfig) error {
			if broken.Load() {
				return errors.New("https://vault.example/?api_key=hunter2 is down")
			}
			return nil
		}
		c.Timings.Probe, c.Timings.DrainTimeout = time.Second, time.Second // for a quick stall
	})
	s.send(1)
	s.awaitExactlyOnce()
	broken.Store(true)
	w.pool.Reset()
	s.send(1)
	var stored string
	testrig.Until(t, "the trouble is stored", func() bool {
		testrig.Check(t, s.db.QueryRow(t.Context(), `select coalesce(string_agg(metadata->>'troubleerror', ' '), '') from baton_records`).Scan(&stored))
		if strings.Contains(stored, "hunter2") {
			t.Fatalf("the store has %s", stored)
		}
		return strings.Contains(stored, "pool") // a slow start can have stored a stall of its own
	})
}

func TestASuccessorGoesBackToTheGroupsStartInADatabaseThatHasLostEverything(t *testing.T) {
	t.Parallel()
	s := siteOn(t, testrig.Database(t), emulator.Options{})
	latest := func(c *setup) { c.Start = processor.Latest() }
	s.send(5)
	s.absent["0"] = []int64{0, 1, 2, 3, 4}
	first := s.start(apply, latest)
	s.awaitCheckpoint(4)
	s.send(10)
	s.awaitExactlyOnce()
	testrig.Check(t, first.stop())
	s.start(apply, latest)
	s.send(1)
	s.awaitExactlyOnce()
	run(t, s.db, `begin; delete from baton_records; delete from effects; commit`)
	s.send(1)
	s.awaitExactlyOnce()
}
