package decode

import (
	"reflect"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

// described returns a described value as the SDK does. It has types of its own for some
// of the descriptors that AMQP defines, and refuses the others.
func described(descriptor, value any) (any, bool) {
	fields, listed := value.([]any)
	switch code, _ := descriptor.(uint64); {
	case code == 0x1d:
		var e amqp.Error
		var condition string
		ok := listed && present(fields, 1) && assign(fields, &condition, &e.Description, &e.Info)
		e.Condition = amqp.ErrCond(condition)
		return &e, ok
	case code == 0x23:
		var s amqp.StateReceived
		return &s, listed && present(fields, 2) && assign(fields, &s.SectionNumber, &s.SectionOffset)
	case code == 0x24:
		return &amqp.StateAccepted{}, listed && assign(fields)
	case code == 0x25:
		var s amqp.StateRejected
		return &s, listed && assign(fields, &s.Error)
	case code == 0x26:
		return &amqp.StateReleased{}, listed && assign(fields)
	case code == 0x27:
		var s amqp.StateModified
		return &s, listed && assign(fields, &s.DeliveryFailed, &s.UndeliverableHere, &s.MessageAnnotations)
	case 0x2b <= code && code <= 0x2e:
		return reflect.ValueOf(code).Convert(amqpvalue.LifetimePolicyType).Interface(), listed && assign(fields)
	case 0x10 <= code && code <= 0x18, // frames
		code == 0x28, code == 0x29, // a link's source and target
		0x40 <= code && code <= 0x44, // SASL frames
		sectionHeader <= code && code <= sectionFooter:
		return nil, false
	}
	return amqpvalue.Described(descriptor, value), true
}
