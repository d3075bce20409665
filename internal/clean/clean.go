// Package clean reads names, connection strings and times as people type them, and makes
// text safe to show.
package clean

import (
	"regexp"
	"slices"
	"strings"
)

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// Name drops what does not belong in the name of a hub, a consumer group or an instance.
func Name(s string) string { return notInName.ReplaceAllString(s, "") }

// Pairs splits a connection string into its values by lower-cased key. It
// reports false if a part is not of the form key=value.
func Pairs(connectionString string) (map[string]string, bool) {
	pairs := map[string]string{}
	for part := range strings.SplitSeq(connectionString, ";") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		key, value, ok := strings.Cut(part, "=")
		if !ok {
			return nil, false
		}
		pairs[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(value)
	}
	return pairs, true
}

// HasAny reports whether the result of [Pairs] has one of the keys, even with an empty value.
func HasAny(pairs map[string]string, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		_, ok := pairs[key]
		return ok
	})
}
