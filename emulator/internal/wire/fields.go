package wire

import "math"

// fields reads a composite's fields in order. It keeps the first error and
// gives defaults from then on, so that a parser checks once, at its end.
type fields struct {
	cursor
	descriptor Descriptor
	index      int
	err        error
}

func fieldsOf(v Value) fields {
	f := fields{descriptor: v.Descriptor}
	if v.isList() {
		f.cursor, f.err = v.open()
	} else {
		f.err = Errorf(DecodeError, "type %#x is not a list", uint64(v.Descriptor))
	}
	return f
}

func (f *fields) value() (v Value) {
	f.index++
	if f.err == nil && f.left > 0 {
		v, f.err = f.next()
	}
	return v
}

func (f *fields) skip(n int) {
	for range n {
		f.value()
	}
}

// check rejects the field just read unless ok.
func (f *fields) check(ok bool) {
	if !ok && f.err == nil {
		f.err = Errorf(DecodeError, "field %d of type %#x is missing or has the wrong type", f.index, uint64(f.descriptor))
	}
}

func (f *fields) optionalUint() (_ uint32, present bool) {
	v := f.value()
	n, ok := v.Uint()
	f.check(v.IsNull() || ok && n <= math.MaxUint32)
	return uint32(n), ok
}

func (f *fields) uintOr(fallback uint32) uint32 {
	if n, ok := f.optionalUint(); ok {
		return n
	}
	return fallback
}

func (f *fields) requiredUint() uint32 {
	n, ok := f.optionalUint()
	f.check(ok)
	return n
}

func (f *fields) ulong() uint64 {
	v := f.value()
	n, ok := v.Uint()
	f.check(ok || v.IsNull())
	return n
}

func (f *fields) flag() bool {
	v := f.value()
	b, ok := v.Bool()
	f.check(ok || v.IsNull())
	return b
}

func (f *fields) text() string {
	v := f.value()
	s, ok := v.Text()
	f.check(ok || v.IsNull())
	return s
}
