package processor_test

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/processor"
)

// aftermath is how long a command that died may keep a partition: its lease, and a
// write of its own that lands late.
const aftermath = lease + latestWrite + heartbeat

// operator is one person at work on a partition.
type operator struct {
	*scenario
	name, partition string
	length          time.Duration
	dice            dice
}

func (s *scenario) operate(st step, act func(operator)) {
	o := operator{s, st.machine, strconv.Itoa(st.partition), st.length, newDice(s.seed).of(st.machine)}
	s.pending.Go(func() {
		defer s.watch.Operate(o.partition)()
		act(o)
	})
}

func (o operator) suspendAndResume() {
	began := time.Now()
	err := o.command("suspend", nil, func(ctx context.Context, g *admin.Group, _ string) error {
		_, err := g.Suspend(ctx, &admin.SuspendOptions{Partitions: []string{o.partition}})
		return err
	})
	if err == nil {
		o.ledger.Suspended(o.partition, began)
	} else {
		o.length = max(o.length, latestWrite) // or it could land after the resume
	}
	time.Sleep(time.Until(began.Add(o.length)))
	o.insist(func() bool {
		return nil == o.command("resume", nil, func(ctx context.Context, g *admin.Group, machine string) error {
			o.ledger.Resumes(machine)
			_, err := g.Resume(ctx, &admin.ResumeOptions{Partitions: []string{o.partition}})
			return err
		})
	})
}

// replay resets to a few events back. It is never followed by a resume, so what it
// leaves behind must end by itself.
func (o operator) replay() {
	to := max(0, o.ledger.Progress(o.partition)-int64(o.dice.of("back").intN(10)))
	order := simulation.Order{Partition: o.partition, After: to - 1}
	if o.command("reset", &order, func(ctx context.Context, g *admin.Group, _ string) error {
		_, err := g.Reset(ctx, admin.Place{Kind: admin.AtSequence, Sequence: to}, &admin.ResetOptions{Partitions: []string{o.partition}, Live: true})
		return err
	}) != nil {
		time.Sleep(aftermath)
	}
}

// skipBadEvent has handlers refuse a coming event, and skips it or one beside it until
// the partition is past it. Then the handlers are mended.
func (o operator) skipBadEvent() {
	bad := badEvent{o.partition, o.ledger.Progress(o.partition) + int64(o.dice.of("ahead").intN(4))}
	o.bad.Store(bad, true)
	defer o.bad.Delete(bad)
	o.ledger.Note(fmt.Sprint("FAULT a bad event: ", bad))
	for n, end := 0, time.Now().Add(o.length); time.Now().Before(end) && o.ledger.Progress(o.partition) <= bad.sequence; n++ {
		time.Sleep(o.dice.nth(n).of("pause").between(time.Second, 2*heartbeat))
		order := simulation.Order{Partition: o.partition, After: bad.sequence + pick[int64](o.dice.nth(n).of("beside"), 0, 0, 0, 1), Skip: true}
		_ = o.command("skip", &order, func(ctx context.Context, g *admin.Group, _ string) error {
			_, err := g.Skip(ctx, o.partition, order.After, nil)
			return err
		})
	}
	o.bad.Delete(bad)
	time.Sleep(aftermath)
}

type badEvent struct {
	partition string
	sequence  int64
}

func (s *scenario) insist(done func() bool) {
	for tries := 0; !done(); tries++ {
		if time.Sleep(heartbeat); tries == 30 {
			s.t.Errorf("seed %d: a command never succeeds\n%s", s.seed, s.ledger.Trace())
			return
		}
	}
}

// commandFate is what may befall a command.
type commandFate string

const (
	spared commandFate = "spared"
	killed commandFate = "killed"
	frozen commandFate = "frozen"
	flaky  commandFate = "flaky"
)

// mishap is what happens at one store call of a command.
type mishap struct {
	fault   simulation.Fault
	strikes bool // the command is killed or frozen here, unless it was at an earlier call
	freeze  time.Duration
}

func drawMishap(d dice, fate commandFate) mishap {
	if fate == flaky && d.of("fails").chance(0.3) {
		return mishap{fault: pick(d.of("how"), unavailable, simulation.Fault{LoseReply: true}, simulation.Fault{Repeat: true})}
	}
	return mishap{
		fault:   simulation.Fault{Delay: d.of("delay").between(2*time.Millisecond, 40*time.Millisecond)},
		strikes: (fate == killed || fate == frozen) && d.of("strikes").chance(1.0/40),
		freeze:  d.of("freeze").between(time.Second, 2*lease),
	}
}

// command runs one on a machine of its own. While there are faults, it may be killed or
// frozen at any one of its store calls, or have a bad connection.
func (o operator) command(verb string, order *simulation.Order, run func(ctx context.Context, g *admin.Group, machine string) error) error {
	s := o.scenario
	r := s.rolls.next(callKind{machine: o.name, operation: verb})
	machine := simulation.NewMachine(fmt.Sprint(o.name, ".", verb, r.id.earlier), s.hub, s.store)
	machine.Broker.SetRoundTrip(s.roundTrip)
	if order != nil {
		s.ledger.Command(machine.Name, *order)
	}
	fate := spared
	if !s.calm.Load() {
		fate = decide(s.rolls, question{r.id, "fate", 0}, pick(r.dice, spared, spared, killed, killed, frozen, flaky))
	}
	s.ledger.Note(fmt.Sprintf("FAULT %s: partition %s, order %+v, to be %s", machine.Name, o.partition, order, fate))

	ctx, kill := withCancel()
	defer kill()
	var struck atomic.Bool
	machine.Store.Intercept(func(call simulation.Call) simulation.Fault {
		r := s.rolls.storeCall(call)
		m := decide(s.rolls, question{r.id, string(fate), 0}, drawMishap(r.dice, fate))
		if m.strikes && !struck.Swap(true) {
			s.ledger.Note(fmt.Sprintf("FAULT %s is %s at %s %s", machine.Name, fate, call.Operation, call.Name))
			if fate == killed {
				machine.Crash() // with this call on its way
				kill()
			} else {
				machine.Freeze()
				time.AfterFunc(m.freeze, machine.Thaw)
			}
		}
		return m.fault
	})
	hub := processor.Hub{ConnectionString: "Endpoint=sb://ns.example/;SharedAccessKeyName=n;SharedAccessKey=k", Name: "Events"}
	g, err := admin.Open(broker.WithDialer(ctx, machine.Broker.Dial), hub, machine.Store, nil)
	if err == nil {
		defer g.Close()
		err = run(ctx, g, machine.Name)
	}
	s.ledger.Note(fmt.Sprint(machine.Name, " returns ", err))
	return err
}
