package wire

import "iter"

// cursor walks the elements of a list, map or array.
type cursor struct {
	left    uint64
	rest    []byte
	element Value // an array's shared constructor; zero otherwise
}

func (v Value) isList() bool {
	return v.code == codeList0 || v.code == codeList8 || v.code == codeList32
}
func (v Value) isMap() bool   { return v.code == codeMap8 || v.code == codeMap32 }
func (v Value) isArray() bool { return v.code == codeArray8 || v.code == codeArray32 }

// open returns a cursor over v, which is empty unless v is a compound.
func (v Value) open() (c cursor, err error) {
	if v.code < codeList8 {
		return cursor{}, nil
	}
	if c.left, c.rest, err = length(v.code, v.data); err != nil {
		return cursor{}, err
	}
	if v.isArray() && (c.left > 0 || len(c.rest) > 0) {
		if c.element.Descriptor, c.element.code, c.rest, err = constructor(c.rest); err != nil {
			return cursor{}, err
		}
		// Ten bytes can hold four billion elements that take no space. They are
		// all the same, so one stands for the rest.
		if c.element.code <= codeList0 {
			c.left = min(c.left, 1)
			return c, nil
		}
	}
	if c.left > uint64(len(c.rest)) || v.isMap() && c.left%2 != 0 {
		return cursor{}, Errorf(DecodeError, "a count of %d does not fit its list, map or array", c.left)
	}
	return c, nil
}

func (c *cursor) next() (v Value, err error) {
	c.left--
	if c.element.code == 0 {
		v, c.rest, err = Decode(c.rest)
		return v, err
	}
	v = c.element
	if v.data, c.rest, err = cut(v.code, c.rest); err != nil {
		return Value{}, err
	}
	return v, nil
}

// validate checks everything nested in v, so that later walks cannot fail. It
// keeps its own stack, since only a message's size limits how deeply it nests.
func (v Value) validate() error {
	stack := make([]cursor, 0, 4)
	for {
		if v.code >= codeList8 {
			c, err := v.open()
			if err != nil {
				return err
			}
			stack = append(stack, c)
		}
		for ; len(stack) > 0 && stack[len(stack)-1].left == 0; stack = stack[:len(stack)-1] {
			if extra := len(stack[len(stack)-1].rest); extra > 0 {
				return Errorf(DecodeError, "%d bytes follow the last element of a list, map or array", extra)
			}
		}
		if len(stack) == 0 {
			return nil
		}
		var err error
		if v, err = stack[len(stack)-1].next(); err != nil {
			return err
		}
	}
}

// decodeValid is Decode for input that has not been checked yet.
func decodeValid(b []byte) (Value, []byte, error) {
	v, rest, err := Decode(b)
	if err == nil {
		err = v.validate()
	}
	return v, rest, err
}

// Entries yields the keys and values of a map, and nothing for other types.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		c, err := v.open()
		for err == nil && v.isMap() && c.left > 0 {
			var key, value Value
			if key, err = c.next(); err != nil {
				return
			}
			if value, err = c.next(); err != nil || !yield(key, value) {
				return
			}
		}
	}
}

// Lookup returns a map's value under a string or symbol key, or null.
func (v Value) Lookup(key string) Value {
	for k, value := range v.Entries() {
		if k.Is(key) {
			return value
		}
	}
	return Value{}
}

// Has reports whether a field that allows multiple symbols holds this one.
func (v Value) Has(symbol string) bool {
	c, err := v.open()
	for err == nil && c.left > 0 {
		var element Value
		if element, err = c.next(); element.Is(symbol) {
			return true
		}
	}
	return v.Is(symbol)
}
