//go:build !darwin && !windows

package stream

import (
	"os"
	"strconv"
)

// pathOf returns a name under which an open file can be opened again.
func pathOf(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }
