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
		newScenario(t, *firstSeed, setting{
			large: true, instances: 200, partitions: 1024, faulty: 10 * time.Second, faultGap: time.Second,
			gap: 15 * time.Second, clockOffset: drawSetting(*firstSeed).clockOffset,
		}).run()
	})
}
