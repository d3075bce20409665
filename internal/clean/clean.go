// Package clean undoes what editors, shells, chats and portals add to a setting.
package clean

import (
	"regexp"
	"strings"
	"unicode"
)

const connectionKeys = `Endpoint|SharedAccess(?:KeyName|Key|Signature)|EntityPath|TransportType|HostName|UseDevelopment(?:Emulator|Storage)|` +
	`DefaultEndpointsProtocol|Account(?:Name|Key)|(?:Blob|Queue|Table|File)Endpoint|EndpointSuffix`

// Each wrapper has the setting in its first group.
var wrappers = []*regexp.Regexp{
	regexp.MustCompile("(?s)^```(?:\\w*\r?\n)?(.*)```$"),
	regexp.MustCompile(`(?is)^set\s+"(\w+=.*)"$`),
	// An assignment to one of the command's variables.
	regexp.MustCompile(`(?s)^(?:(?:export|set)\s+|\$env:)?(?:EVENTHUB|CHECKPOINTSTORE)_[A-Z_]+\s*=(.*)$`),
	// An assignment to any name, in any syntax, of what starts like a connection string.
	regexp.MustCompile(`(?is)^[^;=]*[=:]\s*(["'“‘` + "`" + `]*\s*(?:` + connectionKeys + `)\s*=.*?)[,;\s]*$`),
}

// Value removes invisible characters, such as a byte order mark or a zero-width
// space. From around the rest it removes white space, matching quotes or backticks,
// and the assignment that the value was copied with.
func Value(s string) string {
	s = strings.Join(strings.FieldsFunc(s, invisible), "")
	for {
		s = strings.TrimSpace(s)
		inner, wrapped := unwrap(s)
		if !wrapped {
			return s
		}
		s = inner
	}
}

func invisible(r rune) bool { return unicode.Is(unicode.Cf, r) }

func unwrap(s string) (string, bool) {
	for _, pair := range [][2]string{{`"`, `"`}, {`'`, `'`}, {"“", "”"}, {"‘", "’"}, {"`", "`"}} {
		rest, opened := strings.CutPrefix(s, pair[0])
		inner, closed := strings.CutSuffix(rest, pair[1])
		// The first quote may belong to a code fence, or to a name in JSON.
		if opened && closed && !strings.HasPrefix(s, "```") && !strings.Contains(inner, pair[1]+":") {
			return inner, true
		}
	}
	for _, wrapper := range wrappers {
		if match := wrapper.FindStringSubmatch(s); match != nil {
			return match[1], true
		}
	}
	return s, false
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// Name drops what does not belong in the name of a hub, a consumer group or an instance.
func Name(s string) string { return notInName.ReplaceAllString(s, "") }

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
