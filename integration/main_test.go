package integration

import (
	"os"
	"testing"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestMain(m *testing.M) { os.Exit(testrig.Main(m)) }

// Tests on Azurite are bounded by testrig.
var (
	emulatorSlots  = make(testrig.Slots, 3)
	toolchainSlots = make(testrig.Slots, 1)
)
