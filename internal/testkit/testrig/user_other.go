//go:build !unix

package testrig

import (
	"fmt"
	"os/exec"
)

func runUnprivileged(*exec.Cmd, string) error {
	return fmt.Errorf("the tests start a server only on Unix: %w", ErrNoPostgres)
}
