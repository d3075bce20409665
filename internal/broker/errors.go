package broker

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/Azure/go-amqp"
)

// The failures that callers act on. Any other error is a lost link or connection.
var (
	ErrStolen        = errors.New("a reader with a higher or equal epoch has the partition")
	ErrNotFound      = errors.New("the event hub or the consumer group does not exist")
	ErrUnauthorized  = errors.New("the event hub refused the credentials")
	ErrPosition      = errors.New("the event hub refused the position")
	ErrOffsetRetired = errors.New("the event hub does not take an offset of this form")
	ErrBusy          = errors.New("the event hub is reachable but did not serve the request")
	// ErrIdle is routine: the service detaches a link that has had no event for half an hour.
	ErrIdle = errors.New("the event hub detached an idle link")
	// ErrNoToken is a failure of the user's credential, which may be a blip.
	ErrNoToken = fmt.Errorf("%w, or none could be had", ErrUnauthorized)
)

var (
	errClosed  = errors.New("the connection to the event hub was closed")
	errTimeout = errors.New("the event hub did not answer in time")
	errSilent  = fmt.Errorf("%w: the connection is silent", errTimeout)
)

// IsSetup reports whether err points at a wrong setting.
func IsSetup(err error) bool { return errors.Is(err, ErrNotFound) || errors.Is(err, ErrUnauthorized) }

// LacksToken reports whether err, from the hub or the store, is a failure of the
// user's credential. It is a wrong setting only if it lasts.
func LacksToken(err error) bool { return errors.As(err, new(unsent)) || errors.Is(err, ErrNoToken) }

// unsent is how the Azure SDK marks an HTTP request for which it got no token.
type unsent interface {
	error
	NonRetriable()
}

// brokenError is the end of a link, a session or a connection that was open.
type brokenError struct{ error }

func (e brokenError) Unwrap() error { return e.error }

// refusals has the error for each condition that callers act on. Where the service gives one
// condition for several things, the description must match too.
var refusals = map[amqp.ErrCond]struct {
	kind        error
	description *regexp.Regexp
}{
	amqp.ErrCondStolen:                            {kind: ErrStolen},
	amqp.ErrCondUnauthorizedAccess:                {kind: ErrUnauthorized},
	"com.microsoft:server-busy":                   {kind: ErrBusy},
	"com.microsoft:argument-error":                {kind: ErrPosition},
	"com.microsoft:georeplication:invalid-offset": {kind: ErrOffsetRetired},
	amqp.ErrCondNotAllowed:                        {ErrOffsetRetired, regexp.MustCompile(`is not a valid amqp filter`)},
	amqp.ErrCondDetachForced:                      {ErrIdle, regexp.MustCompile(`(?i)idle`)},
	// The service also gives this condition for a session that it has lost.
	amqp.ErrCondNotFound: {ErrNotFound, regexp.MustCompile(`(?i)messaging entity|\b404\b`)},
}

// hubError is an error that the service sent, in plainer words than go-amqp's.
type hubError struct {
	error
	sent *amqp.Error
}

func (e hubError) Unwrap() error { return e.error }
func (e hubError) Error() string { return fmt.Sprintf("%s (%s)", e.sent.Description, e.sent.Condition) }

// classify returns an error of go-amqp as one that matches this package's, if any fits.
func classify(err error) error {
	if errors.As(err, new(hubError)) || errors.As(err, new(brokenError)) {
		return err
	}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok {
		err = hubError{err, refusal}
		if known, ok := refusals[refusal.Condition]; ok && (known.description == nil || known.description.MatchString(refusal.Description)) {
			err = fmt.Errorf("%w: %w", known.kind, err)
			if !errors.Is(known.kind, ErrIdle) {
				return err
			}
		}
	}
	if errors.As(err, new(*amqp.LinkError)) || errors.As(err, new(*amqp.SessionError)) || errors.As(err, new(*amqp.ConnError)) {
		return brokenError{err}
	}
	return err
}
