package postgres_test

import (
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

func TestRunsThatEndAtAPlaceApplyEachEventBeforeItOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 2})
	s.send(250)
	for _, job := range []struct {
		until   processor.StartPosition
		effects int
	}{{processor.AtSequence(130), 260}, {processor.Latest(), 500}, {processor.Latest(), 500}} {
		w := s.start(apply, func(c *setup) { c.Until, c.MaxBatchWait = &job.until, time.Hour })
		testrig.Check(t, testrig.Receive(t, "the end of the run", w.ran))
		s.holds(`count(*) = $1 from effects`, job.effects)
	}
	s.awaitExactlyOnce()
}
