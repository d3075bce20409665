package wire

import "math"

// Descriptor names a described type.
type Descriptor uint64

// The described types of the specification that a broker meets.
const (
	TypeOpen Descriptor = 0x10 + iota
	TypeBegin
	TypeAttach
	TypeFlow
	TypeTransfer
	TypeDisposition
	TypeDetach
	TypeEnd
	TypeClose

	TypeError    Descriptor = 0x1d
	TypeAccepted Descriptor = 0x24
	TypeRejected Descriptor = 0x25
	TypeSource   Descriptor = 0x28
	TypeTarget   Descriptor = 0x29

	TypeSASLMechanisms Descriptor = 0x40
	TypeSASLInit       Descriptor = 0x41
	TypeSASLOutcome    Descriptor = 0x44

	TypeHeader                Descriptor = 0x70
	TypeDeliveryAnnotations   Descriptor = 0x71
	TypeMessageAnnotations    Descriptor = 0x72
	TypeProperties            Descriptor = 0x73
	TypeApplicationProperties Descriptor = 0x74
	TypeData                  Descriptor = 0x75
	TypeSequence              Descriptor = 0x76
	TypeValue                 Descriptor = 0x77
	TypeFooter                Descriptor = 0x78

	typeUnknown Descriptor = math.MaxUint64
)

// fieldCounts holds how many fields the specification gives the composites that a broker writes.
var fieldCounts = map[Descriptor]int{
	TypeOpen:           10,
	TypeBegin:          8,
	TypeAttach:         14,
	TypeFlow:           11,
	TypeDisposition:    6,
	TypeDetach:         3,
	TypeEnd:            1,
	TypeClose:          1,
	TypeError:          3,
	TypeRejected:       1,
	TypeSASLMechanisms: 1,
	TypeSASLOutcome:    2,
	TypeProperties:     13,
}

// descriptorNames holds the symbols that a peer may send in place of the codes.
var descriptorNames = map[string]Descriptor{
	"amqp:open:list":                  TypeOpen,
	"amqp:begin:list":                 TypeBegin,
	"amqp:attach:list":                TypeAttach,
	"amqp:flow:list":                  TypeFlow,
	"amqp:transfer:list":              TypeTransfer,
	"amqp:disposition:list":           TypeDisposition,
	"amqp:detach:list":                TypeDetach,
	"amqp:end:list":                   TypeEnd,
	"amqp:close:list":                 TypeClose,
	"amqp:error:list":                 TypeError,
	"amqp:source:list":                TypeSource,
	"amqp:target:list":                TypeTarget,
	"amqp:sasl-init:list":             TypeSASLInit,
	"amqp:header:list":                TypeHeader,
	"amqp:delivery-annotations:map":   TypeDeliveryAnnotations,
	"amqp:message-annotations:map":    TypeMessageAnnotations,
	"amqp:properties:list":            TypeProperties,
	"amqp:application-properties:map": TypeApplicationProperties,
	"amqp:data:binary":                TypeData,
	"amqp:amqp-sequence:list":         TypeSequence,
	"amqp:amqp-value:*":               TypeValue,
	"amqp:footer:map":                 TypeFooter,
}

func descriptorOf(v Value) Descriptor {
	if code, ok := v.Uint(); ok && code != 0 {
		return Descriptor(code)
	}
	if descriptor, ok := descriptorNames[string(v.data)]; ok && v.isText() {
		return descriptor
	}
	return typeUnknown
}
