package emulator

import (
	"time"

	"github.com/ehbaton/baton/emulator/internal/blobstore"
)

// StoreOperation is a kind of Blob call.
type StoreOperation string

// The Blob calls that the emulator serves.
const (
	StoreList          = StoreOperation(blobstore.OpList)          // List Blobs, one call a page
	StorePut           = StoreOperation(blobstore.OpPut)           // Put Blob
	StoreSetMetadata   = StoreOperation(blobstore.OpSetMetadata)   // Set Blob Metadata
	StoreGetProperties = StoreOperation(blobstore.OpGetProperties) // Get Blob Properties
	StoreGet           = StoreOperation(blobstore.OpGet)           // Get Blob
	StoreDelete        = StoreOperation(blobstore.OpDelete)        // Delete Blob
	StoreContainer     = StoreOperation(blobstore.OpContainer)     // creating, deleting or reading a container
)

// StoreCall describes a Blob call that has not been applied yet.
type StoreCall struct {
	Operation StoreOperation
	// Blob is empty for StoreList and StoreContainer.
	Container, Blob string
	// IfMatch is the If-Match header as sent, with its quotes if it had any.
	IfMatch string
	// Metadata is what the call would write, with lower-case keys.
	Metadata map[string]string
}

// StoreFault says what goes wrong with a Blob call. The zero value means
// nothing does. Hang overrides the other fields, which combine.
type StoreFault struct {
	// Status fails the call with this HTTP status, 400 to 599, without applying it.
	Status int
	// Delay holds the call back for this long. It then goes on even if its caller
	// has left, like a write that lands late.
	Delay time.Duration
	// Hang never applies the call, and waits until its caller leaves.
	Hang bool
	// LoseReply cuts the connection in place of the reply, after the call is applied.
	LoseReply bool
}

// StoreStats counts the authenticated, well-formed Blob calls since the start,
// whatever their outcome.
type StoreStats struct {
	// Calls holds the number of calls of each operation.
	Calls map[StoreOperation]int64
	// ListBytes is the total size of the bodies of List replies.
	ListBytes int64
}

// InterceptStore shows f each authenticated, well-formed Blob call, the SDK's
// retries included, and applies the fault that f returns. Nil removes it.
//
// Calls of f are concurrent and hold no lock, so f may use the emulator, other
// than to close it, and may block to hold back its one call.
//
// The SDK retries status 408, 429, most 5xx statuses and cut connections, so a fault
// that f returns only once may never reach your code. Go's HTTP client may also repeat
// a read whose connection was cut, even with the SDK's retries off.
func (e *Emulator) InterceptStore(f func(StoreCall) StoreFault) {
	if f == nil {
		e.store.Intercept(nil)
		return
	}
	e.store.Intercept(func(call blobstore.Call) blobstore.Fault {
		return blobstore.Fault(f(StoreCall{
			Operation: StoreOperation(call.Operation),
			Container: call.Container,
			Blob:      call.Blob,
			IfMatch:   call.IfMatch,
			Metadata:  call.Metadata,
		}))
	})
}

// StoreStats returns a copy of the counts of Blob calls.
func (e *Emulator) StoreStats() StoreStats {
	calls, listBytes := e.store.Stats()
	stats := StoreStats{Calls: make(map[StoreOperation]int64, len(calls)), ListBytes: listBytes}
	for operation, n := range calls {
		stats.Calls[StoreOperation(operation)] = n
	}
	return stats
}
