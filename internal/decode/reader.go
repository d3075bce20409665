package decode

// AMQP's format codes. The high four bits of a code give the width of its value.
const (
	codeDescribed  = 0x00
	codeInvalid    = 0x01 // stands for the end of the bytes
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBoolean    = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeUUID       = 0x98
	codeBinary8    = 0xa0
	codeString8    = 0xa1
	codeSymbol8    = 0xa3
	codeBinary32   = 0xb0
	codeString32   = 0xb1
	codeSymbol32   = 0xb3
	codeList8      = 0xc0
	codeMap8       = 0xc1
	codeList32     = 0xd0
	codeMap32      = 0xd1
	codeArray8     = 0xe0
	codeArray32    = 0xf0
)

func isText(code byte) bool {
	return code == codeString8 || code == codeSymbol8 || code == codeString32 || code == codeSymbol32
}

func isList(code byte) bool { return code == codeList0 || code == codeList8 || code == codeList32 }

func isMap(code byte) bool { return code == codeMap8 || code == codeMap32 }

// reader walks one message.
//
// A list, a map or an array states both a count and a size. The SDK goes by the count,
// so it reads events from a producer that gets the size wrong, but only the size leads
// past a value that cannot be read. So a reader goes by counts at first. If that fails,
// it starts again, once, and goes by sizes from the section that failed. It also goes by
// sizes if the counts lead to another position than the hub gave the event: see [misleads].
type reader struct {
	message    []byte
	pos, end   int    // what is left of the innermost value whose size is obeyed
	broken     bool   // nothing more can be read before end
	sizedFrom  int    // the position of the first section to be read by sizes
	sized      bool   // the current section is read by sizes
	loose      bool   // a count has not ended where its size does
	memory     int    // about what the values so far take, beside their bytes
	depth      int    // how many values are open
	inKey      bool   // one of them is a map's key
	weightless int    // how many array elements without bytes there have been
	copied     string // the message, of which each Undecoded is a part
}

func newReader(message []byte, sizedFrom int) reader {
	return reader{message: message, end: len(message), sizedFrom: sizedFrom}
}

func (r *reader) fail() { r.broken, r.pos = true, r.end }

func (r *reader) peek() byte {
	if r.pos == r.end {
		return codeInvalid
	}
	return r.message[r.pos]
}

func (r *reader) code() byte {
	if r.pos == r.end {
		r.broken = true
		return codeInvalid
	}
	r.pos++
	return r.message[r.pos-1]
}

func (r *reader) take(n int) []byte {
	if n > r.end-r.pos {
		r.fail()
		return nil
	}
	r.pos += n
	return r.message[r.pos-n : r.pos]
}

// length reads a size or a count. The cap is above any event's size, and keeps sums
// within an int of 32 bits.
func (r *reader) length(code byte) int {
	width := 1
	if code&0x10 != 0 {
		width = 4
	}
	return int(min(unsigned(r.take(width)), 1<<30))
}

// payload reads the bytes of a value whose code has been read, of a known type or not.
func (r *reader) payload(code byte) []byte {
	switch class := code >> 4; {
	case class < 0x4:
		r.fail()
		return nil
	case class < 0xa:
		return r.take(1 << (class - 0x4) >> 1) // 0, 1, 2, 4, 8 or 16
	}
	return r.take(r.length(code))
}

// skip passes one value by its size, however deep it is.
func (r *reader) skip() {
	for pending := 1; pending > 0 && !r.broken; pending-- {
		if code := r.code(); code == codeDescribed {
			pending += 2
		} else {
			r.payload(code)
		}
	}
}

// compound is a list, a map or an array that is being read.
type compound struct{ count, end, outerEnd int }

// open starts on a compound whose code has been read.
func (r *reader) open(code byte) compound {
	size := 0
	if code != codeList0 {
		size = r.length(code)
	}
	c := compound{end: r.pos + size, outerEnd: r.end}
	if r.sized {
		r.end = min(c.end, r.end)
	}
	if code != codeList0 {
		c.count = r.length(code)
	}
	return c
}

// close reports whether a compound was read whole. By sizes, a fault within it stops
// there, and what follows can be read.
func (r *reader) close(c compound) bool {
	if !r.sized {
		r.loose = r.loose || r.pos != c.end
		return !r.broken
	}
	whole := !r.broken && r.pos == c.end
	r.pos, r.end, r.broken = r.end, c.outerEnd, c.end > c.outerEnd
	return whole
}

// undecoded stands for the value that has been passed since start.
func (r *reader) undecoded(start int) Undecoded {
	if !r.sized {
		r.fail()
		return Undecoded{}
	}
	if r.copied == "" {
		r.copied = string(r.message)
	}
	return Undecoded{Encoding: r.copied[start:r.pos]}
}

func unsigned(b []byte) (n uint64) {
	for _, next := range b {
		n = n<<8 | uint64(next)
	}
	return n
}

func signed(b []byte) int64 {
	unused := 64 - 8*len(b)
	return int64(unsigned(b)<<unused) >> unused
}

// Cut splits off the first encoded value, which is nil if it is malformed.
func Cut(encoded []byte) (value, rest []byte) {
	r := newReader(encoded, 0)
	if r.skip(); r.broken {
		return nil, nil
	}
	return encoded[:r.pos], encoded[r.pos:]
}
