package blobstore

import (
	"net/http"
	"strings"
)

// checkConditions applies a request's conditional headers to a blob, which is
// nil where Put Blob would create it.
func checkConditions(r *request, b *blob) error {
	if b == nil {
		if r.IfMatch != "" {
			return errCondition
		}
		return nil
	}
	header := r.http.Header
	if r.IfMatch != "" && !matches(r.IfMatch, b.etag) {
		return errCondition
	}
	if since, err := http.ParseTime(header.Get("If-Unmodified-Since")); err == nil && b.modified.After(since) {
		return errCondition
	}
	ifNoneMatch := header.Get("If-None-Match")
	since, err := http.ParseTime(header.Get("If-Modified-Since"))
	unchanged := matches(ifNoneMatch, b.etag) || err == nil && !b.modified.After(since)
	switch {
	case !unchanged:
		return nil
	case r.Operation == OpGet || r.Operation == OpGetProperties:
		return errNotModified
	case r.Operation == OpPut && ifNoneMatch == "*":
		return errBlobExists
	}
	return errCondition
}

// matches takes ETags with quotes, as headers give them, or without, as List does.
func matches(condition, etag string) bool {
	for candidate := range strings.SplitSeq(condition, ",") {
		if candidate = strings.Trim(candidate, `" `); candidate == "*" || candidate == etag {
			return true
		}
	}
	return false
}
