package broker

import (
	"net/url"
	"strings"
)

type addressKind int

const (
	kindUnknown addressKind = iota
	kindCBS
	kindManagement
	kindProducer
	kindConsumer
)

// address is a link's address.
type address struct {
	kind                  addressKind
	path                  string // without scheme, host and outer slashes
	hub, group, partition string
}

// isNode reports whether the address takes requests and gives replies.
func (a address) isNode() bool { return a.kind == kindCBS || a.kind == kindManagement }

// parseAddress accepts a path or a full URL.
func parseAddress(text string) address {
	if _, rest, isURL := strings.Cut(text, "://"); isURL {
		_, text, _ = strings.Cut(rest, "/")
		if plain, err := url.PathUnescape(text); err == nil {
			text = plain
		}
	}
	a := address{path: strings.Trim(text, "/")}
	const mostParts = 5
	parts := strings.SplitN(a.path, "/", mostParts+1)
	is := func(i int, word string) bool { return strings.EqualFold(parts[i], word) }
	a.hub = parts[0]
	switch n := len(parts); {
	case n == 1 && is(0, "$cbs"):
		a.kind, a.hub = kindCBS, ""
	case n == 1 && is(0, "$management"):
		a.kind, a.hub = kindManagement, ""
	case n == 2 && is(1, "$management"):
		a.kind = kindManagement
	case n == 1:
		a.kind = kindProducer
	case n == 3 && is(1, "Partitions"):
		a.kind, a.partition = kindProducer, parts[2]
	case n == mostParts && is(1, "ConsumerGroups") && is(3, "Partitions"):
		a.kind, a.group, a.partition = kindConsumer, parts[2], parts[4]
	}
	return a
}
