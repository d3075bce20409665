package blobstore

import (
	"errors"
	"maps"
	"net/http"
	"time"
)

// errNoReply means that the connection is cut in place of a reply.
var errNoReply = errors.New("no reply")

// Fault is what goes wrong with one call. The emulator package documents its fields.
type Fault struct {
	Status    int
	Delay     time.Duration
	Hang      bool
	LoseReply bool
}

func (s *Server) runWithFault(r *request) (reply response, err error) {
	fault := s.observe(r.Call)
	if fault.Hang {
		select {
		case <-r.http.Context().Done():
		case <-s.closed:
		}
		return response{}, errNoReply
	}
	if fault.Delay > 0 {
		select {
		case <-time.After(fault.Delay):
		case <-s.closed:
			return response{}, errNoReply
		}
	}
	if fault.Status != 0 {
		err = injected(fault.Status, r.Operation)
	} else {
		reply, err = s.run(r)
	}
	if fault.LoseReply {
		return response{}, errNoReply
	}
	return reply, err
}

// observe counts a call and asks the interceptor, which runs without a lock.
func (s *Server) observe(call Call) Fault {
	s.mu.Lock()
	s.calls[call.Operation]++
	intercept := s.intercept
	s.mu.Unlock()
	if intercept == nil {
		return Fault{}
	}
	call.Metadata = maps.Clone(call.Metadata)
	return intercept(call)
}

// injected gives a status the error code that the service most often sends with it.
func injected(status int, operation Operation) *failure {
	onContainer := operation == OpList || operation == OpContainer
	code := "InternalError"
	switch {
	case status == http.StatusUnauthorized:
		code = errBadToken.code
	case status == http.StatusForbidden:
		code = "AuthorizationFailure"
	case status == http.StatusNotFound && onContainer:
		code = errNoContainer.code
	case status == http.StatusNotFound:
		code = errNoBlob.code
	case status == http.StatusConflict && onContainer:
		code = errContainerExists.code
	case status == http.StatusConflict:
		code = errBlobExists.code
	case status == http.StatusPreconditionFailed:
		code = errCondition.code
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		code = "ServerBusy"
	case status < http.StatusInternalServerError:
		code = "InvalidInput"
	}
	return &failure{status, code, "The emulator was told to fail this call."}
}
