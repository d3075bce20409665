// Orders keeps a total for each customer in PostgreSQL, and counts each order exactly once,
// however many instances run and however they end. docs/handlers.md shows how to run such a worker.
package main

import (
	"context"
	"encoding/json"
	"log"
	"maps"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/jackc/pgx/v5"

	"github.com/ehbaton/baton/processor"
	"github.com/ehbaton/baton/service"
)

// The lock lets several instances start at once.
const schema = `select pg_advisory_xact_lock(hashtext('orders schema'));
create table if not exists customer_totals (customer text primary key, orders bigint not null, cents numeric not null);
create table if not exists rejected_orders (partition text, sequence bigint, body bytea, cause text, primary key (partition, sequence))`

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	worker, err := service.Open(ctx, nil)
	if err != nil {
		return err
	}
	defer worker.Close()
	store, pool, err := worker.Postgres()
	if err != nil {
		return err
	}
	if _, err := pool.Exec(ctx, schema); err != nil {
		return err
	}
	return worker.Run(ctx, store.Handler(addOrders))
}

type order struct {
	Customer string `json:"customer"`
	Cents    *int64 `json:"cents"`
}

const malformed = `an order must look like {"customer": "ada", "cents": 1250}`

// addOrders needs no order id and no check for repeats. A malformed order is set aside in the
// same transaction, so that happens once too. Any other failure holds its partition until it is mended.
func addOrders(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*azeventhubs.ReceivedEventData) error {
	var batch pgx.Batch
	amounts := map[string][]int64{}
	for _, event := range events {
		var o order
		// PostgreSQL refuses a NUL in text, and a very long key.
		if err := json.Unmarshal(event.Body, &o); err != nil || o.Cents == nil || o.Customer == "" || len(o.Customer) > 200 || strings.ContainsRune(o.Customer, 0) {
			batch.Queue(`insert into rejected_orders values ($1, $2, $3, $4) on conflict do nothing`, from.ID, event.SequenceNumber, event.Body, malformed)
			continue
		}
		amounts[o.Customer] = append(amounts[o.Customer], *o.Cents)
	}
	// Each row stays locked until the commit. In the events' order, two partitions could each hold
	// a customer that the other needs next, and PostgreSQL takes a second to notice such a
	// deadlock. If all lock their rows in one order, there can be none.
	for _, customer := range slices.Sorted(maps.Keys(amounts)) {
		batch.Queue(`insert into customer_totals as t select $1, count(*), sum(cents) from unnest($2::bigint[]) cents
			on conflict (customer) do update set orders = t.orders + excluded.orders, cents = t.cents + excluded.cents`, customer, amounts[customer])
	}
	return tx.SendBatch(ctx, &batch).Close()
}
