package poster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/ehbaton/baton/processor"
)

// wantsTLS matches the 400 with which Go, nginx and Apache answer plain HTTP on a port for HTTPS.
// Taken as a refusal of the events, it would send every one to the dead-letter hub.
var wantsTLS = regexp.MustCompile(`HTTP request to an HTTPS server|plain HTTP request was sent to HTTPS port|plain HTTP to an SSL-enabled server`)

// failure is text that anyone may read.
type failure string

func (f failure) Error() string { return string(f) }

// Describe is for processor.Options.DescribeError, so that `baton status` shows what holds a partition.
func Describe(err error) string {
	f, ours := errors.AsType[failure](err)
	switch {
	case !ours:
		return ""
	case processor.IsPermanent(err):
		return string(f) + BlamesEvent
	}
	return string(f) + BlamesReceiver
}

// One of these ends each description, and tells `baton status` what to advise.
const (
	BlamesEvent    = " (the event is refused)"
	BlamesReceiver = " (it is tried again)"
)

// judge returns nil for a status that finishes the events, and a permanent error for one that blames them.
func judge(status int) error {
	if status/100 == 2 {
		return nil
	}
	answered := failure(strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", status, http.StatusText(status))))
	switch {
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		return processor.Permanent(answered)
	case status/100 == 3:
		return answered + ", and no redirect is followed"
	}
	return answered
}

// noReply passes on only the errors that cannot quote what the receiver sent.
func noReply(ctx context.Context, err error, timeout time.Duration) failure {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return failure(fmt.Sprintf("the receiver did not answer within %s (--post-timeout)", timeout))
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return failure("no answer from the receiver: " + network.Error())
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure("the receiver is not trusted: " + certificate.Error())
	}
	switch {
	case errors.As(err, new(tls.RecordHeaderError)):
		return "the receiver does not speak TLS: check whether the URL should start with http://"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the receiver closed the connection without an answer"
	}
	return "no answer from the receiver: the connection ended, a proxy refused it, or the reply was not HTTP"
}
