package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/clean"
	"github.com/ehbaton/baton/internal/proxy"
)

// The published account that storage emulators share.
const (
	developmentAccount  = "devstoreaccount1"
	developmentKey      = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
	developmentEndpoint = "http://127.0.0.1:10000/" + developmentAccount
)

var containerName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// Storage names the container that holds the checkpoints.
type Storage struct {
	ConnectionString, Endpoint, Container string
}

// account is a storage account and the way into it: a key, a signature in the
// URL's query, or neither.
type account struct {
	url *url.URL
	key *container.SharedKeyCredential
	// container is the one that the endpoint's path names, if any.
	container string
}

// Client checks the settings and returns the container's client. It makes no request.
func (s Storage) Client(access Access) (*container.Client, error) {
	a, err := s.account()
	if err != nil {
		return nil, err
	}
	name := strings.ToLower(cmp.Or(strings.Trim(s.Container, "/"), a.container))
	switch {
	case name == "":
		return nil, errors.New("the checkpoint container's name is missing: set CHECKPOINTSTORE_STORAGE_CONTAINER_NAME")
	case !isContainerName(name):
		return nil, errors.New("CHECKPOINTSTORE_STORAGE_CONTAINER_NAME: the checkpoint container's name must be 3 to 63 letters and digits, with single hyphens between them")
	case a.container != "" && !strings.EqualFold(a.container, name):
		return nil, fmt.Errorf("CHECKPOINTSTORE_STORAGE_CONTAINER_NAME: the storage endpoint's path names a container, and it is not %q: set only one", name)
	}
	return a.client(name, access)
}

// Sibling returns the client of another container in the same account. It makes no request.
func (s Storage) Sibling(name string, access Access) (*container.Client, error) {
	a, err := s.account()
	if err != nil {
		return nil, err
	}
	if !isContainerName(name) {
		return nil, errors.New("a container's name must be 3 to 63 lower-case letters and digits, with single hyphens between them")
	}
	return a.client(name, access)
}

// Keyless reports whether a connection string is given that signs in with an identity.
func (s Storage) Keyless() bool {
	a, err := readConnectionString(s.ConnectionString)
	return err == nil && a.key == nil && a.url.RawQuery == ""
}

func isContainerName(name string) bool {
	return containerName.MatchString(name) && len(name) >= 3 && len(name) <= 63
}

func (a account) client(name string, access Access) (*container.Client, error) {
	options := checkpointstore.BlobClientOptions()
	options.Transport = cmp.Or(access.HTTP, HTTPClient(access.TLS, access.Getenv))
	if _, err := proxy.For(a.url, access.Getenv); err != nil {
		return nil, err
	}
	address := a.url.JoinPath(name).String()
	switch {
	case a.key != nil:
		return container.NewClientWithSharedKeyCredential(address, a.key, options)
	case a.url.RawQuery != "":
		return container.NewClientWithNoCredential(address, options)
	case a.url.Scheme != "https":
		return nil, errors.New("CHECKPOINTSTORE_STORAGE_ENDPOINT: signing in to a storage endpoint needs https: for an emulator, set CHECKPOINTSTORE_STORAGE_CONNECTION_STRING")
	}
	return container.NewClient(address, access.Credential, options)
}

func (s Storage) account() (account, error) {
	switch {
	case s.ConnectionString == "" && s.Endpoint == "":
		return account{}, errors.New("no checkpoint store is given: set CHECKPOINTSTORE_STORAGE_CONNECTION_STRING, CHECKPOINTSTORE_STORAGE_ENDPOINT or CHECKPOINTSTORE_POSTGRES_URL")
	case s.ConnectionString == "":
		a, err := readEndpoint(s.Endpoint)
		if err != nil {
			return account{}, fmt.Errorf("CHECKPOINTSTORE_STORAGE_ENDPOINT: %w", err)
		}
		return a, nil
	}
	a, err := readConnectionString(s.ConnectionString)
	if err != nil {
		return account{}, fmt.Errorf("CHECKPOINTSTORE_STORAGE_CONNECTION_STRING: %w", err)
	}
	if s.Endpoint == "" {
		return a, nil
	}
	other, err := readEndpoint(s.Endpoint)
	if err != nil || !strings.EqualFold(other.url.Host, a.url.Host) {
		return account{}, fmt.Errorf("CHECKPOINTSTORE_STORAGE_ENDPOINT: the storage connection string is for %s, but another endpoint is given too: set only one", a.url.Host)
	}
	a.container = cmp.Or(a.container, other.container)
	return a, nil
}

func readConnectionString(text string) (account, error) {
	pairs, ok := clean.Pairs(text)
	switch {
	case strings.HasPrefix(strings.ToLower(text), "http"):
		return account{}, errors.New("the storage connection string is a URL: give it as CHECKPOINTSTORE_STORAGE_ENDPOINT")
	case !ok:
		return account{}, errors.New("the storage connection string is not of the form AccountName=NAME;AccountKey=KEY")
	case pairs["endpoint"] != "" || pairs["sharedaccesskeyname"] != "":
		return account{}, errors.New("the storage connection string is an Event Hubs one: use the one under the storage account's access keys")
	case strings.EqualFold(pairs["usedevelopmentstorage"], "true"):
		pairs["accountname"], pairs["accountkey"] = developmentAccount, developmentKey
		pairs["blobendpoint"] = cmp.Or(pairs["blobendpoint"], developmentEndpoint)
		if proxy, err := url.Parse(pairs["developmentstorageproxyuri"]); err == nil && proxy.Host != "" {
			pairs["blobendpoint"] = proxy.Scheme + "://" + net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "10000")) + "/" + developmentAccount
		}
	}
	name, key, signature := strings.ToLower(pairs["accountname"]), pairs["accountkey"], pairs["sharedaccesssignature"]
	endpoint := pairs["blobendpoint"]
	if endpoint == "" {
		if name == "" {
			return account{}, errors.New("the storage connection string needs AccountName or BlobEndpoint (in a shell, quote it: a semicolon ends the command)")
		}
		endpoint = cmp.Or(pairs["defaultendpointsprotocol"], "https") + "://" + name + ".blob." + cmp.Or(pairs["endpointsuffix"], "core.windows.net")
	}
	a, err := readEndpoint(endpoint)
	switch {
	case err != nil:
		return account{}, err
	case name != "" && key != "":
		if a.key, err = container.NewSharedKeyCredential(name, key); err != nil {
			return account{}, errors.New("the storage connection string's AccountKey is not base64: copy it again, whole")
		}
		a.url.RawQuery = ""
	case signature != "":
		a.url.RawQuery = strings.TrimPrefix(signature, "?")
	case a.url.Scheme == "https" && !clean.HasAny(pairs, "accountkey", "sharedaccesssignature"):
		// It signs in. A key that is named but empty was meant to be there, and is refused below.
	case a.url.RawQuery == "":
		return account{}, errors.New("the storage connection string needs AccountName and AccountKey, or SharedAccessSignature (in a shell, quote it: a semicolon ends the command)")
	}
	return a, checkSignature(a.url)
}

func readEndpoint(text string) (account, error) {
	text = strings.TrimRight(text, "; ")
	if before, _, _ := strings.Cut(text, "?"); strings.Contains(before, "=") {
		return account{}, errors.New("the storage endpoint must be a URL, but looks like a connection string")
	}
	if !strings.Contains(text, "://") {
		if !strings.ContainsAny(text, ".:") {
			return account{}, errBadEndpoint
		}
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return account{}, errBadEndpoint
	}
	// An emulator's URL has the account in its path. The service's has it in the host.
	parts := strings.FieldsFunc(u.Path, func(r rune) bool { return r == '/' })
	accountParts := 0
	if host := u.Hostname(); net.ParseIP(host) != nil || !strings.Contains(host, ".") || u.Port() != "" && u.Port() != "443" {
		accountParts = min(1, len(parts))
	}
	if len(parts) > accountParts+1 {
		return account{}, errBadEndpoint
	}
	u.Path, u.RawPath, u.Fragment = "/"+strings.Join(parts[:accountParts], ""), "", ""
	return account{url: u, container: strings.Join(parts[accountParts:], "")}, checkSignature(u)
}

var errBadEndpoint = errors.New("the storage endpoint must be a URL such as https://ACCOUNT.blob.core.windows.net")

// checkSignature also keeps a malformed URL from the SDK, whose errors quote it.
func checkSignature(u *url.URL) error {
	if u.RawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil || query.Get("sig") == "" || strings.ContainsFunc(u.RawQuery, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the storage account's shared access signature is incomplete or garbled (in a shell, quote it: an ampersand ends the command)")
	}
	return nil
}
