package records_test

import (
	"testing"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
)

func TestAWriteFromAStaleVersionChangesNothing(t *testing.T) {
	ctx, g := t.Context(), records.NewGroup(checkpointstore.NewMemory(), "n/h/g", time.Minute)
	must := func(done bool, err error) bool {
		if err != nil {
			t.Fatal(err)
		}
		return done
	}
	c, written, err := g.PutCheckpoint(ctx, records.Checkpoint{Partition: "0"})
	must(written, err)
	o, written, err := g.PutOwnership(ctx, records.Ownership{Partition: "0"})
	must(written, err)
	m, written, err := g.PutMember(ctx, records.Member{ID: "a"})
	must(written, err)
	for _, current := range []bool{true, false} {
		if _, written, err := g.PutCheckpoint(ctx, c); must(written, err) != current {
			t.Errorf("the checkpoint was written: %t", written)
		}
		if _, written, err := g.PutOwnership(ctx, o); must(written, err) != current {
			t.Errorf("the ownership was written: %t", written)
		}
		if _, written, err := g.PutMember(ctx, m); must(written, err) != current {
			t.Errorf("the member was written: %t", written)
		}
	}
	if must(g.DeleteMember(ctx, m)) {
		t.Error("a member that had renewed was deleted")
	}
}

func TestAMemberExpiresASecondAfterItsOwnLease(t *testing.T) {
	m := records.Member{Lease: time.Minute}
	for age, want := range map[time.Duration]bool{time.Minute: false, time.Minute + time.Second: true} {
		if got := m.Life(m.Modified.Add(age), timing.Default).Expired(); got != want {
			t.Errorf("after %s: expired is %t", age, got)
		}
	}
}
