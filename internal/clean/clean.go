// Package clean undoes what editors, shells and portals add to a setting.
package clean

import "strings"

// Value removes a byte order mark, surrounding white space and matching
// surrounding quotes.
func Value(s string) string {
	for {
		s = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(s), "\uFEFF"))
		inner, quoted := unquote(s)
		if !quoted {
			return s
		}
		s = inner
	}
}

func unquote(s string) (string, bool) {
	for _, pair := range [][2]string{{`"`, `"`}, {`'`, `'`}, {"“", "”"}, {"‘", "’"}} {
		if rest, ok := strings.CutPrefix(s, pair[0]); ok {
			if inner, ok := strings.CutSuffix(rest, pair[1]); ok {
				return inner, true
			}
		}
	}
	return s, false
}

// Pairs splits a connection string into its values by lower-cased key. It
// reports false if a part is not of the form key=value.
func Pairs(connectionString string) (map[string]string, bool) {
	pairs := map[string]string{}
	whole := Value(strings.TrimRight(Value(connectionString), "; \t\r\n"))
	for part := range strings.SplitSeq(whole, ";") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		key, value, ok := strings.Cut(part, "=")
		if !ok {
			return nil, false
		}
		pairs[strings.ToLower(strings.TrimSpace(key))] = Value(value)
	}
	return pairs, true
}
