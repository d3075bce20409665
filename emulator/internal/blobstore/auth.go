package blobstore

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// collation turns a header's name into a key that sorts as the service sorts:
// hyphens do not count, and an underscore comes before the digits.
var collation = strings.NewReplacer("-", "", "_", " ")

func (s *Server) authenticate(r *request) error {
	scheme, credential, _ := strings.Cut(r.http.Header.Get("Authorization"), " ")
	switch scheme {
	case "Bearer":
		if credential == "" || len(s.config.Tokens) > 0 && !slices.Contains(s.config.Tokens, credential) {
			return errBadToken
		}
		return nil
	case "SharedKey":
		// Older SDKs sort headers by byte, and that is accepted too.
		if credential != s.sign(r, serviceOrder) && credential != s.sign(r, strings.Compare) {
			return errBadSignature
		}
		return nil
	}
	return errAnonymous
}

func serviceOrder(a, b string) int {
	return cmp.Or(strings.Compare(collation.Replace(a), collation.Replace(b)), strings.Compare(b, a))
}

// sign returns the credential that the Shared Key scheme demands of a request.
func (s *Server) sign(r *request, order func(a, b string) int) string {
	header := r.http.Header
	var length, date string
	if r.http.ContentLength > 0 {
		length = strconv.FormatInt(r.http.ContentLength, 10)
	}
	if header.Get("x-ms-date") == "" {
		date = header.Get("Date")
	}
	lines := []string{
		r.http.Method, header.Get("Content-Encoding"), header.Get("Content-Language"), length,
		header.Get("Content-MD5"), header.Get("Content-Type"), date,
		header.Get("If-Modified-Since"), header.Get("If-Match"), header.Get("If-None-Match"),
		header.Get("If-Unmodified-Since"), header.Get("Range"),
	}
	var names []string
	for name := range header {
		if name = strings.ToLower(name); strings.HasPrefix(name, "x-ms-") {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, order)
	for _, name := range names {
		lines = append(lines, name+":"+strings.Join(header.Values(name), ","))
	}
	lines = append(lines, "/"+s.config.Account+r.http.URL.EscapedPath())
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		lines = append(lines, strings.ToLower(name)+":"+strings.Join(slices.Sorted(slices.Values(r.query[name])), ","))
	}
	mac := hmac.New(sha256.New, s.config.Key)
	mac.Write([]byte(strings.Join(lines, "\n")))
	return s.config.Account + ":" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
