package records

import (
	"net/url"
	"strings"
)

// MaxText is the most bytes of a reason or an error that are stored. Every member
// lists them, and a blob's metadata is limited.
const MaxText = 400

// encodeText makes free text fit for an HTTP header, which has only ASCII.
func encodeText(text string) string { return url.QueryEscape(BoundText(text)) }

// decodeText returns valid UTF-8, but control characters stay: whoever shows the text
// must escape them.
func decodeText(stored string) string {
	if text, err := url.QueryUnescape(stored); err == nil {
		stored = text
	}
	return BoundText(stored)
}

// BoundText returns text as it will be read back.
func BoundText(text string) string {
	const ellipsis = "…"
	if text = strings.ToValidUTF8(text, "?"); len(text) > MaxText {
		return strings.ToValidUTF8(text[:MaxText-len(ellipsis)], "") + ellipsis
	}
	return text
}
