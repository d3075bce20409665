package demo

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestARunFailsIfAHandlerDropsOrRepeatsAnEvent(t *testing.T) {
	t.Parallel()
	faulty := phase{name: "start", act: func(r *run, _ context.Context) error {
		r.fleet.deliver = func(partition int, body []byte) {
			first := string(body) == "0"
			if !first || partition != 0 {
				r.ledger.deliver(partition, body)
			}
			if first && partition > 9 {
				r.ledger.deliver(partition, body)
			}
		}
		return r.fleet.start("A")
	}}
	second := phase{name: "idle", act: func(*run, context.Context) error { return nil }}
	counts, err := perform(t.Context(), 0, newView(io.Discard), []phase{faulty, second})
	if !errors.Is(err, ErrBroken) || counts[0].Lost+counts[1].Lost != 1 || counts[0].Repeated != 2 {
		t.Errorf("got %+v and %v, want 1 lost, 2 repeated and a broken promise", counts, err)
	}
}

func TestACrashedWorkerNeitherSavesNorReleases(t *testing.T) {
	t.Parallel()
	crash := phase{name: "crash", act: func(r *run, ctx context.Context) error {
		if err := r.crash(ctx, "A"); err != nil {
			return err
		}
		r.fleet.worker("A").wait()
		listing, err := r.store.List(ctx, "")
		named := 0
		for _, record := range listing.Records {
			if strings.HasPrefix(record.Metadata["ownerid"], "A-") || strings.Contains(record.Name, "/member/A-") {
				named++
			}
		}
		if named != Partitions+1 {
			t.Errorf("%d records name the crashed worker, want its member record and every ownership", named)
		}
		return errors.Join(err, r.fleet.start("B"))
	}}
	start := phase{name: "start", act: func(r *run, _ context.Context) error { return r.fleet.start("A") }}
	if counts, err := perform(t.Context(), 0, newView(io.Discard), []phase{start, crash}); err != nil {
		t.Errorf("got %+v and %v", counts, err)
	}
}

func TestACrashExcusesOneRepeatOfWhatFollowsItsCheckpoints(t *testing.T) {
	t.Parallel()
	type delivery struct {
		partition int
		body      string
	}
	for name, c := range map[string]struct {
		again  []delivery
		broken bool
	}{
		"after the checkpoint": {[]delivery{{0, "1"}, {0, "2"}}, false},
		"at the checkpoint":    {[]delivery{{0, "0"}}, true},
		"twice":                {[]delivery{{0, "2"}, {0, "2"}}, true},
		"another partition":    {[]delivery{{1, "2"}}, true},
	} {
		var l ledger
		l.begin("before")
		for i := range 6 {
			l.deliver(i%2, l.issue(i%2))
		}
		l.begin("crash")
		l.excuse(map[int]int64{0: 0})
		for _, d := range c.again {
			l.deliver(d.partition, []byte(d.body))
		}
		counts, err := l.audit()
		if diff := cmp.Diff([]Count{{Phase: "before", Events: 6}, {Phase: "crash", Repeated: len(c.again)}}, counts); diff != "" || errors.Is(err, ErrBroken) != c.broken {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}
