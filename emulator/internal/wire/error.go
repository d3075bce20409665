package wire

import (
	"fmt"
	"strings"
)

// Condition is the symbol that classifies an AMQP error.
type Condition string

// Conditions of the specification.
const (
	DecodeError           Condition = "amqp:decode-error"
	FrameSizeTooSmall     Condition = "amqp:frame-size-too-small"
	IllegalState          Condition = "amqp:illegal-state"
	InvalidField          Condition = "amqp:invalid-field"
	NotAllowed            Condition = "amqp:not-allowed"
	NotFound              Condition = "amqp:not-found"
	NotImplemented        Condition = "amqp:not-implemented"
	ResourceLimitExceeded Condition = "amqp:resource-limit-exceeded"
	UnauthorizedAccess    Condition = "amqp:unauthorized-access"
	FramingError          Condition = "amqp:connection:framing-error"
	HandleInUse           Condition = "amqp:session:handle-in-use"
	UnattachedHandle      Condition = "amqp:session:unattached-handle"
	DetachForced          Condition = "amqp:link:detach-forced"
	MessageSizeExceeded   Condition = "amqp:link:message-size-exceeded"
	Stolen                Condition = "amqp:link:stolen"
)

// Conditions that Event Hubs adds.
const (
	ArgumentError      Condition = "com.microsoft:argument-error"
	ArgumentOutOfRange Condition = "com.microsoft:argument-out-of-range"
	InvalidGeoOffset   Condition = "com.microsoft:georeplication:invalid-offset"
	ServerBusy         Condition = "com.microsoft:server-busy"
)

// maxDescription keeps an error within the smallest frame that a peer may ask for.
const maxDescription = 350

var errTruncated = Errorf(DecodeError, "a value is cut short")

// Error is an error that can be sent to the peer.
type Error struct {
	Condition   Condition
	Description string
}

// Errorf returns an Error with a formatted description.
func Errorf(condition Condition, format string, args ...any) *Error {
	text := fmt.Sprintf(format, args...)
	return &Error{condition, strings.ToValidUTF8(text[:min(len(text), maxDescription)], "")}
}

func (e *Error) Error() string { return string(e.Condition) + ": " + e.Description }

// encode returns the error as a field, which is null for a nil error.
func (e *Error) encode() Encoded {
	if e == nil {
		return nil
	}
	return Composite(TypeError, Symbol(string(e.Condition)), String(e.Description))
}
