package poster

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ehbaton/baton/internal/clean"
	"github.com/ehbaton/baton/internal/proxy"
)

// AuthorizationVariable has no flag, since other users can see a process's flags.
const AuthorizationVariable = "BATON_POST_AUTHORIZATION"

// idleConnections is enough to keep one for each request that may be open at once.
const idleConnections = 1024

var errBadURL = errors.New("--post must be a URL of the form http://HOST:PORT/PATH, with no spaces or quotes, and with any of @ / ? # % in a password percent-encoded")

// Config says where to post.
type Config struct {
	URL, Authorization string
	// Timeout covers a request and its reply.
	Timeout time.Duration
	// TLS replaces the system's trust if it is not nil.
	TLS *tls.Config
	// Getenv reads the variables that name a proxy.
	Getenv func(string) string
}

// New checks the settings, and quotes none of them. It makes no request.
func New(c Config) (*Poster, error) {
	u, err := parseURL(c.URL)
	switch {
	case err != nil:
		return nil, err
	case strings.ContainsFunc(c.Authorization, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, errors.New(AuthorizationVariable + " must be one line of printable ASCII, such as Bearer TOKEN")
	case strings.HasPrefix(strings.ToLower(c.Authorization), "authorization:"):
		return nil, errors.New(AuthorizationVariable + " must be the header's value without its name, such as Bearer TOKEN")
	case u.User != nil && c.Authorization != "":
		return nil, errors.New("the URL of --post has a user, and " + AuthorizationVariable + " is set too: give only one")
	case u.User != nil:
		password, _ := u.User.Password()
		c.Authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))
		u.User = nil
	}
	through, err := proxy.For(u, c.Getenv)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy: http.ProxyURL(through), TLSClientConfig: c.TLS.Clone(), TLSHandshakeTimeout: c.Timeout,
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: 90 * time.Second,
		DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
		// Without pings, every retry would go to an HTTP/2 connection that has died in silence.
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
	}
	return &Poster{
		url: u.String(), origin: u.Scheme + "://" + u.Host, authorization: c.Authorization, timeout: c.Timeout,
		transport: transport, waits: waits{byPartition: map[string]wait{}},
	}, nil
}

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || !clean.IsHost(u.Hostname()) || strings.HasSuffix(u.Host, ":") {
		return nil, errBadURL
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16); err != nil || port == 0 {
		return nil, errBadURL
	}
	switch {
	case strings.ContainsFunc(text, unicode.IsSpace), strings.ContainsAny(text, "\"`<>“”‘’"):
		return nil, errBadURL
	case strings.Contains(text, "#"), strings.Contains(cmp.Or(u.RawPath, u.EscapedPath())+u.RawQuery, "@"):
		// In http://to/ken@host a part of the secret passes for the host, which errors name. What follows a # is never sent.
		return nil, errors.New("--post must be a URL with no #, and no @ after its host: write them as %23 and %40, and a / or ? in a user or password as %2F or %3F")
	case strings.ContainsFunc(u.RawQuery, func(r rune) bool { return r > '~' }):
		// A query is sent as it is, and a server's 400 for it would count against the events.
		return nil, errors.New("--post must be a URL whose query is ASCII: percent-encode the other characters")
	}
	return u, nil
}
