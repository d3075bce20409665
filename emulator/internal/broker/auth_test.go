package broker

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestASignatureAndItsClaimEndAtTheirExpiry(t *testing.T) {
	b := &Broker{config: Config{KeyName: "name", Key: "key"}}
	sign := func(expires int64) string {
		mac := hmac.New(sha256.New, []byte("key"))
		mac.Write(fmt.Appendf(nil, "hub\n%d", expires))
		signature := url.QueryEscape(base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		return fmt.Sprintf("SharedAccessSignature sr=hub&sig=%s&se=%d&skn=name", signature, expires)
	}
	past, future := time.Now().Unix()-1, time.Now().Unix()+3600
	if expires, err := b.verifyToken(sign(future)); err != nil || expires != future {
		t.Errorf("a valid signature gave %d, %v", expires, err)
	}
	if _, err := b.verifyToken(sign(past)); err == nil || !strings.HasPrefix(err.Description, "ExpiredToken") {
		t.Errorf("an expired signature gave %v", err)
	}
	held := claims{"old": past, "new": future}
	if held.cover("old/partitions/0") || !held.cover("NEW/Partitions/0") {
		t.Errorf("%v covers the wrong paths", held)
	}
}
