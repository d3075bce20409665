package admin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/internal/timing"
)

func (w *world) status() *Status {
	w.Helper()
	status, err := w.group.Status(w.Context())
	w.check(err)
	return status
}

func TestStatusShowsOwnersOnlyWhileTheyLive(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addWorker("0")
		w.addOfficial("2")
		began := time.Now()
		for _, c := range []struct {
			after           time.Duration
			members, owners []string
		}{
			{0, []string{"official active [2]", "baton active [0]"}, []string{"worker", "", "official"}},
			{timing.Default.Lease + 2*time.Second, []string{"official active [2]", "baton expired []"}, []string{"", "", "official"}},
			{timing.Default.ForeignExpiry + 2*time.Second, []string{"official expired []", "baton expired []"}, []string{"", "", ""}},
		} {
			time.Sleep(time.Until(began.Add(c.after)))
			var members, owners []string
			status := w.status()
			for _, m := range status.Members {
				members = append(members, fmt.Sprintf("%s %s %v", m.Kind, m.State, m.Partitions))
			}
			for _, p := range status.Partitions {
				owners = append(owners, p.Owner)
			}
			if !slices.Equal(members, c.members) || !slices.Equal(owners, c.owners) {
				w.Errorf("after %s: got the members %q and the owners %q", c.after, members, owners)
			}
		}
		w.wantOnlyLooked()
		if attaches, _ := w.hub.Counts(); attaches > 0 {
			w.Errorf("it attached %d receivers", attaches)
		}
	})
}

func TestStatusCountsLagAndNamesProblems(t *testing.T) {
	saving := func(position records.Position) func(*world) {
		return func(w *world) { w.save(records.Checkpoint{Partition: "0", Position: position}) }
	}
	for name, c := range map[string]struct {
		prepare func(*world)
		lag     int64
		bound   bool
		problem string
	}{
		"behind":         {saving(at(0, 6)), 3, false, ""},
		"caught up":      {saving(at(0, sent-1)), 0, false, ""},
		"only an offset": {saving(records.Position{Offset: simulation.Offset(0, 6), SequenceNumber: -1}), sent, true, ""},
		"past the end":   {saving(at(0, sent)), sent, false, "probably recreated"},
		"expired":        {func(w *world) { w.hub.Expire(0, stoppedAt+3) }, 1, false, "expired unread: 2"},
		"an official processor's, older than the hub": {func(w *world) {
			saving(at(0, 6))(w)
			time.Sleep(time.Minute)
			w.hub.Recreate()
			w.hub.Send(0, make([]string, sent)...)
		}, sent, false, "probably recreated"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				c.prepare(w)
				p := w.status().Partitions[0]
				if *p.Lag != c.lag || p.LagIsBound != c.bound || !strings.Contains(p.Problem, c.problem) || c.problem == "" && p.Problem != "" {
					w.Errorf("got a lag of %d in %+v", *p.Lag, p)
				}
			})
		})
	}
}

func TestStatusGivesTheStoresPartWhenTheBrokerFails(t *testing.T) {
	inWorld(t, func(w *world) {
		w.operator.Broker.Fail(simulation.ErrUnreachable)
		status, err := w.group.Status(w.Context())
		if !errors.Is(err, simulation.ErrUnreachable) || status == nil {
			w.Fatalf("got %+v and %v", status, err)
		}
		if p := status.Partitions[2]; p.Checkpoint.Sequence != stoppedAt || p.End != nil || p.Lag != nil {
			w.Errorf("got %+v", p)
		}
	})
}

func TestStatusFailsWithTheStore(t *testing.T) {
	inWorld(t, func(w *world) {
		w.operator.Store.Intercept(func(simulation.Call) simulation.Fault { return unavailable })
		if status, err := w.group.Status(w.Context()); status != nil || !errors.Is(err, simulation.ErrUnavailable) {
			w.Errorf("got %+v and %v", status, err)
		}
	})
}
