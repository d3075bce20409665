package postgres_test

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/postgres"
	"github.com/ehbaton/baton/processor"
	"github.com/ehbaton/baton/service"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Count each event exactly once. The worker reads CHECKPOINTSTORE_POSTGRES_URL and the
// variables that name a hub, and hands its partitions over at SIGTERM. It needs this table:
//
//	create table counts (partition text primary key, events bigint not null);
func Example() {
	ctx := context.Background()
	worker, err := service.Open(ctx, nil)
	check(err)
	defer worker.Close()
	store, _, err := worker.Postgres()
	check(err)

	count := func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*azeventhubs.ReceivedEventData) error {
		_, err := tx.Exec(ctx, `insert into counts values ($1, $2)
			on conflict (partition) do update set events = counts.events + excluded.events`, from.ID, len(events))
		return err
	}
	check(worker.Run(ctx, store.Handler(count)))
}

// Run on a pool of your own, without package service. It needs this table:
//
//	create table bodies (partition text, sequence bigint, body bytea);
func ExampleNew() {
	// At SIGTERM, Process hands the partitions to its peers and returns.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	check(err)
	defer pool.Close()
	store, err := postgres.New(ctx, pool, nil)
	check(err)
	defer store.Close()

	hub := processor.Hub{ConnectionString: os.Getenv("EVENTHUB_CONNECTION_STRING"), Name: os.Getenv("EVENTHUB_NAME")}
	p, err := processor.New(hub, store, &processor.Options{Timings: postgres.Timings()})
	check(err)

	// The handler uses its own context, which outlasts the signal.
	save := func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*azeventhubs.ReceivedEventData) error {
		_, err := tx.CopyFrom(ctx, pgx.Identifier{"bodies"}, []string{"partition", "sequence", "body"},
			pgx.CopyFromSlice(len(events), func(i int) ([]any, error) {
				return []any{from.ID, events[i].SequenceNumber, events[i].Body}, nil
			}))
		return err
	}
	check(p.Process(ctx, store.Handler(save), nil))
}

// Sign in to Azure Database for PostgreSQL with Entra ID. Tokens expire, so each new
// connection asks for one. The store's own connections use the hook too.
func ExampleNew_entraID() {
	ctx := context.Background()
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	check(err)
	// Without verify-full, any server that answers would be given the token.
	config, err := pgxpool.ParseConfig("postgres://ROLE@SERVER.postgres.database.azure.com/DATABASE?sslmode=verify-full")
	check(err)
	config.BeforeConnect = func(ctx context.Context, conn *pgx.ConnConfig) error {
		token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://ossrdbms-aad.database.windows.net/.default"}})
		conn.Password = token.Token
		return err
	}

	pool, err := pgxpool.NewWithConfig(ctx, config)
	check(err)
	defer pool.Close()
	store, err := postgres.New(ctx, pool, nil)
	check(err)
	defer store.Close()
}

// An HTTP call or a DeadLetter function can happen twice for one event. This handler writes
// both outcomes as rows, so each is recorded once. Another program sends what is in the
// outbox, with the row's id as an idempotency key. It needs these tables:
//
//	create table outbox (id bigint generated always as identity primary key, body bytea);
//	create table rejected (partition text, sequence bigint, body bytea);
func ExampleStore_Handler() {
	ctx := context.Background()
	worker, err := service.Open(ctx, nil)
	check(err)
	defer worker.Close()
	store, _, err := worker.Postgres()
	check(err)

	route := func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*azeventhubs.ReceivedEventData) error {
		var batch pgx.Batch
		for _, event := range events {
			if json.Valid(event.Body) {
				batch.Queue(`insert into outbox (body) values ($1)`, event.Body)
			} else {
				batch.Queue(`insert into rejected values ($1, $2, $3)`, from.ID, event.SequenceNumber, event.Body)
			}
		}
		return tx.SendBatch(ctx, &batch).Close()
	}
	check(worker.Run(ctx, store.Handler(route)))
}
