package broker

import (
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

// The failures that callers act on. Any other error is a lost link or connection.
var (
	ErrStolen        = errors.New("a reader with a higher or equal epoch has the partition")
	ErrNotFound      = errors.New("the event hub or the consumer group does not exist")
	ErrUnauthorized  = errors.New("the event hub refused the credentials")
	ErrPosition      = errors.New("the event hub refused the position")
	ErrOffsetRetired = errors.New("the event hub does not take an offset of this form")
	ErrUndecodable   = errors.New("the Azure SDK cannot decode the next event")
	ErrBusy          = errors.New("the event hub is reachable but did not serve the request")
	// ErrNoToken is a failure of the user's credential, which may be a blip.
	ErrNoToken = fmt.Errorf("%w, or none could be had", ErrUnauthorized)
)

var (
	errClosed  = errors.New("the connection to the event hub was closed")
	errTimeout = errors.New("the event hub did not answer in time")
)

// tokenFailure starts the text of an error from the user's credential.
const tokenFailure = "getting a token failed"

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

// conditions maps text in an SDK error to its meaning; the first match wins. The
// SDK reports most refusals as a lost connection and hides the AMQP error from
// errors.As, so only the text has the condition.
var conditions = []struct {
	text string
	kind error
}{
	{"amqp:link:stolen", ErrStolen},
	{"com.microsoft:georeplication:invalid-offset", ErrOffsetRetired},
	{"is not a valid amqp filter", ErrOffsetRetired},
	{"com.microsoft:argument-error", ErrPosition},
	{"amqp:not-found", ErrNotFound},
	{"status code 404", ErrNotFound},
	{"amqp:unauthorized-access", ErrUnauthorized},
	{"status code 401", ErrUnauthorized},
	{tokenFailure, ErrNoToken},
	{"com.microsoft:server-busy", ErrBusy},
	{"rpc: failed, status code", ErrBusy},
	{"cannot be converted to", ErrUndecodable},
	{" not implemented", ErrUndecodable}, // go-amqp, of decimals and chars
}

// Classify returns an SDK error as one that matches this package's, if any fits.
func Classify(err error) error {
	if err == nil {
		return nil
	}
	if sdk, ok := errors.AsType[*azeventhubs.Error](err); ok && sdk.Code == azeventhubs.ErrorCodeOwnershipLost {
		return fmt.Errorf("%w: %w", ErrStolen, err)
	}
	text := err.Error()
	for _, c := range conditions {
		if strings.Contains(text, c.text) {
			return fmt.Errorf("%w: %w", c.kind, err)
		}
	}
	return err
}

// answered reports whether a failed request left the connection looking sound.
func answered(err error) bool {
	return IsSetup(err) || errors.Is(err, ErrBusy)
}
