package wire

import "iter"

// Message is a checked message, split where a broker must treat it differently.
// It points into the bytes that it was parsed from.
type Message struct {
	Header      Encoded
	Annotations Value
	// Bare holds every section from the properties on, which a broker must
	// pass on unchanged.
	Bare []byte
}

// ParseMessage checks the structure, types and order of a message's sections.
func ParseMessage(b []byte) (Message, error) {
	var m Message
	var previous Descriptor
	for len(b) > 0 {
		section, rest, err := decodeValid(b)
		if err != nil {
			return Message{}, err
		}
		if !section.isSection() || !mayFollow(previous, section.Descriptor) {
			return Message{}, Errorf(DecodeError, "message section %#x is unknown, out of order or of the wrong type", uint64(section.Descriptor))
		}
		switch {
		case section.Descriptor == TypeHeader:
			m.Header = section.Raw
		case section.Descriptor == TypeMessageAnnotations:
			m.Annotations = section
		case section.Descriptor >= TypeProperties && m.Bare == nil:
			m.Bare = b
		}
		previous, b = section.Descriptor, rest
	}
	return m, nil
}

func (v Value) isSection() bool {
	switch v.Descriptor {
	case TypeHeader, TypeProperties, TypeSequence:
		return v.isList()
	case TypeDeliveryAnnotations, TypeMessageAnnotations, TypeApplicationProperties, TypeFooter:
		return v.isMap() || v.IsNull()
	case TypeData:
		_, ok := v.Binary()
		return ok || v.IsNull()
	}
	return v.Descriptor == TypeValue
}

// mayFollow lets the footer stand anywhere among the bare sections, since
// some clients write it before the body.
func mayFollow(previous, next Descriptor) bool {
	switch previous {
	case next:
		return next == TypeData || next == TypeSequence
	case TypeFooter:
		return next >= TypeData
	}
	return next > previous
}

// Sections yields the bare sections of one type.
func (m Message) Sections(kind Descriptor) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for rest := m.Bare; len(rest) > 0; {
			section, after, err := Decode(rest)
			if err != nil || section.Descriptor == kind && !yield(section) {
				return
			}
			rest = after
		}
	}
}

// Section returns the first bare section of one type, or null.
func (m Message) Section(kind Descriptor) Value {
	for section := range m.Sections(kind) {
		return section
	}
	return Value{}
}

// ReplyAddress returns what an answer to the message needs: its id, still
// encoded so that it keeps its type, and its reply-to address.
func (m Message) ReplyAddress() (id Encoded, replyTo string) {
	f := fieldsOf(m.Section(TypeProperties))
	id = f.value().Raw
	f.skip(3) // user-id, to, subject
	return id, f.text()
}
