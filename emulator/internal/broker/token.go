package broker

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

// Key is a shared access key of the namespace. Two may have the same name.
type Key struct {
	Name, Secret string
	Rights       []Right
}

// permit is what a token allows, and until when in Unix seconds.
type permit struct {
	rights  []Right
	expires int64
}

// verifyToken checks that a shared access signature or a bearer token is good for a
// resource now. The stated expiry counts only for a token that holds none of its own.
func (b *Broker) verifyToken(token string, wanted resource, stated int64) (p permit, err *wire.Error) {
	if signature, ok := strings.CutPrefix(token, "SharedAccessSignature "); ok {
		p, err = b.verifySignature(signature, wanted)
	} else {
		p, err = b.verifyBearer(token, stated)
	}
	if err == nil && p.expires <= time.Now().Unix() {
		return permit{}, wire.Errorf(wire.UnauthorizedAccess, "ExpiredToken: The token is expired.")
	}
	return p, err
}

func (b *Broker) verifySignature(signature string, wanted resource) (permit, *wire.Error) {
	// The fields stay escaped, since the resource is signed as the client spelled it.
	fields := map[string]string{}
	for field := range strings.SplitSeq(signature, "&") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	got, _ := url.PathUnescape(fields["sig"])
	i := slices.IndexFunc(b.config.Keys, func(key Key) bool {
		mac := hmac.New(sha256.New, []byte(key.Secret))
		mac.Write([]byte(fields["sr"] + "\n" + fields["se"]))
		return key.Name == fields["skn"] && got == base64.StdEncoding.EncodeToString(mac.Sum(nil))
	})
	expires, err := strconv.ParseInt(fields["se"], 10, 64)
	if i < 0 || err != nil {
		return permit{}, wire.Errorf(wire.UnauthorizedAccess, "InvalidSignature: The token has an invalid signature.")
	}
	if signed, _ := url.QueryUnescape(fields["sr"]); !parseResource(signed).covers(wanted) {
		return permit{}, wire.Errorf(wire.UnauthorizedAccess, "InvalidAudience: The token is for '%s', which does not cover '%s/%s'.", signed, wanted.host, wanted.path)
	}
	return permit{b.config.Keys[i].Rights, expires}, nil
}

// verifyBearer gives both rights. Of a JWT it reads only the expiry.
func (b *Broker) verifyBearer(token string, expires int64) (permit, *wire.Error) {
	if token == "" || len(b.config.Tokens) > 0 && !slices.Contains(b.config.Tokens, token) {
		return permit{}, wire.Errorf(wire.UnauthorizedAccess, "InvalidToken: The token is not accepted.")
	}
	if parts := strings.Split(token, "."); len(parts) == 3 {
		var jwt struct {
			Exp *int64 `json:"exp"`
		}
		payload, err := base64.RawURLEncoding.DecodeString(parts[1])
		if err == nil && json.Unmarshal(payload, &jwt) == nil && jwt.Exp != nil {
			expires = *jwt.Exp
		}
	}
	return permit{[]Right{Send, Listen}, expires}, nil
}

// statedExpiry reads the expiration of a put-token. Clients send a timestamp, Unix
// seconds as a number or as text, or nothing.
func statedExpiry(v wire.Value) int64 {
	if millis, ok := v.Timestamp(); ok {
		return millis / 1000
	}
	if seconds, ok := v.Int(); ok {
		return seconds
	}
	text, _ := v.Text()
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		return seconds
	}
	return neverExpires
}

// tokenText reads a token, which Python sends as bytes.
func tokenText(v wire.Value) (string, bool) {
	if b, ok := v.Binary(); ok {
		return string(b), true
	}
	return v.Text()
}
