//go:build unix

package postgres_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/postgres"
	"github.com/ehbaton/baton/processor"
)

const childDatabase, childHub = "BATON_TEST_DATABASE", "BATON_TEST_HUB"

// TestMain is also the program of the processes that the tests start.
func TestMain(m *testing.M) {
	if os.Getenv(childDatabase) == "" {
		os.Exit(testrig.Main(m))
	}
	if err := runChild(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// What a child can be told to do in its next transaction. It answers just before the fault.
const (
	answer       = "answer"
	die          = "die"
	freeze       = "freeze"
	freezeInCopy = "freeze in COPY"
	cutCommit    = "cut the commit"
)

func runChild() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	orders, n := make(chan string), new(network)
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			orders <- lines.Text()
		}
		os.Exit(1) // the test has gone
	}()
	config, err := pgxpool.ParseConfig(os.Getenv(childDatabase))
	if err != nil {
		return err
	}
	config.ConnConfig.DialFunc = n.dial
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	store, err := postgres.New(ctx, pool, nil)
	if err != nil {
		return err
	}
	p, err := processor.New(processor.Hub{ConnectionString: os.Getenv(childHub), Name: "events"}, store, &processor.Options{
		Name:    fmt.Sprint("child", os.Getpid()),
		Timings: processor.Timings{Heartbeat: 250 * time.Millisecond, Lease: 2 * time.Second, Checkpoint: 250 * time.Millisecond},
	})
	if err != nil {
		return err
	}
	return p.Process(ctx, store.Handler(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		if err := apply(ctx, tx, from, events); err != nil {
			return err
		}
		select {
		case order := <-orders:
			return obey(ctx, tx, n, order)
		default:
			return nil
		}
	}), &processor.ProcessOptions{MaxRetryDelay: 200 * time.Millisecond})
}

func obey(ctx context.Context, tx pgx.Tx, n *network, order string) (err error) {
	raise := func(fault syscall.Signal) error {
		woken := make(chan os.Signal, 1)
		signal.Notify(woken, syscall.SIGCONT)
		fmt.Println(order)
		err := syscall.Kill(os.Getpid(), fault)
		<-woken // the signal takes a moment
		return err
	}
	switch order {
	case answer:
		fmt.Println(order)
	case die:
		err = raise(syscall.SIGKILL)
	case freeze:
		err = raise(syscall.SIGSTOP)
	case freezeInCopy:
		_, err = tx.CopyFrom(ctx, pgx.Identifier{"effects"}, []string{"epoch"}, pgx.CopyFromFunc(func() ([]any, error) { return nil, raise(syscall.SIGSTOP) }))
	case cutCommit:
		n.plan(func(server net.Conn, message []byte) {
			loseReply(server, message)
			fmt.Println(order)
		})
	}
	return err
}

// child is a worker in a process of its own.
type child struct {
	t       *testing.T
	cmd     *exec.Cmd
	orders  io.Writer
	answers chan string
	wait    func() error
}

func (s *site) startChild() *child {
	s.t.Helper()
	self, err := os.Executable()
	testrig.Check(s.t, err)
	c := &child{t: s.t, cmd: exec.Command(self), answers: make(chan string, 1)}
	c.cmd.Env = append(os.Environ(), childDatabase+"="+s.address, childHub+"="+s.hub.ConnectionString(), "GORACE=atexit_sleep_ms=0")
	var log strings.Builder
	c.cmd.Stderr, c.wait = &log, sync.OnceValue(c.cmd.Wait)
	orders, inErr := c.cmd.StdinPipe()
	output, outErr := c.cmd.StdoutPipe()
	testrig.Check(s.t, errors.Join(inErr, outErr, c.cmd.Start()))
	c.orders = orders
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			c.answers <- lines.Text()
		}
	}()
	s.t.Cleanup(func() {
		_ = c.cmd.Process.Kill() // it may have ended
		if _ = c.wait(); s.t.Failed() {
			s.t.Logf("the log of child %d:\n%s", c.cmd.Process.Pid, &log)
		}
	})
	c.order(answer)
	return c
}

// order returns once the child is carrying it out, inside a transaction.
func (c *child) order(order string) {
	c.t.Helper()
	_, err := fmt.Fprintln(c.orders, order)
	testrig.Check(c.t, err)
	testrig.Receive(c.t, "the child to "+order, c.answers)
}

func (c *child) terminate() {
	c.t.Helper()
	testrig.Check(c.t, errors.Join(c.cmd.Process.Signal(syscall.SIGTERM), c.wait()))
}

// startFleet sends events until the test ends, and starts two children.
func startFleet(t *testing.T, address string) (s *site, a, b *child) {
	s = siteOn(t, address, emulator.Options{Partitions: 4})
	var traffic sync.WaitGroup
	var done atomic.Bool
	traffic.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); !done.Load(); <-tick {
			s.send(3)
		}
	})
	t.Cleanup(func() {
		done.Store(true)
		traffic.Wait()
	})
	return s, s.startChild(), s.startChild()
}

// settle wants every partition to go on, with nothing lost or repeated so far.
func (s *site) settle() {
	s.t.Helper()
	s.send(1)
	s.awaitExactlyOnce()
}

func TestProcessesApplyEachEventOnceThrough(t *testing.T) {
	t.Parallel()
	slots := make(testrig.Slots, 3)
	frozen := func(order string) func(*site, *child, *child) {
		return func(s *site, a, _ *child) {
			a.order(order)
			s.settle()
			testrig.Check(s.t, a.cmd.Process.Signal(syscall.SIGCONT))
			a.order(answer)
		}
	}
	for name, fault := range map[string]func(s *site, a, b *child){
		"a rolling deploy": func(s *site, a, b *child) {
			for _, old := range []*child{a, b} {
				s.startChild()
				old.terminate()
			}
		},
		"kill -9":                    func(_ *site, a, _ *child) { a.order(die) },
		"SIGSTOP between statements": frozen(freeze),
		"SIGSTOP within a statement": frozen(freezeInCopy),
		"terminated backends and lost replies": func(s *site, a, b *child) {
			for range 3 {
				s.holds(`count(pg_terminate_backend(pid)) > 0 from pg_stat_activity where usename = current_user and pid <> pg_backend_pid()`)
				s.settle()
				a.order(cutCommit)
				b.order(cutCommit)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			slots.Hold(t)
			s, a, b := startFleet(t, testrig.Database(t))
			fault(s, a, b)
			s.settle()
		})
	}
}

func TestProcessesApplyEachEventOnceThroughACrashThatLosesCommits(t *testing.T) {
	t.Parallel()
	server := testrig.OwnPostgres(t, "synchronous_commit=off", "wal_writer_delay=10s")
	address, err := server.NewSchema(t.Context())
	testrig.Check(t, err)
	s, _, _ := startFleet(t, address)
	for range 2 {
		run(t, s.db, "checkpoint")
		s.settle()
		server.Crash()
		testrig.Check(t, server.Start())
		s.db.Reset()
		s.settle()
	}
}

func TestProcessesApplyEachEventOnceThroughASuspensionASkipAndALiveReset(t *testing.T) {
	t.Parallel()
	s, _, _ := startFleet(t, testrig.Database(t))
	ctx := t.Context()
	hub, store := processor.Hub{ConnectionString: s.hub.ConnectionString(), Name: s.hub.HubName()}, open(t, s.db, nil)
	group, err := admin.Open(ctx, hub, store, nil)
	testrig.Check(t, err)
	defer group.Close()
	forced, err := admin.Open(ctx, hub, store, &admin.Options{Force: true})
	testrig.Check(t, err)
	defer forced.Close()

	s.settle()
	_, err = group.Suspend(ctx, &admin.SuspendOptions{Partitions: []string{"0"}})
	testrig.Check(t, err)
	var last int64
	testrig.Check(t, s.db.QueryRow(ctx, `select max(sequence) from effects where partition = '0'`).Scan(&last))
	s.awaitCheckpoint(last)
	poison := last + 10
	run(t, s.db, fmt.Sprintf(`alter table effects add check (partition <> '0' or sequence <> %d)`, poison))
	s.send(10)
	_, err = group.Resume(ctx, nil)
	testrig.Check(t, err)

	s.awaitCheckpoint(poison - 1)
	_, err = group.Skip(ctx, "0", poison, nil)
	testrig.Check(t, err)
	s.absent["0"] = []int64{poison}
	s.settle()

	rewind := func(group *admin.Group) error {
		_, err := group.Reset(ctx, admin.Place{Kind: admin.Earliest}, &admin.ResetOptions{Partitions: []string{"1"}, Live: true})
		return err
	}
	if err := rewind(group); !errors.As(err, new(*admin.RiskError)) {
		t.Fatalf("a rewind without Force gave %v", err)
	}
	testrig.Check(t, rewind(forced))
	s.holds(`count(*) = 2 from effects where partition = '1' and sequence = 0`)
	run(t, s.db, `delete from effects where partition = '1' and epoch < (select max(epoch) from effects where partition = '1' and sequence = 0)`)
	s.settle()
}
