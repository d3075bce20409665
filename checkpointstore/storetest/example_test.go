package storetest_test

import (
	"testing"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/checkpointstore/storetest"
)

// Run needs a *testing.T, so declare this function in a _test.go file, under a name such as
// TestMyStoreKeepsTheContract.
func ExampleRun() {
	_ = func(t *testing.T) {
		storetest.Run(t, func(*testing.T) checkpointstore.Store {
			// Open your own store here, in a new table or folder for each call.
			return checkpointstore.NewMemory()
		})
	}
}
