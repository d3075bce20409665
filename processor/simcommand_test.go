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

// operate starts what an operator might do, and sometimes a rival on the same partition.
func (s *scenario) operate(partition int, length time.Duration) {
	acts := []func(*dice, string, time.Duration){s.suspendAndResume, s.replay, s.skipBadEvent}
	for first := true; first || s.dice.chance(0.3); first = false {
		dice, id := s.dice.fork(), strconv.Itoa(partition)
		act := acts[dice.intN(len(acts))]
		s.pending.Go(func() {
			defer s.watch.Operate(id)()
			time.Sleep(dice.between(0, time.Second))
			act(dice, id, length)
		})
	}
}

func (s *scenario) suspendAndResume(dice *dice, partition string, length time.Duration) {
	began := time.Now()
	err := s.command(dice, "suspend "+partition, nil, func(ctx context.Context, g *admin.Group, _ string) error {
		_, err := g.Suspend(ctx, &admin.SuspendOptions{Partitions: []string{partition}})
		return err
	})
	if err == nil {
		s.ledger.Suspended(partition, began)
	} else {
		length = max(length, latestWrite) // or it could land after the resume
	}
	time.Sleep(time.Until(began.Add(length)))
	s.insist(func() bool {
		return nil == s.command(dice, "resume "+partition, nil, func(ctx context.Context, g *admin.Group, machine string) error {
			s.ledger.Resumes(machine)
			_, err := g.Resume(ctx, &admin.ResumeOptions{Partitions: []string{partition}})
			return err
		})
	})
}

// replay resets to a few events back. It is never followed by a resume, so what it
// leaves behind must end by itself.
func (s *scenario) replay(dice *dice, partition string, _ time.Duration) {
	to := max(0, s.ledger.Progress(partition)-int64(dice.intN(10)))
	order := simulation.Order{Partition: partition, After: to - 1}
	if s.command(dice, fmt.Sprint("reset ", partition, " to ", to), &order, func(ctx context.Context, g *admin.Group, _ string) error {
		_, err := g.Reset(ctx, admin.Place{Kind: admin.AtSequence, Sequence: to}, &admin.ResetOptions{Partitions: []string{partition}, Live: true})
		return err
	}) != nil {
		time.Sleep(aftermath)
	}
}

// skipBadEvent has handlers refuse a coming event, and skips it or one beside it until
// the partition is past it. Then the handlers are mended.
func (s *scenario) skipBadEvent(dice *dice, partition string, length time.Duration) {
	bad := badEvent{partition, s.ledger.Progress(partition) + int64(dice.intN(4))}
	s.bad.Store(bad, true)
	defer s.bad.Delete(bad)
	s.ledger.Note(fmt.Sprint("FAULT a bad event: ", bad))
	for end := time.Now().Add(length); time.Now().Before(end) && s.ledger.Progress(partition) <= bad.sequence; {
		time.Sleep(dice.between(time.Second, 2*heartbeat))
		order := simulation.Order{Partition: partition, After: bad.sequence + []int64{0, 0, 0, 1}[dice.intN(4)], Skip: true}
		_ = s.command(dice, fmt.Sprint("skip ", partition, " event ", order.After), &order, func(ctx context.Context, g *admin.Group, _ string) error {
			_, err := g.Skip(ctx, partition, order.After, nil)
			return err
		})
	}
	s.bad.Delete(bad)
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

// command runs one on a machine of its own. While there are faults, it may be killed or
// frozen at any one of its store calls, or have a bad connection.
func (s *scenario) command(dice *dice, what string, order *simulation.Order, run func(ctx context.Context, g *admin.Group, machine string) error) error {
	machine := simulation.NewMachine(fmt.Sprint("command", s.commands.Add(1)), s.hub, s.store)
	machine.Broker.SetRoundTrip(s.roundTrip)
	if order != nil {
		s.ledger.Command(machine.Name, *order)
	}
	fate, step := "", int64(1+dice.intN(60))
	if !s.calm.Load() {
		fate = []string{"", "", "killed", "killed", "frozen", "flaky"}[dice.intN(6)]
	}
	s.ledger.Note(fmt.Sprintf("FAULT %s: %s; %q at call %d", machine.Name, what, fate, step))

	ctx, kill := withCancel()
	defer kill()
	var calls atomic.Int64
	machine.Store.Intercept(func(simulation.Call) simulation.Fault {
		fault := simulation.Fault{Delay: dice.between(2*time.Millisecond, 40*time.Millisecond)}
		switch now := calls.Add(1) == step; {
		case now && fate == "killed":
			machine.Crash() // with this call on its way
			kill()
		case now && fate == "frozen":
			machine.Freeze()
			time.AfterFunc(dice.between(time.Second, 2*lease), machine.Thaw)
		case fate == "flaky" && dice.chance(0.3):
			return []simulation.Fault{unavailable, {LoseReply: true}, {Repeat: true}}[dice.intN(3)]
		}
		return fault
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
