//go:build !race

package processor_test

import (
	"testing"
	"testing/synctest"
	"time"
)

// The race detector makes this take minutes, so `make test` runs it without.
func TestSimulationOf200InstancesOn1024Partitions(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newScenario(t, *firstSeed)
		s.partitions, s.large = 1024, true
		s.run(200, 10*time.Second)
	})
}
