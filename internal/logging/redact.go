package logging

import (
	"net/url"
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
	// webURL has a URL's start in its first group: as much as any quotation of it keeps, uncut and unescaped.
	webURL = regexp.MustCompile(`(?i)(https?://[!#-&(-\[\]-_a-~]{1,24})[^\s"']*`)
)

// redactor returns a function that hides secrets in a message. Baton's own errors hold
// none, but many quote whatever was typed in the wrong place. A key or a URL among args
// is known by its start, since a quotation may be cut short.
func redactor(args []string) func(string) string {
	commandLine := strings.Join(args, " ")
	var keys []*regexp.Regexp
	for _, key := range bareKey.FindAllStringSubmatch(commandLine, -1) {
		keys = append(keys, regexp.MustCompile(`(?i)`+regexp.QuoteMeta(key[1])+`[a-z0-9+/]*=*`))
	}
	var urls []typedURL
	for _, match := range webURL.FindAllStringSubmatch(commandLine, -1) {
		urls = append(urls, newTypedURL(match[0], match[1]))
	}
	return func(message string) string {
		for _, u := range urls {
			message = u.quotation.ReplaceAllStringFunc(message, u.hide)
		}
		for _, key := range keys {
			message = key.ReplaceAllString(message, "REDACTED")
		}
		message = urlPassword.ReplaceAllString(message, "${1}REDACTED@")
		return namedSecret.ReplaceAllString(message, "${1}${2}${3}REDACTED")
	}
}

// typedURL is an HTTP URL on the command line. Its user, path or query may be a secret, as a
// webhook's is. Other URLs in a message, such as a link to advice, are left alone.
type typedURL struct {
	quotation *regexp.Regexp
	// origin is the scheme and the host, by which the log names a receiver.
	origin string
}

func newTypedURL(whole, start string) typedURL {
	typed := typedURL{quotation: regexp.MustCompile(`(?i)` + regexp.QuoteMeta(start) + `(?:[^\s"\\]|\\[^\s"])*`)}
	if u, err := url.Parse(whole); err == nil {
		typed.origin = u.Scheme + "://" + u.Host
	}
	return typed
}

func (u typedURL) hide(quoted string) string {
	if quoted == u.origin {
		return quoted
	}
	scheme, _, _ := strings.Cut(quoted, "://")
	return scheme + "://REDACTED"
}
