package main

import "testing"

// This takes a moment, where the mutations take minutes to find the same.
func TestEveryMutationStillApplies(t *testing.T) {
	t.Chdir("../../..")
	for _, m := range all {
		if _, err := m.writeOverlay(t.TempDir()); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
}
