package settings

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
	// An assignment to one of Baton's variables.
	regexp.MustCompile(`(?s)^(?:(?:export|set)\s+|\$env:)?(?:EVENTHUB|CHECKPOINTSTORE|BATON)_[A-Z_]+\s*=(.*)$`),
	// An assignment to any name, in any syntax, of what starts like a connection string.
	regexp.MustCompile(`(?is)^[^;=]*[=:]\s*(["'“‘` + "`" + `]*\s*(?:` + connectionKeys + `)\s*=.*?)[,;\s]*$`),
}

// Unpaste removes invisible characters, such as a byte order mark or a zero-width
// space. From around the rest it removes white space, matching quotes or backticks,
// and the assignment that the value was copied with.
func Unpaste(s string) string {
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
	if !strings.ContainsAny(s, "=`") {
		return s, false // every wrapper has one, and each run cleans hundreds of plain words
	}
	for _, wrapper := range wrappers {
		if match := wrapper.FindStringSubmatch(s); match != nil {
			return match[1], true
		}
	}
	return s, false
}

// Clean is [Unpaste] for the text of a flag or of its variable. It cleans each of a connection
// string's values too.
func Clean(flag, text string) string {
	if text = Unpaste(text); !strings.HasSuffix(flag, "connection-string") {
		return text
	}
	parts := strings.Split(WithoutSemicolon(text), ";")
	for i, part := range parts {
		if key, value, ok := strings.Cut(part, "="); ok {
			parts[i] = key + "=" + Unpaste(value)
		}
	}
	return strings.Join(parts, ";")
}

// WithoutSemicolon drops the semicolon of a pasted statement, and the quotes that it hid.
func WithoutSemicolon(text string) string { return Unpaste(strings.TrimRight(text, "; \t\r\n")) }
