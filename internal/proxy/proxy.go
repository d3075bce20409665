// Package proxy reads the variables that name an HTTP proxy.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// Variable returns the setting that applies to an endpoint. Its value is empty
// for a direct connection.
func Variable(endpoint *url.URL, getenv func(string) string) (name, value string) {
	read := func(name string) string {
		return strings.TrimSpace(cmp.Or(getenv(name), getenv(strings.ToLower(name))))
	}
	name = strings.ToUpper(endpoint.Scheme) + "_PROXY"
	// The package is asked only whether the host is exempt. Given the real value, it
	// would take one that it cannot read for none.
	rules := httpproxy.Config{HTTPProxy: "proxy", HTTPSProxy: "proxy", NoProxy: read("NO_PROXY")}
	if proxy, _ := rules.ProxyFunc()(endpoint); proxy == nil {
		return name, ""
	}
	return name, read(name)
}

// For returns nil for a direct connection. Its error quotes nothing, since the
// value may hold a password.
func For(endpoint *url.URL, getenv func(string) string) (*url.URL, error) {
	name, value := Variable(endpoint, getenv)
	if value == "" {
		return nil, nil
	}
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	proxy, err := url.Parse(value)
	// A bare /, ? or # in a password would make the host of its first part.
	if err != nil || proxy.Hostname() == "" || strings.Trim(proxy.Path, "/")+proxy.RawQuery+proxy.Fragment != "" ||
		!slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
		return nil, fmt.Errorf("%s is not of the form http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with signs in the password percent-encoded", name)
	}
	return proxy, nil
}

// CheckTunnel words a refusal itself, since a proxy's text may repeat what it was sent.
func CheckTunnel(_ context.Context, _ *url.URL, _ *http.Request, reply *http.Response) error {
	switch reply.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusProxyAuthRequired:
		return errors.New("it answered 407 Proxy Authentication Required: check the user and the password in HTTPS_PROXY")
	}
	return fmt.Errorf("it answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
}
