//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/postgres"
	"github.com/ehbaton/baton/processor"
)

// freezeInTransaction has a consumer stop itself while it holds a partition's row.
const freezeInTransaction = syscall.SIGUSR1

func (b *bench) transactions(ctx context.Context) ([]table, error) {
	figures := table{
		title: "Exactly once into PostgreSQL",
		setUp: fmt.Sprintf("Each transaction inserts a batch of %d events and updates one total, on a server with its default settings on this machine. "+
			"The other side commits the same transactions from a batch handler, and saves no checkpoint.", batchSize),
		header: []string{"Backlog", "Consumer", "Events a second"},
	}
	l := b.backlogs(4)[0]
	l.timed /= 2
	ours, plain := l.reader("Store.Handler", spec{Side: baton}), l.reader("No checkpoint", spec{Side: baton, Unchecked: true})
	r, err := l.start()
	if err != nil {
		return nil, err
	}
	defer r.stop()
	if r.database, err = testrig.StartPostgres(); err != nil {
		return nil, err
	}
	b.interleave(ctx, "postgres "+l.String(), b.postgresRuns, []*contender{ours, plain}, func(s spec) (trial, error) { return r.try(ctx, s) })
	for _, c := range []*contender{ours, plain} {
		figures.add(l.String(), c.name, c.sample(trial.rate).format(whole))
	}
	targets := newVerdicts()
	targets.judge(l.String()+": the rate over that with no checkpoint", ours.sample(trial.rate).over(plain.sample(trial.rate)), ratio, atLeast(0.85))
	return []table{figures, targets.table}, nil
}

// newSchema returns the URL of the consumers' empty tables, or nothing if the rig has no database.
func (r *rig) newSchema(ctx context.Context) (string, error) {
	if r.database == nil {
		return "", nil
	}
	address, err := r.database.NewSchema(ctx)
	if err != nil {
		return "", err
	}
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	// The checkpoint keeps the last trial's pages from being written during this one.
	_, err = conn.Exec(ctx, `create table events (partition text, sequence bigint, body bytea);
		create table totals (partition text primary key, events bigint); checkpoint`)
	return address, err
}

func readIntoPostgres(ctx context.Context, s spec, handle handler) error {
	pool, err := pgxpool.New(ctx, s.Endpoints.Postgres)
	if err != nil {
		return err
	}
	defer pool.Close()
	store, err := postgres.New(ctx, pool, nil)
	if err != nil {
		return err
	}
	defer store.Close()
	freeze := make(chan os.Signal, 1)
	signal.Notify(freeze, freezeInTransaction)
	apply := func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		sequences, bodies := make([]int64, len(events)), make([][]byte, len(events))
		for i, e := range events {
			sequences[i], bodies[i] = e.SequenceNumber, e.Body
		}
		_, err := tx.Exec(ctx, `with inserted as (insert into events select $1, * from unnest($2::bigint[], $3::bytea[]))
			insert into totals values ($1, cardinality($2)) on conflict (partition) do update set events = totals.events + excluded.events`, from.ID, sequences, bodies)
		if err != nil {
			return err
		}
		s.deliver(handle, from.ID, events)
		select {
		case <-freeze:
			return syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		default:
			return nil
		}
	}
	chosen, options := store.Handler(apply), processor.Options{Timings: postgres.Timings()}
	if s.Unchecked {
		options.Timings.Checkpoint = time.Hour
		chosen = processor.BatchHandler(func(ctx context.Context, from processor.Partition, events []*event) error {
			return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return apply(ctx, tx, from, events) })
		})
	}
	p, err := processor.New(processor.Hub{ConnectionString: s.Endpoints.Broker, Name: s.Endpoints.Hub}, store, &options)
	if err != nil {
		return err
	}
	var batches processor.ProcessOptions
	if s.Role == metering {
		batches.MaxBatchWait = time.Second // so that both sides commit whole batches
	}
	return p.Process(ctx, chosen, &batches)
}

// freezeHoldingLocks leaves a member frozen, so its successor must end its transaction.
func (f *fleet) freezeHoldingLocks() (figures, error) {
	if err := f.establish(); err != nil {
		return nil, err
	}
	began := time.Now()
	f.dismiss().signal(freezeInTransaction)
	return f.finish(began, figures{evened: f.settle(began, f.side.round())})
}
