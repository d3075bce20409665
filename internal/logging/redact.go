package logging

import (
	"regexp"
	"strings"
)

var (
	// namedSecret leaves an escaped quote alone, so that a JSON log line stays whole.
	namedSecret = regexp.MustCompile(`(?i)\b(SharedAccessKey|AccountKey|SharedAccessSignature|sig|password)(\s*=\s*)(\\?["'])?(SharedAccessSignature\s+)?(?:[^;"'\s\\]|\\[^"'\s])+`)
	// urlPassword runs to the last @, in case the password has one, or to the end of a
	// quotation that was cut short.
	urlPassword = regexp.MustCompile(`(?i)(postgres(?:ql)?://[^:/\s]*:)(?:[^\s"]*@|[^\s"]*)`)
	// bareKey is the base64 of 32 bytes or more, as both services' keys are.
	bareKey = regexp.MustCompile(`([A-Za-z0-9+/]{8})[A-Za-z0-9+/]{35,}==?(?:$|[^A-Za-z0-9])`)
)

// redactor returns a function that hides keys in a message. Baton's own errors hold
// none, but many quote whatever was typed in the wrong place. A key among args is
// known by its start, since a quotation may be cut short.
func redactor(args []string) func(string) string {
	var typed []*regexp.Regexp
	for _, key := range bareKey.FindAllStringSubmatch(strings.Join(args, " "), -1) {
		typed = append(typed, regexp.MustCompile(`(?i)`+regexp.QuoteMeta(key[1])+`[a-z0-9+/]*=*`))
	}
	return func(message string) string {
		for _, key := range typed {
			message = key.ReplaceAllString(message, "REDACTED")
		}
		message = urlPassword.ReplaceAllString(message, "${1}REDACTED@")
		return namedSecret.ReplaceAllString(message, "${1}${2}${3}REDACTED")
	}
}
