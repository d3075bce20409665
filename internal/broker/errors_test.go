package broker

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
)

func TestClassifyGivesEachFailureOneMeaning(t *testing.T) {
	saying := func(condition amqp.ErrCond, text string) error {
		return &amqp.LinkError{RemoteErr: &amqp.Error{Condition: condition, Description: text}}
	}
	refusal := func(condition amqp.ErrCond) error { return saying(condition, "") }
	status := func(key string, code int32) error {
		return statusOf(&amqp.Message{ApplicationProperties: map[string]any{key: code}})
	}
	for _, c := range []struct{ given, want error }{
		{saying(amqp.ErrCondDetachForced, "Idle link tracker, link a has been idle for 1800000ms"), ErrIdle},
		{refusal(amqp.ErrCondStolen), ErrStolen},
		{saying(amqp.ErrCondNotFound, "The messaging entity 'sb://a/b' could not be found."), ErrNotFound},
		{saying(amqp.ErrCondNotFound, "Put token failed. status-code: 404"), ErrNotFound},
		{saying(amqp.ErrCondNotFound, "The session channel '1' cannot be found."), nil},
		{refusal(amqp.ErrCondUnauthorizedAccess), ErrUnauthorized},
		{refusal("com.microsoft:argument-error"), ErrPosition},
		{refusal("com.microsoft:georeplication:invalid-offset"), ErrOffsetRetired},
		{saying(amqp.ErrCondNotAllowed, "amqp.annotation.x-opt-offset > 'x' is not a valid amqp filter for EventHub entities"), ErrOffsetRetired},
		{refusal("com.microsoft:server-busy"), ErrBusy},
		{status("status-code", 404), ErrNotFound},
		{status("statusCode", 401), ErrUnauthorized},
		{status("status-code", 503), ErrBusy},
		{errors.New("amqp:link:stolen, status code 404"), nil},
		{refusal(amqp.ErrCondDetachForced), nil},
		{refusal(amqp.ErrCondConnectionForced), nil},
		{io.EOF, nil},
	} {
		got := classify(c.given)
		if !errors.Is(got, c.given) {
			t.Errorf("%v: the cause is gone from %v", c.given, got)
		}
		if again := classify(got); again.Error() != got.Error() || strings.Contains(got.Error(), "*Error{") {
			t.Errorf("%v: the text is %q, and then %q", c.given, got, again)
		}
		for _, kind := range []error{ErrStolen, ErrNotFound, ErrUnauthorized, ErrPosition, ErrOffsetRetired, ErrBusy, ErrIdle} {
			if is, want := errors.Is(got, kind), errors.Is(c.want, kind); is != want {
				t.Errorf("%v: matching %q is %t", c.given, kind, is)
			}
		}
		if want := errors.Is(c.want, ErrNotFound) || errors.Is(c.want, ErrUnauthorized); IsSetup(got) != want {
			t.Errorf("%v: IsSetup is %t", c.given, !want)
		}
	}
	if err := classify(nil); err != nil {
		t.Errorf("classify(nil) = %v", err)
	}
}
