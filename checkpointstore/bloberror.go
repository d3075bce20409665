package checkpointstore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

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
	action := op.verb
	if name != "" {
		action += " " + name
	}
	if kind == nil {
		return &blobError{fmt.Sprintf("checkpoint store: %s: %s", action, detail), []error{err}}
	}
	return &blobError{fmt.Sprintf("%v: %s: %s", kind, action, detail), []error{kind, err}}
}
