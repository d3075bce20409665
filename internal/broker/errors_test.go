package broker

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"
)

func TestClassifyGivesEachFailureOneMeaning(t *testing.T) {
	// As in the SDK, only the text of the AMQP error survives.
	refusal := func(condition amqp.ErrCond) error {
		return errors.New("(connlost): " + (&amqp.LinkError{RemoteErr: &amqp.Error{Condition: condition}}).Error())
	}
	for _, c := range []struct{ given, want error }{
		{fmt.Errorf("receiving: %w", &azeventhubs.Error{Code: azeventhubs.ErrorCodeOwnershipLost}), ErrStolen},
		{refusal(amqp.ErrCondStolen), ErrStolen},
		{refusal(amqp.ErrCondNotFound), ErrNotFound},
		{refusal(amqp.ErrCondUnauthorizedAccess), ErrUnauthorized},
		{refusal("com.microsoft:argument-error"), ErrPosition},
		{refusal("com.microsoft:georeplication:invalid-offset"), ErrOffsetRetired},
		{errors.New("amqp:not-allowed: amqp.annotation.x-opt-offset > 'x' is not a valid amqp filter for EventHub entities"), ErrOffsetRetired},
		{refusal("com.microsoft:server-busy"), ErrBusy},
		{errors.New("rpc: failed, status code 404 and description: none"), ErrNotFound},
		{errors.New("rpc: failed, status code 401 and description: none"), ErrUnauthorized},
		{errors.New("rpc: failed, status code 503 and description: none"), ErrBusy},
		{errors.New(tokenFailure + ": nobody is signed in"), ErrUnauthorized},
		{refusal(amqp.ErrCondDetachForced), nil},
		{refusal(amqp.ErrCondConnectionForced), nil},
		{io.EOF, nil},
	} {
		got := Classify(c.given)
		if !errors.Is(got, c.given) {
			t.Errorf("%v: the cause is gone from %v", c.given, got)
		}
		for _, kind := range []error{ErrStolen, ErrNotFound, ErrUnauthorized, ErrPosition, ErrOffsetRetired, ErrBusy} {
			if is, want := errors.Is(got, kind), errors.Is(c.want, kind); is != want {
				t.Errorf("%v: matching %q is %t", c.given, kind, is)
			}
		}
		if want := errors.Is(c.want, ErrNotFound) || errors.Is(c.want, ErrUnauthorized); IsSetup(got) != want {
			t.Errorf("%v: IsSetup is %t", c.given, !want)
		}
	}
	if err := Classify(nil); err != nil {
		t.Errorf("Classify(nil) = %v", err)
	}
}
