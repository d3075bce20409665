package ownership_test

import (
	"fmt"

	"github.com/ehbaton/baton/ownership"
)

// While an operator resets or skips, the command owns the partition for a moment. A tool that
// shows the owner ids from package admin can tell such a command from a worker.
func ExampleIsVisitor() {
	for _, owner := range []string{"orders-7-k3x5q2mfab", "baton-admin-w6tz4hr2cd"} {
		fmt.Println(owner, ownership.IsVisitor(owner))
	}
	// Output:
	// orders-7-k3x5q2mfab false
	// baton-admin-w6tz4hr2cd true
}
