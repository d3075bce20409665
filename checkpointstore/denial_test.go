package checkpointstore_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// causes has a phrase of each explanation. An error holds exactly one.
var causes = []string{"firewall", " right", "expired", "not valid until", "key is wrong", "signature is wrong", "clock", "turned off"}

func wantDenial(t *testing.T, call string, err error, want string) {
	t.Helper()
	if !errors.Is(err, checkpointstore.ErrAccessDenied) || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v; want ErrAccessDenied with %q", call, err, want)
		return
	}
	for _, cause := range causes {
		if strings.Contains(err.Error(), cause) && !strings.Contains(want, cause) {
			t.Errorf("%s: %q also blames %q", call, err, cause)
		}
	}
}

func TestADenialOnAzuriteNamesItsCause(t *testing.T) {
	t.Parallel()
	account, name := testrig.StorageConnectionString(testrig.Azurite(t)), testrig.ContainerName()
	owner := testrig.CreateContainer(t, testrig.ContainerClient(t, account, name))
	try := func(connectionString string) map[string]error {
		return everyCall(t.Context(), newBlob(t, testrig.ContainerClient(t, connectionString, name)))
	}
	tomorrow := time.Now().Add(24 * time.Hour)

	errs := try(testrig.SignedConnectionString(t, owner, "t", tomorrow))
	for call, right := range map[string]string{
		"List": "list right (l", "Folders": "list right (l", "Get": "read right (r",
		"create": "write right (w", "update": "write right (w", "Delete": "delete right (d",
	} {
		wantDenial(t, call, errs[call], right)
	}
	for want, connectionString := range map[string]string{
		"expired":            testrig.SignedConnectionString(t, owner, "rwld", time.Now().Add(-time.Hour)),
		"signature is wrong": strings.Replace(testrig.SignedConnectionString(t, owner, "rwld", tomorrow), "sig=", "sig=AAAA", 1),
		"key is wrong":       strings.Replace(account, "AccountKey=", "AccountKey=AAAA", 1),
	} {
		for call, err := range try(connectionString) {
			wantDenial(t, call, err, want)
		}
	}
}

func TestADenialInAzuresCodesNamesItsCause(t *testing.T) {
	t.Parallel()
	const key, signature = "AccountName=a;AccountKey=a2V5", "SharedAccessSignature=sig=x&sp=rwld"
	for _, c := range []struct {
		access, code string
		ahead        time.Duration
		want         string
	}{
		{key, "AuthorizationFailure", 0, "firewall"},
		{signature + "&se=2999-01-01", "AuthorizationFailure", 0, "firewall"},
		{signature, "AuthorizationSourceIPMismatch", 0, "(sip)"},
		{signature + "&se=2020-01-01", "AuthenticationFailed", 0, "expired at 2020-01-01T00:00:00Z"},
		{signature + "&st=2999-01-01T10:00Z", "AuthenticationFailed", 0, "not valid until 2999-01-01T10:00:00Z"},
		{signature, "AuthenticationFailed", time.Hour, "signature is wrong"},
		{signature, "AuthorizationResourceTypeMismatch", 0, "srt=co"},
		{key, "AuthenticationFailed", 0, "key is wrong"},
		{key, "AuthenticationFailed", time.Hour, "clock"},
		{key, "KeyBasedAuthenticationNotPermitted", 0, "turned off"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", time.Now().Add(c.ahead).UTC().Format(http.TimeFormat))
			w.Header().Set("x-ms-error-code", c.code)
			w.WriteHeader(http.StatusForbidden)
		}))
		t.Cleanup(server.Close)
		client, err := container.NewClientFromConnectionString("BlobEndpoint="+server.URL+"/a;"+c.access, "box", nil)
		testrig.Check(t, err)
		for call, err := range everyCall(t.Context(), newBlob(t, client)) {
			wantDenial(t, c.code+", "+call, err, c.want)
		}
	}
}
