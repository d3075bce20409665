package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

type (
	event  = azeventhubs.ReceivedEventData
	handle = func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error
)

// effects has no unique key, so it shows every repeat. A partition's row in totals is a
// lock that its next owner needs.
const schema = `create table effects (partition text, sequence bigint, epoch bigint);
	create table totals as select p::text as partition, 0 as events from generate_series(0, 15) p`

func apply(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
	var sequences []int64
	for _, e := range events {
		sequences = append(sequences, e.SequenceNumber)
	}
	_, err := tx.Exec(ctx, `with counted as (update totals set events = events + cardinality($2::bigint[]) where partition = $1)
		insert into effects select $1, unnest($2::bigint[]), $3`, from.ID, sequences, from.Epoch)
	return err
}

// site is a hub and a database.
type site struct {
	t          *testing.T
	hub        *emulator.Emulator
	partitions int
	address    string
	db         *pgxpool.Pool
	// absent has the sequence numbers that should have no effect, by partition.
	absent map[string][]int64
}

var siteSlots = make(testrig.Slots, 4)

func newSite(t *testing.T, options emulator.Options) *site {
	t.Helper()
	siteSlots.Hold(t)
	return siteOn(t, testrig.Database(t), options)
}

func siteOn(t *testing.T, address string, options emulator.Options) *site {
	t.Helper()
	options.Partitions = max(options.Partitions, 1)
	s := &site{t, emulator.StartForTest(t, &options), options.Partitions, address, connect(t, address), map[string][]int64{}}
	run(t, s.db, schema)
	return s
}

func (s *site) send(count int) {
	for p := range s.partitions {
		if err := s.hub.Append(strconv.Itoa(p), slices.Repeat([][]byte{[]byte("order")}, count)...); err != nil {
			s.t.Error(err)
		}
	}
}

// awaitExactlyOnce waits for the effect of each partition's last event, and then wants
// one for each event up to it.
func (s *site) awaitExactlyOnce() {
	s.t.Helper()
	for p := range s.partitions {
		partition := strconv.Itoa(p)
		last := s.hub.LastSequence(partition)
		var got, want []int64
		testrig.Await(s.t, func() error {
			err := s.db.QueryRow(s.t.Context(), `select array(select sequence from effects where partition = $1 and sequence <= $2 order by 1)`, partition, last).Scan(&got)
			if err == nil && !slices.Contains(got, last) {
				return fmt.Errorf("event %d of partition %s has no effect", last, partition)
			}
			return err
		})
		for sequence := range last + 1 {
			if !slices.Contains(s.absent[partition], sequence) {
				want = append(want, sequence)
			}
		}
		if !slices.Equal(got, want) {
			s.t.Fatalf("not exactly once: partition %s has the effects %v; want %v", partition, got, want)
		}
	}
}

// holds waits until a query gives true.
func (s *site) holds(query string, args ...any) {
	s.t.Helper()
	testrig.Await(s.t, func() error {
		var holds bool
		if err := s.db.QueryRow(s.t.Context(), "select "+query, args...).Scan(&holds); err != nil || holds {
			return err
		}
		return fmt.Errorf("not yet true: %s", query)
	})
}

func (s *site) awaitCheckpoint(sequence int64) {
	s.t.Helper()
	s.holds(`exists (select from baton_records where name like '%/checkpoint/0' and (metadata->>'sequencenumber')::bigint = $1)`, sequence)
}

// setup is what a worker is built from.
type setup struct {
	pool *pgxpool.Config
	processor.Options
	processor.ProcessOptions
}

// worker is a processor in the test's own process.
type worker struct {
	logs *observer.ObservedLogs
	ran  chan error
	stop func() error
	pool *pgxpool.Pool
}

func (s *site) start(handle handle, options ...func(*setup)) *worker {
	s.t.Helper()
	core, logs := observer.New(zap.WarnLevel)
	config, err := pgxpool.ParseConfig(s.address)
	testrig.Check(s.t, err)
	c := setup{config, processor.Options{Logger: zap.New(core), Timings: processor.Timings{Heartbeat: 200 * time.Millisecond, Checkpoint: time.Hour}},
		processor.ProcessOptions{RetryDelay: time.Millisecond}}
	for _, option := range options {
		option(&c)
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	testrig.Check(s.t, err)
	s.t.Cleanup(pool.Close)
	store := open(s.t, pool, nil)
	p, err := processor.New(processor.Hub{ConnectionString: s.hub.ConnectionString(), Name: s.hub.HubName()}, store, &c.Options)
	testrig.Check(s.t, err)
	w := &worker{logs: logs, ran: make(chan error, 1), pool: pool}
	var running sync.WaitGroup
	running.Go(func() { w.ran <- p.Process(context.Background(), store.Handler(handle), &c.ProcessOptions) })
	w.stop = func() error { return p.Close(context.Background()) }
	s.t.Cleanup(func() {
		_ = p.Close(s.t.Context())
		if running.Wait(); s.t.Failed() {
			s.t.Logf("warnings: %q", w.warnings())
		}
	})
	return w
}

func (w *worker) warnings() (all []string) {
	for _, entry := range w.logs.All() {
		all = append(all, fmt.Sprint(entry.Message, " ", entry.ContextMap()["error"]))
	}
	return all
}

// commitMessage matches the condition that only a handler's commit sends.
var commitMessage = regexp.MustCompile(`\{"epoch":"\d+"\}`)

// mishap takes the place of sending a commit to the server.
type mishap func(server net.Conn, message []byte)

// loseReply lets the commit finish, and cuts the connection before the client hears.
func loseReply(server net.Conn, message []byte) {
	_, _ = server.Write(message)
	_, _ = server.Read(make([]byte, 1))
	_ = server.Close()
}

// network has its mishap, if set, happen to the next commit.
type network struct{ next atomic.Pointer[mishap] }

func (n *network) plan(m mishap) { n.next.Store(&m) }

func (n *network) dial(ctx context.Context, kind, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, kind, address)
	return &wire{Conn: conn, network: n}, err
}

type wire struct {
	net.Conn
	network *network
	cut     atomic.Bool // the socket is the mishap's
}

var errCut = errors.New("the connection was cut")

func (w *wire) Write(message []byte) (int, error) {
	if w.cut.Load() {
		return 0, errCut
	}
	if commitMessage.Match(message) {
		if m := w.network.next.Swap(nil); m != nil {
			w.cut.Store(true)
			(*m)(w.Conn, slices.Clone(message))
			return len(message), nil
		}
	}
	return w.Conn.Write(message)
}

func (w *wire) Read(buffer []byte) (int, error) {
	if w.cut.Load() {
		return 0, errCut
	}
	return w.Conn.Read(buffer)
}

func (w *wire) Close() error {
	if w.cut.Load() {
		return nil
	}
	return w.Conn.Close()
}
