package blobstore

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// account holds the containers. Each call is atomic under mu.
type account struct {
	mu         sync.Mutex
	containers map[string]*container
	lastETag   int64
}

type container struct {
	version
	blobs map[string]*blob
	names []string // the keys of blobs, sorted
}

// version is what every write replaces.
type version struct {
	etag     string    // without quotes
	modified time.Time // in whole seconds
	metadata map[string]string
}

func newAccount(first string) *account {
	a := &account{containers: map[string]*container{}}
	a.create(first, nil)
	return a
}

func (a *account) create(name string, metadata map[string]string) *container {
	c := &container{version: a.newVersion(metadata), blobs: map[string]*blob{}}
	a.containers[name] = c
	return c
}

// newVersion draws ETags from the clock, so that a restarted emulator repeats none.
func (a *account) newVersion(metadata map[string]string) version {
	now := time.Now()
	a.lastETag = max(a.lastETag+1, now.UnixNano())
	return version{fmt.Sprintf("0x%X", a.lastETag), now.Truncate(time.Second), metadata}
}

// written is the reply to a write.
func (v version) written(status int) response {
	return response{status: status, header: http.Header{"ETag": {`"` + v.etag + `"`}, "Last-Modified": {httpTime(v.modified)}}}
}

// described is the reply to a read.
func (v version) described() response {
	reply := v.written(http.StatusOK)
	for key, value := range v.metadata {
		reply.header[metadataPrefix+key] = []string{value}
	}
	return reply
}

func (a *account) containerCall(r *request) (response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.containers[r.Container]
	switch {
	case r.http.Method == http.MethodPut && c != nil:
		return response{}, errContainerExists
	case r.http.Method == http.MethodPut:
		return a.create(r.Container, r.Metadata).written(http.StatusCreated), nil
	case c == nil:
		return response{}, errNoContainer
	case r.http.Method == http.MethodDelete:
		delete(a.containers, r.Container)
		return response{status: http.StatusAccepted}, nil
	}
	return c.described(), nil
}

func (c *container) put(name string, b *blob) {
	b.render(name)
	if i, found := slices.BinarySearch(c.names, name); !found {
		c.names = slices.Insert(c.names, i, name)
	}
	c.blobs[name] = b
}

func (c *container) remove(name string) {
	if i, found := slices.BinarySearch(c.names, name); found {
		c.names = slices.Delete(c.names, i, i+1)
	}
	delete(c.blobs, name)
}
