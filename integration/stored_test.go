package integration

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// stored is the container's records by partition or member. The tests read the
// format for themselves, as another SDK would.
type stored struct {
	members, ownerships, checkpoints map[string]checkpointstore.Record
}

func (s *site) stored() stored {
	s.t.Helper()
	listing, err := s.store.List(s.t.Context(), "")
	testrig.Check(s.t, err)
	folders := map[string]map[string]checkpointstore.Record{"member": {}, "ownership": {}, "checkpoint": {}, "suspension": {}}
	for _, record := range listing.Records {
		if path.Base(record.Name) == "changed" {
			continue
		}
		folder, id := folders[path.Base(path.Dir(record.Name))], path.Base(record.Name)
		if other, twice := folder[id]; twice || folder == nil {
			s.t.Fatalf("the record %q is unknown, or repeats %q", record.Name, other.Name)
		}
		folder[id] = record
	}
	return stored{folders["member"], folders["ownership"], folders["checkpoint"]}
}

// awaitStored waits until check accepts the records, and returns them. It looks
// seldom, since a listing is Azurite's most costly call.
func (s *site) awaitStored(check func(now stored) error) (now stored) {
	s.t.Helper()
	testrig.Await(s.t, func() error {
		now = s.stored()
		err := check(now)
		if err != nil {
			time.Sleep(200 * time.Millisecond)
		}
		return err
	})
	return now
}

// awaitRewrite waits until each of these records has been written again.
func (s *site) awaitRewrite(records func(stored) map[string]checkpointstore.Record) {
	s.t.Helper()
	earlier := records(s.stored())
	s.awaitStored(func(now stored) error {
		for id, record := range records(now) {
			if record.ETag == earlier[id].ETag {
				return fmt.Errorf("%s is not written again", record.Name)
			}
		}
		return nil
	})
}

func members(s stored) map[string]checkpointstore.Record    { return s.members }
func ownerships(s stored) map[string]checkpointstore.Record { return s.ownerships }

// put overwrites or creates a record, as the official SDKs do.
func (s *site) put(name string, metadata map[string]string) {
	s.t.Helper()
	testrig.Until(s.t, name+" is written", func() bool {
		current, _, err := s.store.Get(s.t.Context(), name)
		testrig.Check(s.t, err)
		_, written, err := s.store.Put(s.t.Context(), name, metadata, current.ETag)
		testrig.Check(s.t, err)
		return written
	})
}

// tenure is who owns a partition, and since which claim. An official processor's has no epoch.
type tenure struct{ owner, epoch string }

// name is the instance's name, which starts its owner id.
func (t tenure) name() string {
	name, _, _ := strings.Cut(t.owner, "-")
	return name
}

type tenures map[string]tenure

func (s stored) tenures() tenures {
	all := tenures{}
	for partition, record := range s.ownerships {
		all[partition] = tenure{record.Metadata["ownerid"], record.Metadata["epoch"]}
	}
	return all
}

// ownedBy returns an instance's partitions, sorted as text.
func (all tenures) ownedBy(name string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(partition string) bool { return all[partition].name() != name })
}

// since returns the partitions whose tenure is not the earlier one, sorted as text.
func (all tenures) since(earlier tenures) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(partition string) bool { return all[partition] == earlier[partition] })
}

// even reports why the named instances do not share all partitions within one of
// each other, each with a checkpoint. Until it has one, an official processor starts
// at the latest event, and skips whatever is sent before its link attaches.
func (s *site) even(now stored, names []string) error {
	all, shares := now.tenures(), map[string]int{}
	for _, name := range names {
		shares[name] = 0
	}
	for _, partition := range s.partitions() {
		tenure := all[partition]
		if !slices.Contains(names, tenure.name()) {
			return fmt.Errorf("partition %s belongs to %q, not to one of %q", partition, tenure.owner, names)
		}
		if _, saved := now.checkpoints[partition]; !saved {
			return fmt.Errorf("partition %s has no checkpoint", partition)
		}
		shares[tenure.name()]++
	}
	if counts := slices.Collect(maps.Values(shares)); slices.Max(counts)-slices.Min(counts) > 1 {
		return fmt.Errorf("the shares are %v", shares)
	}
	return nil
}

// settle waits until the named instances share the partitions evenly and each
// partition has delivered since. It returns the tenures and how far they have got.
func (s *site) settle(names ...string) (tenures, marks) {
	s.t.Helper()
	now := s.awaitStored(func(now stored) error { return s.even(now, names) })
	return now.tenures(), s.catchUp()
}

func (s *site) wantNoMoveSince(earlier tenures) {
	s.t.Helper()
	if moved := s.stored().tenures().since(earlier); len(moved) > 0 {
		s.t.Errorf("the partitions %q have new tenures", moved)
	}
}

// awaitCheckpoints waits until the stored checkpoints are exactly at ends.
func (s *site) awaitCheckpoints(ends marks) {
	s.t.Helper()
	s.awaitStored(func(now stored) error {
		for partition, end := range ends {
			if got := now.checkpoints[partition].Metadata["sequencenumber"]; got != strconv.FormatInt(end, 10) {
				return fmt.Errorf("the checkpoint of partition %s is at %q, not %d", partition, got, end)
			}
		}
		return nil
	})
}

// wantReleased checks that the last instance left nothing for a successor to wait out.
func (s *site) wantReleased() {
	s.t.Helper()
	now := s.stored()
	if free := now.tenures().ownedBy(""); len(free) != len(s.partitions()) || len(now.members) > 0 {
		s.t.Errorf("only the partitions %q are released, and %d member records are left", free, len(now.members))
	}
}
