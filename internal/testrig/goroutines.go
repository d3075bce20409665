package testrig

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// AwaitNoGoroutine waits until no goroutine has one of these texts in its stack.
// Unlike goleak it works while the test's servers still run, whose end would
// release a client's goroutines that had leaked.
func AwaitNoGoroutine(t testing.TB, texts ...string) {
	t.Helper()
	stacks := make([]byte, 8<<20)
	Await(t, func() error {
		for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
			for _, text := range texts {
				if strings.Contains(stack, text) {
					return fmt.Errorf("a goroutine is left:\n%s", stack)
				}
			}
		}
		return nil
	})
}
