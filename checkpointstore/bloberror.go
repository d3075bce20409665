package checkpointstore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
)

// blobError words a failure in one line. The SDK's own text runs to many lines,
// and for a transport error holds the URL, which may carry a SAS signature.
type blobError struct {
	text   string
	causes []error
}

func (e *blobError) Error() string   { return e.text }
func (e *blobError) Unwrap() []error { return e.causes }

// refusedLocally marks, in the SDK, a request that was never sent because no
// token could be had or used.
type refusedLocally interface {
	error
	NonRetriable()
}

func describe(op operation, name string, err error) error {
	var kind error
	var detail string
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		detail = fmt.Sprintf("status %d %s", reply.StatusCode, reply.ErrorCode)
		switch {
		case bloberror.HasCode(err, bloberror.ContainerNotFound),
			// A listing names no blob, so the bad name is the container's.
			op == opList && bloberror.HasCode(err, bloberror.InvalidResourceName):
			kind, detail = ErrNoContainer, detail+"; create it, or check its name"
		case reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden:
			kind, detail = ErrAccessDenied, detail+"; "+explainDenial(op, reply)
		case bloberror.HasCode(err, bloberror.InvalidHeaderValue):
			// The version is the only header that the store does not choose itself.
			kind, detail = ErrAccessDenied, detail+"; the service does not accept the client's API version: "+
				"build the client with checkpointstore.BlobClientOptions(), which asks for "+apiVersion
		}
	} else {
		if _, ok := errors.AsType[refusedLocally](err); ok && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
			kind = ErrAccessDenied
		}
		if transport, ok := errors.AsType[*url.Error](err); ok {
			err = transport.Err
		}
		detail = err.Error()
	}
	action := strings.TrimSuffix(op.verb+" "+name, " ")
	if kind == nil {
		return &blobError{fmt.Sprintf("checkpoint store: %s: %s", action, detail), []error{err}}
	}
	return &blobError{fmt.Sprintf("%v: %s: %s", kind, action, detail), []error{kind, err}}
}

// maxClockSkew is how far from its own time the service lets a request's be.
const maxClockSkew = 15 * time.Minute

// operation is a kind of request, and the right that it needs. A signature
// spells a right by its first letter.
type operation struct{ verb, right string }

var (
	opList   = operation{"list", "list"}
	opRead   = operation{"read", "read"}
	opCreate = operation{"create", "write"}
	opUpdate = operation{"update", "write"}
	opDelete = operation{"delete", "delete"}
)

// explainDenial says what to mend after status 401 or 403. It does not use the
// reply's body, since a reply to HEAD has none.
func explainDenial(op operation, reply *azcore.ResponseError) string {
	response := reply.RawResponse
	if response == nil || response.Request == nil {
		return "check the credentials"
	}
	signed := response.Request.URL.Query().Has("sig")
	switch reply.ErrorCode {
	case "AuthorizationPermissionMismatch":
		if signed {
			return "the signature lacks the " + op.right + " right (" + op.right[:1] + " in sp): a processor needs sp=rwdl"
		}
		return "the identity lacks the " + op.right + " right: grant it Storage Blob Data Contributor"
	case "AuthorizationResourceTypeMismatch", "AuthorizationServiceMismatch":
		return "the account signature does not cover blobs and their container: it needs ss=b and srt=co"
	case "AuthorizationSourceIPMismatch":
		return "the signature does not allow this machine's address (sip)"
	case "AuthorizationProtocolMismatch":
		return "the signature allows only https"
	case "KeyBasedAuthenticationNotPermitted":
		return "the account has access by key turned off: sign in with an Azure identity"
	case "AccountIsDisabled":
		return "the storage account is disabled"
	case "AuthorizationFailure":
		// Azurite gives this code to bad credentials too, and says so in the status line.
		if !strings.Contains(response.Status, "authenticate") {
			return "the account's firewall or private endpoint probably shuts this machine out: check its network rules"
		}
	}
	// A reply without a date leaves this machine's clock to judge by.
	now, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	switch {
	case signed:
		return explainSignature(response.Request, now)
	case strings.HasPrefix(response.Request.Header.Get("Authorization"), "Bearer "):
		return "the identity's token is refused: check that it is from the account's tenant"
	case response.Request.Header.Get("Authorization") == "":
		return "the client has no credentials: give it a key, a signature or an Azure identity"
	case time.Since(now).Abs() > maxClockSkew:
		return "this machine's clock is " + time.Since(now).Abs().Round(time.Minute).String() + " off the service's: set it"
	}
	return "the account's name or key is wrong, or the key has been replaced"
}

func explainSignature(request *http.Request, now time.Time) string {
	query := request.URL.Query()
	if expiry, ok := signatureTime(query.Get("se")); ok && !now.Before(expiry) {
		return "the signature expired at " + expiry.Format(time.RFC3339) + ": make a new one"
	}
	if start, ok := signatureTime(query.Get("st")); ok && now.Before(start) {
		return "the signature is not valid until " + start.Format(time.RFC3339)
	}
	return "the signature is wrong: it is garbled, revoked or for another container, or its key has been replaced"
}

func signatureTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), true
		}
	}
	return time.Time{}, false
}
