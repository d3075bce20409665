package stream

import (
	"os"

	"golang.org/x/sys/windows"
)

// pathOf returns a name under which an open file can be opened again, or nothing.
func pathOf(file *os.File) string {
	path := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetFinalPathNameByHandle(windows.Handle(file.Fd()), &path[0], windows.MAX_LONG_PATH, 0); err != nil {
		return ""
	}
	return windows.UTF16ToString(path)
}
