package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

func TestMain(m *testing.M) { os.Exit(testrig.Main(m)) }

func TestTwoInstancesTotalEachOrderAndSetMalformedOnesAside(t *testing.T) {
	url, hub := testrig.Database(t), emulator.StartForTest(t, &emulator.Options{Partitions: 2})
	for _, partition := range []string{"0", "1"} {
		for _, body := range []string{`{"customer":"ada","cents":1250}`, `nonsense`, `{"customer":"bob","cents":5}`, `{"customer":"bob"}`, `{"customer":"ada","cents":50}`} {
			testrig.Check(t, hub.Append(partition, []byte(body)))
		}
	}
	conn, err := pgx.Connect(t.Context(), url)
	testrig.Check(t, err)
	defer func() { _ = conn.Close(t.Context()) }()

	t.Setenv("EVENTHUB_CONNECTION_STRING", hub.ConnectionString())
	t.Setenv("EVENTHUB_NAME", hub.HubName())
	t.Setenv("CHECKPOINTSTORE_POSTGRES_URL", url)
	ctx, stop := context.WithCancel(t.Context())
	var instances errgroup.Group
	for range 2 {
		instances.Go(func() error { return run(ctx) })
	}
	defer func() {
		// One that is still starting fails with its context.
		if stop(); instances.Wait() != nil && !errors.Is(instances.Wait(), context.Canceled) {
			t.Error(instances.Wait())
		}
	}()
	testrig.Await(t, func() error {
		var got string
		err := conn.QueryRow(ctx, `select concat(string_agg(t::text, ' ' order by customer), ' ', (select count(*) from rejected_orders)) from customer_totals t`).Scan(&got)
		if want := "(ada,4,2600) (bob,2,10) 4"; err == nil && got != want {
			return fmt.Errorf("the totals and the count of rejects are %s; want %s", got, want)
		}
		return err
	})
}

// recorder is a transaction that keeps the batch that it is sent.
type recorder struct {
	pgx.Tx
	batch *pgx.Batch
}

func (r *recorder) SendBatch(_ context.Context, batch *pgx.Batch) pgx.BatchResults {
	r.batch = batch
	return pgx.FailedBatchResults(batch, errors.New("not sent"))
}

func TestCustomersAreLockedInOneOrderWhateverTheOrderOfTheEvents(t *testing.T) {
	var events []*azeventhubs.ReceivedEventData
	for _, customer := range "hgfedcbaa" {
		events = append(events, &azeventhubs.ReceivedEventData{EventData: azeventhubs.EventData{Body: fmt.Appendf(nil, `{"customer":"%c","cents":1}`, customer)}})
	}
	var tx recorder
	_ = addOrders(t.Context(), &tx, processor.Partition{}, events)
	locked := ""
	for _, query := range tx.batch.QueuedQueries {
		locked += fmt.Sprint(query.Arguments[0])
	}
	if locked != "abcdefgh" {
		t.Errorf("the customers are locked in the order %q", locked)
	}
}
