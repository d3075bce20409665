package broker

import "testing"

func TestKeysHashAsInTheSDKs(t *testing.T) {
	for key, want := range map[string]int16{"7": -15263, "FWfAT": -22341, "abcdefghijkl": -2373} {
		if got := hashKey(key); got != want {
			t.Errorf("%q hashes to %d, want %d", key, got, want)
		}
	}
}

// The expected partitions are those that @azure/event-hubs 6.0.4 chooses.
func TestKeysOfSeveralBlocksMapAsInTheJavaScriptSDK(t *testing.T) {
	for key, want := range map[string]int{
		"abcdefghijklm":                        855,
		"0123456789abcdefghijklmn":             289,
		"clé-0123456789-0123456789-0123456789": 405,
	} {
		if got := partitionOfKey(key, 1000); got != want {
			t.Errorf("%q goes to partition %d, want %d", key, got, want)
		}
	}
}
