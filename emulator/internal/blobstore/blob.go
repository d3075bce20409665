package blobstore

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// blob is one block blob.
type blob struct {
	version
	created     time.Time
	contentType string
	content     []byte // never modified

	// Its entry in a listing is rendered once for each write, since listings are far more frequent.
	propertiesXML, metadataXML []byte
}

func (a *account) blobCall(r *request) (response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.containers[r.Container]
	if c == nil {
		return response{}, errNoContainer
	}
	b := c.blobs[r.Blob]
	if b == nil && r.Operation != OpPut {
		return response{}, errNoBlob
	}
	if err := checkConditions(r, b); err != nil {
		return response{}, err
	}
	switch r.Operation {
	case OpPut:
		return a.putBlob(r, c, b)
	case OpSetMetadata:
		b.version = a.newVersion(r.Metadata)
		b.render(r.Blob)
		return b.written(http.StatusOK), nil
	case OpDelete:
		c.remove(r.Blob)
		return response{status: http.StatusAccepted}, nil
	}
	return b.read(r)
}

func (a *account) putBlob(r *request, c *container, old *blob) (response, error) {
	header := r.http.Header
	if header.Get("x-ms-blob-type") != "BlockBlob" {
		return response{}, errBlobType
	}
	b := &blob{
		version:     a.newVersion(r.Metadata),
		contentType: cmp.Or(header.Get("x-ms-blob-content-type"), header.Get("Content-Type"), "application/octet-stream"),
		content:     r.body,
	}
	b.created = b.modified
	if old != nil {
		b.created = old.created
	}
	c.put(r.Blob, b)
	return b.written(http.StatusCreated), nil
}

func (b *blob) read(r *request) (response, error) {
	reply := b.described()
	reply.body = b.content
	reply.header.Set("Content-Type", b.contentType)
	reply.header.Set("Accept-Ranges", "bytes")
	reply.header.Set("x-ms-blob-type", "BlockBlob")
	reply.header.Set("x-ms-creation-time", httpTime(b.created))

	wanted := cmp.Or(r.http.Header.Get("x-ms-range"), r.http.Header.Get("Range"))
	if wanted == "" || r.Operation != OpGet {
		return reply, nil
	}
	from, to, _ := strings.Cut(strings.TrimPrefix(wanted, "bytes="), "-")
	first, errFirst := strconv.Atoi(from)
	last, errLast := strconv.Atoi(cmp.Or(to, strconv.Itoa(len(b.content))))
	last = min(last, len(b.content)-1)
	if errFirst != nil || errLast != nil || first > last {
		return response{}, errRange
	}
	reply.status, reply.body = http.StatusPartialContent, b.content[first:last+1]
	reply.header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, last, len(b.content)))
	return reply, nil
}
