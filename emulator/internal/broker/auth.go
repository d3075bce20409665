package broker

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

const (
	neverExpires = math.MaxInt64
	maxClaims    = 16384
	maxAudience  = 1024
)

// claims maps the lower-case paths that a connection may use to when, in Unix
// seconds, that right ends. A claim covers everything below its path.
type claims map[string]int64

// grant reports false where the claim would exceed what a connection may hold.
func (c claims) grant(path string, expires int64) bool {
	path = strings.ToLower(path)
	if _, renewal := c[path]; !renewal && (len(c) >= maxClaims || len(path) > maxAudience) {
		return false
	}
	c[path] = expires
	return true
}

func (c claims) cover(path string) bool {
	now := time.Now().Unix()
	for path = strings.ToLower(path[:min(len(path), maxAudience+1)]); c[path] <= now; {
		if path == "" {
			return false
		}
		path = path[:max(0, strings.LastIndexByte(path, '/'))]
	}
	return true
}

// verifyToken checks a shared access signature or a JWT, and returns when it expires.
func (b *Broker) verifyToken(token string) (int64, *wire.Error) {
	if signature, ok := strings.CutPrefix(token, "SharedAccessSignature "); ok {
		return b.verifySignature(signature)
	}
	if token == "" || len(b.config.Tokens) > 0 && !slices.Contains(b.config.Tokens, token) {
		return 0, wire.Errorf(wire.UnauthorizedAccess, "InvalidToken: The token is not accepted.")
	}
	return neverExpires, nil
}

func (b *Broker) verifySignature(signature string) (int64, *wire.Error) {
	// The fields stay escaped, since the resource is signed as the client spelled it.
	fields := map[string]string{}
	for field := range strings.SplitSeq(signature, "&") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	mac := hmac.New(sha256.New, []byte(b.config.Key))
	mac.Write([]byte(fields["sr"] + "\n" + fields["se"]))
	got, err := url.PathUnescape(fields["sig"])
	if err != nil || got != base64.StdEncoding.EncodeToString(mac.Sum(nil)) || fields["skn"] != b.config.KeyName {
		return 0, wire.Errorf(wire.UnauthorizedAccess, "InvalidSignature: The token has an invalid signature.")
	}
	expires, err := strconv.ParseInt(fields["se"], 10, 64)
	if err != nil || expires <= time.Now().Unix() {
		return 0, wire.Errorf(wire.UnauthorizedAccess, "ExpiredToken: The token is expired.")
	}
	return expires, nil
}
