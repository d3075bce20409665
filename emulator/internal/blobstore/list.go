package blobstore

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// listing is what a List Blobs request asks for.
type listing struct {
	prefix, delimiter string
	from              string // the lowest name to return
	limit             int
	metadata          bool
}

func parseListing(r *request, pageSize int) (listing, error) {
	from, err := base64.RawURLEncoding.DecodeString(r.query.Get("marker"))
	if err != nil {
		return listing{}, errQuery
	}
	l := listing{
		prefix:    r.query.Get("prefix"),
		delimiter: r.query.Get("delimiter"),
		from:      string(from),
		limit:     pageSize,
		metadata:  slices.Contains(strings.Split(r.query.Get("include"), ","), "metadata"),
	}
	if r.query.Has("maxresults") {
		limit, err := strconv.Atoi(r.query.Get("maxresults"))
		if err != nil || limit < 1 {
			return listing{}, errQuery
		}
		l.limit = min(l.limit, limit)
	}
	return l, nil
}

func (a *account) list(r *request, config Config) (response, error) {
	l, err := parseListing(r, config.PageSize)
	if err != nil {
		return response{}, err
	}
	scheme := "http://"
	if config.TLS != nil {
		scheme = "https://"
	}
	body := bytes.NewBufferString(xml.Header + `<EnumerationResults ServiceEndpoint="`)
	writeText(body, scheme+r.http.Host+"/"+config.Account+"/")
	body.WriteString(`" ContainerName="` + r.Container + `">`)
	for _, name := range []string{"Prefix", "Marker", "MaxResults", "Delimiter"} {
		if value := r.query.Get(strings.ToLower(name)); value != "" {
			writeElement(body, name, value)
		}
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.containers[r.Container]
	if c == nil {
		return response{}, errNoContainer
	}
	body.WriteString("<Blobs>")
	next := c.writePage(body, l)
	body.WriteString("</Blobs>")
	writeElement(body, "NextMarker", base64.RawURLEncoding.EncodeToString([]byte(next)))
	body.WriteString("</EnumerationResults>")
	return response{http.StatusOK, http.Header{"Content-Type": {"application/xml"}}, body.Bytes()}, nil
}

// writePage writes the entries of one page, and returns the name at which the next starts, if any.
func (c *container) writePage(body *bytes.Buffer, l listing) (next string) {
	start, _ := slices.BinarySearch(c.names, max(l.prefix, l.from))
	var folder string // the last BlobPrefix written
	for _, name := range c.names[start:] {
		rest, ok := strings.CutPrefix(name, l.prefix)
		switch {
		case !ok:
			return ""
		case folder != "" && strings.HasPrefix(name, folder):
			continue
		case l.limit == 0:
			return name
		}
		l.limit--
		if before, _, found := strings.Cut(rest, l.delimiter); found && l.delimiter != "" {
			folder = l.prefix + before + l.delimiter
			body.WriteString("<BlobPrefix>")
			writeElement(body, "Name", folder)
			body.WriteString("</BlobPrefix>")
			continue
		}
		b := c.blobs[name]
		body.WriteString("<Blob>")
		body.Write(b.propertiesXML)
		if l.metadata {
			body.Write(b.metadataXML)
		}
		body.WriteString("</Blob>")
	}
	return ""
}

func (b *blob) render(name string) {
	var properties, metadata bytes.Buffer
	writeElement(&properties, "Name", name)
	properties.WriteString("<Properties>")
	writeElement(&properties, "Creation-Time", httpTime(b.created))
	writeElement(&properties, "Last-Modified", httpTime(b.modified))
	writeElement(&properties, "Etag", b.etag)
	writeElement(&properties, "Content-Length", strconv.Itoa(len(b.content)))
	writeElement(&properties, "Content-Type", b.contentType)
	properties.WriteString("<BlobType>BlockBlob</BlobType><LeaseStatus>unlocked</LeaseStatus><LeaseState>available</LeaseState></Properties>")

	metadata.WriteString("<Metadata>")
	for _, key := range slices.Sorted(maps.Keys(b.metadata)) {
		writeElement(&metadata, key, b.metadata[key])
	}
	metadata.WriteString("</Metadata>")
	b.propertiesXML, b.metadataXML = properties.Bytes(), metadata.Bytes()
}
