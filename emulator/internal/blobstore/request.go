package blobstore

import (
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxBodySize     = 4 << 20
	maxMetadataSize = 8 << 10
	maxBlobName     = 1024
	metadataPrefix  = "x-ms-meta-"
)

var (
	containerName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	metadataKey   = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
)

// Operation is a kind of call.
type Operation string

// The operations served.
const (
	OpList          Operation = "List"
	OpPut           Operation = "Put"
	OpSetMetadata   Operation = "SetMetadata"
	OpGetProperties Operation = "GetProperties"
	OpGet           Operation = "Get"
	OpDelete        Operation = "Delete"
	OpContainer     Operation = "Container"
)

// Call is what an interceptor sees of a request.
type Call struct {
	Operation       Operation
	Container, Blob string
	IfMatch         string
	Metadata        map[string]string
}

// request is an authenticated request, read to its end.
type request struct {
	Call
	http  *http.Request
	query url.Values
	body  []byte
}

// ValidContainerName reports whether the service allows a container this name.
func ValidContainerName(name string) bool {
	return len(name) >= 3 && len(name) <= 63 && containerName.MatchString(name)
}

func validBlobName(name string) bool {
	return utf8.ValidString(name) && utf8.RuneCountInString(name) <= maxBlobName && !strings.ContainsFunc(name, unicode.IsControl)
}

func (s *Server) parse(h *http.Request) (*request, error) {
	r := &request{http: h, query: h.URL.Query()}
	if err := s.authenticate(r); err != nil {
		return nil, err
	}
	account, path, _ := strings.Cut(strings.TrimPrefix(h.URL.Path, "/"), "/")
	if account != s.config.Account {
		return nil, errAccount
	}
	r.Container, r.Blob, _ = strings.Cut(path, "/")
	r.IfMatch = h.Header.Get("If-Match")
	if r.Operation = r.classify(); r.Operation == "" {
		return nil, errUnsupported
	}
	if !ValidContainerName(r.Container) || !validBlobName(r.Blob) {
		return nil, errName
	}
	var err error
	if r.Metadata, err = parseMetadata(h.Header); err != nil {
		return nil, err
	}
	// Only once the body is read does net/http notice a caller that leaves.
	if r.body, err = io.ReadAll(io.LimitReader(h.Body, maxBodySize+1)); err != nil {
		return nil, err
	}
	if len(r.body) > maxBodySize {
		return nil, errBodySize
	}
	return r, nil
}

// classify returns "" for an operation that is not served.
func (r *request) classify() Operation {
	call := r.http.Method + " " + r.query.Get("comp")
	if r.Blob == "" {
		if r.query.Get("restype") != "container" {
			return ""
		}
		switch call {
		case "GET list":
			return OpList
		case "PUT ", "DELETE ", "GET ", "HEAD ":
			return OpContainer
		}
		return ""
	}
	if r.query.Has("snapshot") || r.query.Has("versionid") || r.http.Header.Get("x-ms-copy-source") != "" {
		return ""
	}
	switch call {
	case "PUT ":
		return OpPut
	case "PUT metadata":
		return OpSetMetadata
	case "HEAD ", "HEAD metadata":
		return OpGetProperties
	case "GET ":
		return OpGet
	case "DELETE ":
		return OpDelete
	}
	return ""
}

// parseMetadata gives lower-case keys, since net/http does not keep their spelling.
func parseMetadata(header http.Header) (map[string]string, error) {
	metadata := map[string]string{}
	size := 0
	for name, values := range header {
		key, ok := strings.CutPrefix(strings.ToLower(name), metadataPrefix)
		if !ok {
			continue
		}
		if len(values) != 1 || !metadataKey.MatchString(key) {
			return nil, errMetadata
		}
		metadata[key] = values[0]
		size += len(key) + len(values[0])
	}
	if size > maxMetadataSize {
		return nil, errMetadataSize
	}
	return metadata, nil
}
