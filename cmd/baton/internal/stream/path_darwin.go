package stream

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pathOf returns a name under which an open file can be opened again, or nothing.
func pathOf(file *os.File) string {
	path := new([unix.PathMax]byte)
	// The call takes the address as a number, so the array must not move.
	var pin runtime.Pinner
	pin.Pin(path)
	defer pin.Unpin()
	if _, err := unix.FcntlInt(file.Fd(), unix.F_GETPATH, int(uintptr(unsafe.Pointer(path)))); err != nil {
		return ""
	}
	return unix.ByteSliceToString(path[:])
}
