package simulation

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/retry"
)

// ErrUnavailable is a failure of the store that may heal.
var ErrUnavailable = errors.New("status 503 ServerBusy")

// Operation is a method of the store.
type Operation string

// The operations. Folders counts as a List.
const (
	List   Operation = "list"
	Get    Operation = "get"
	Put    Operation = "put"
	Delete Operation = "delete"
)

// Call is one request to the store.
type Call struct {
	Machine   string
	Operation Operation
	Name      string
	Metadata  map[string]string
	ETag      string
}

// Record splits the name into its last two parts, such as "checkpoint" and "7".
func (c Call) Record() (kind, id string) {
	slash := strings.LastIndexByte(c.Name, '/')
	if slash < 0 {
		return "", c.Name
	}
	folder := c.Name[:slash]
	return folder[strings.LastIndexByte(folder, '/')+1:], c.Name[slash+1:]
}

// Is reports whether the call is the given operation on a kind of record.
func (c Call) Is(operation Operation, kind string) bool {
	got, _ := c.Record()
	return c.Operation == operation && got == kind
}

// Fault is what happens to a call. The zero value is nothing.
type Fault struct {
	// Delay passes before the call lands. A write lands even if its caller has
	// given up by then.
	Delay time.Duration
	// ReplyDelay passes between its landing and its answer.
	ReplyDelay time.Duration
	// Err fails the call, which does not land.
	Err error
	// Hang never answers, and the call does not land.
	Hang bool
	// LoseReply lands the call and reports an error. Repeat lands it and reports a
	// conflict, as a client that retried would see.
	LoseReply, Repeat bool
	// Distort changes a listing.
	Distort func(checkpointstore.Listing) checkpointstore.Listing
}

// Store is a memory store with a clock of its own, in whole seconds.
type Store struct {
	// Records is the truth, with no faults and no offset.
	Records *checkpointstore.Memory
	// Offset is how far the store's clock is ahead. Set it before use.
	Offset time.Duration
	// Observe sees every write that lands, in order. Set it before use.
	Observe func(Call)

	writing sync.Mutex
	late    sync.WaitGroup
}

// NewStore returns an empty store.
func NewStore() *Store {
	return &Store{Records: checkpointstore.NewMemory(), Observe: func(Call) {}}
}

// Settle waits for the writes that are still on their way.
func (s *Store) Settle() { s.late.Wait() }

func (s *Store) clock(t time.Time) time.Time { return t.Add(s.Offset).Truncate(time.Second) }

// StoreClient is one machine's way to the store.
type StoreClient struct {
	store   *Store
	machine *Machine

	mu        sync.Mutex
	intercept func(Call) Fault
}

// Intercept chooses the fault of every later call. Nil ends the faults.
func (c *StoreClient) Intercept(choose func(Call) Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = choose
}

// do runs land under the call's fault. The caller may read what land wrote only
// if there is no error.
func (c *StoreClient) do(ctx context.Context, call Call, land func() bool) (Fault, error) {
	if err := c.machine.pass(ctx); err != nil {
		return Fault{}, err
	}
	c.mu.Lock()
	choose := c.intercept
	c.mu.Unlock()
	var fault Fault
	if call.Machine = c.machine.Name; choose != nil {
		fault = choose(call)
	}
	if fault.Hang {
		<-ctx.Done()
	} else {
		c.deliver(ctx, call, fault, land)
	}
	if fault.ReplyDelay > 0 {
		retry.Sleep(ctx, fault.ReplyDelay)
	}
	if err := c.machine.pass(ctx); err != nil {
		return fault, err
	}
	if fault.LoseReply {
		return fault, ErrUnavailable
	}
	return fault, fault.Err
}

// deliver returns when the call has landed or ctx has ended.
func (c *StoreClient) deliver(ctx context.Context, call Call, fault Fault, land func() bool) {
	if write := call.Operation == Put || call.Operation == Delete; !write || fault.Err != nil {
		if retry.Sleep(ctx, fault.Delay) && fault.Err == nil {
			land()
		}
		return
	}
	landed := make(chan struct{})
	c.store.late.Go(func() {
		defer close(landed)
		time.Sleep(fault.Delay)
		c.store.writing.Lock()
		defer c.store.writing.Unlock()
		if land() {
			c.store.Observe(call)
		}
	})
	select {
	case <-landed:
	case <-ctx.Done():
	}
}

// List implements checkpointstore.Store. The memory store fails only for a
// context that has ended, so its errors are ignored here and below.
func (c *StoreClient) List(ctx context.Context, prefix string) (checkpointstore.Listing, error) {
	var listing checkpointstore.Listing
	fault, err := c.do(ctx, Call{Operation: List, Name: prefix}, func() bool {
		listing, _ = c.store.Records.List(context.Background(), prefix)
		return false
	})
	if err != nil {
		return checkpointstore.Listing{}, err
	}
	listing.Time = c.store.clock(listing.Time)
	for i := range listing.Records {
		listing.Records[i].Modified = c.store.clock(listing.Records[i].Modified)
	}
	if fault.Distort != nil {
		listing = fault.Distort(listing)
	}
	return listing, nil
}

// Folders implements checkpointstore.Store.
func (c *StoreClient) Folders(ctx context.Context, prefix string) ([]string, error) {
	var folders []string
	_, err := c.do(ctx, Call{Operation: List, Name: prefix}, func() bool {
		folders, _ = c.store.Records.Folders(context.Background(), prefix)
		return false
	})
	return folders, err
}

// Get implements checkpointstore.Store.
func (c *StoreClient) Get(ctx context.Context, name string) (checkpointstore.Record, bool, error) {
	var record checkpointstore.Record
	var found bool
	if _, err := c.do(ctx, Call{Operation: Get, Name: name}, func() bool {
		record, found, _ = c.store.Records.Get(context.Background(), name)
		return false
	}); err != nil || !found {
		return checkpointstore.Record{}, false, err
	}
	record.Modified = c.store.clock(record.Modified)
	return record, true, nil
}

// Put implements checkpointstore.Store.
func (c *StoreClient) Put(ctx context.Context, name string, metadata map[string]string, etag string) (checkpointstore.Record, bool, error) {
	var record checkpointstore.Record
	var written bool
	fault, err := c.do(ctx, Call{Operation: Put, Name: name, Metadata: metadata, ETag: etag}, func() bool {
		record, written, _ = c.store.Records.Put(context.Background(), name, metadata, etag)
		return written
	})
	if err != nil || fault.Repeat || !written {
		return checkpointstore.Record{}, false, err
	}
	record.Modified = c.store.clock(record.Modified)
	return record, true, nil
}

// Delete implements checkpointstore.Store.
func (c *StoreClient) Delete(ctx context.Context, name, etag string) (bool, error) {
	var deleted bool
	fault, err := c.do(ctx, Call{Operation: Delete, Name: name, ETag: etag}, func() bool {
		deleted, _ = c.store.Records.Delete(context.Background(), name, etag)
		return deleted
	})
	return err == nil && !fault.Repeat && deleted, err
}
