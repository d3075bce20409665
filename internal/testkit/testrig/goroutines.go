package testrig

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// Goroutines holds stacks by goroutine id.
type Goroutines map[string]string

// CurrentGoroutines returns those that exist now. Earlier tests can leave some:
// the SDK's own processor never ends its token renewal.
func CurrentGoroutines() Goroutines {
	stacks := make([]byte, 8<<20)
	current := Goroutines{}
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		id, _, _ := strings.Cut(stack, " [")
		current[id] = stack
	}
	return current
}

// AwaitNoOther waits until no other goroutine has one of these texts in its stack.
// Unlike goleak it works while the test's servers still run, whose end would
// release a client's goroutines that had leaked.
func (g Goroutines) AwaitNoOther(t testing.TB, texts ...string) {
	t.Helper()
	Await(t, func() error {
		for id, stack := range CurrentGoroutines() {
			for _, text := range texts {
				if g[id] == "" && strings.Contains(stack, text) {
					return fmt.Errorf("a goroutine is left:\n%s", stack)
				}
			}
		}
		return nil
	})
}
