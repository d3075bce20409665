package decode

import (
	"strings"

	"pgregory.net/rapid"
)

// generator draws encoded messages, in every form that AMQP has for each type.
type generator struct {
	*rapid.T
	// odd allows what the SDK may refuse: fields of the wrong type, wrong sizes, and
	// sections out of order.
	odd bool
}

var (
	scalarCodes = []byte{
		0x40, 0x41, 0x42, 0x43, 0x44, 0x50, 0x51, 0x52, 0x53, 0x54, 0x55, 0x56, 0x60, 0x61,
		0x70, 0x71, 0x72, 0x80, 0x81, 0x82, 0x83, 0x98, 0xa0, 0xa1, 0xa3, 0xb0, 0xb1, 0xb3,
	}
	widths = map[byte]int{0x5: 1, 0x6: 2, 0x7: 4, 0x8: 8, 0x9: 16}
)

// The codes that each field of a composite may have. None stands for any value.
var (
	boolean, text, number = "\x41\x42\x56", "\xa1\xb1\xa3\xb3", "\x43\x52\x70"
	headerFields          = []string{boolean, "\x50", number + "\x50\x60\x53\x80", boolean, number}
	propertiesFields      = []string{"", "\xa0\xb0", text, text, text, "", text, text, "\x83", "\x83", text, number, text}
	composites            = map[byte][]string{
		0x1d: {text, text, "\xc1"}, 0x23: {number, "\x44\x53\x80"}, 0x24: {}, 0x25: {"\x00"}, 0x26: {}, 0x27: {boolean, boolean, "\xc1"}, 0x2b: {}, 0x2e: {},
	}
)

func (g generator) upTo(n int) int { return rapid.IntRange(0, n).Draw(g.T, "n") }

// rarely avoids the ends of a range, which rapid prefers.
func (g generator) rarely() bool { return g.odd && g.upTo(60) == 37 }

func (g generator) oneOf(codes []byte) byte { return codes[g.upTo(len(codes)-1)] }

func (g generator) bytes(least, most int) string {
	return string(rapid.SliceOfN(rapid.Byte(), least, most).Draw(g.T, "bytes"))
}

// payload draws what follows a scalar's code.
func (g generator) payload(code byte) string {
	if code < codeBinary8 {
		return g.bytes(widths[code>>4], widths[code>>4])
	}
	content := rapid.StringOfN(rapid.RuneFrom([]rune("ab1é")), 0, 3, -1).Draw(g.T, "text")
	if code&0xf == 0 || g.rarely() {
		content = g.bytes(0, 4)
	}
	if code&0x10 == 0 {
		return str(content)[1:]
	}
	return be32(len(content)) + content
}

func (g generator) scalar(code byte) string { return string([]byte{code}) + g.payload(code) }

func (g generator) compound(short byte, count int, content string) string {
	if short == codeList8 && count == 0 && g.upTo(1) == 0 {
		return "\x45"
	}
	size := len(content)
	if g.rarely() {
		size = max(0, size+g.upTo(8)-4)
	}
	if size < 255 && g.upTo(1) == 0 {
		return string([]byte{short, byte(size + 1), byte(count)}) + content
	}
	return string([]byte{short | 0x10}) + be32(size+4) + be32(count) + content
}

func (g generator) repeat(draw func() string) (count int, content string) {
	count = g.upTo(3)
	for range count {
		content += draw()
	}
	return count, content
}

func (g generator) list(depth int) string {
	count, content := g.repeat(func() string { return g.value(depth - 1) })
	return g.compound(codeList8, count, content)
}

func (g generator) entries(depth int, keyCodes string) (count int, content string) {
	count, content = g.repeat(func() string {
		if g.rarely() {
			return g.value(depth-1) + g.value(0)
		}
		return g.scalar(g.oneOf([]byte(keyCodes))) + g.value(depth-1)
	})
	return 2 * count, content
}

func (g generator) mapOf(depth int, keyCodes string) string {
	count, content := g.entries(depth, keyCodes)
	return g.compound(codeMap8, count, content)
}

func (g generator) fields(depth int, fields []string) string {
	count, content := g.upTo(len(fields)), ""
	for _, codes := range fields[:count] {
		switch {
		case g.upTo(3) == 3:
			content += "\x40"
		case codes == "" || g.rarely():
			content += g.value(depth - 1)
		case codes == "\xc1":
			content += g.mapOf(depth, text)
		case codes == "\x00":
			content += section(0x1d, g.fields(depth, composites[0x1d]))
		default:
			content += g.scalar(g.oneOf([]byte(codes)))
		}
	}
	return g.compound(codeList8, count, content)
}

func (g generator) value(depth int) string {
	anyKey := text + "\x40\x41\x54\x55\x72\x82\x83\x98"
	if g.rarely() {
		return g.scalar(g.oneOf([]byte{0x73, 0x74, 0x84, 0x94, 0x57, 0xa7}))
	}
	if depth <= 0 {
		return g.scalar(g.oneOf(scalarCodes))
	}
	switch g.upTo(8) {
	case 1:
		return g.list(depth)
	case 2:
		return g.mapOf(depth, text)
	case 3:
		return g.mapOf(depth, anyKey)
	case 4:
		code := g.oneOf(scalarCodes[1:])
		count, content := g.repeat(func() string { return g.payload(code) })
		if code>>4 == 0x4 && !g.odd {
			count = min(count, 1)
		}
		return g.compound(codeArray8, count, string([]byte{code})+content)
	case 5:
		count, content := g.repeat(func() string {
			count, content := g.entries(depth, anyKey)
			return counted(codeMap8, count, content)[1:]
		})
		return g.compound(codeArray8, count, "\xd1"+content)
	case 6:
		if g.odd {
			return "\x00" + g.value(depth-1) + g.value(depth-1)
		}
		return "\x00" + g.scalar(codeSymbol8) + g.value(depth-1)
	case 7:
		if g.odd {
			code := g.oneOf([]byte{0x1d, 0x23, 0x24, 0x25, 0x26, 0x27, 0x2b, 0x2e})
			return section(code, g.fields(depth, composites[code]))
		}
	}
	return g.value(0)
}

func (g generator) section(kind byte) string {
	const depth, annotationKey = 3, "\xa3\xb3\x55"
	var value string
	switch kind {
	case sectionHeader:
		value = g.fields(depth, headerFields)
	case sectionProperties:
		value = g.fields(depth, propertiesFields)
	case sectionApplicationProperties:
		value = g.mapOf(depth, text)
	case sectionData:
		value = g.scalar(g.oneOf([]byte{codeBinary8, codeBinary32}))
	case sectionSequence:
		value = g.list(depth)
	case sectionValue:
		value = g.value(depth)
	case sectionAnnotations:
		count, content := g.entries(depth, annotationKey)
		if g.upTo(1) == 0 {
			count, content = count+2, content+sym(keyName)+g.scalar(codeString8)
		}
		value = g.compound(codeMap8, count+len(stampItems), content+strings.Join(stampItems, ""))
	default:
		value = g.mapOf(depth, annotationKey)
	}
	if g.rarely() {
		value = g.value(1)
	}
	if g.upTo(4) == 4 {
		return "\x00\x80" + be32(0) + be32(int(kind)) + value
	}
	return section(kind, value)
}

func (g generator) message() []byte {
	var message string
	body := g.oneOf([]byte{sectionData, sectionValue, sectionSequence})
	for kind := byte(sectionHeader); kind <= sectionFooter; kind++ {
		times := g.upTo(1)
		switch {
		case kind == sectionAnnotations, kind == body && body == sectionValue:
			times = 1
		case kind == body:
			times++
		case sectionData <= kind && kind <= sectionValue:
			times = 0
		}
		for range times {
			message += g.section(kind)
		}
		if extra := sectionHeader + byte(g.upTo(8)); extra != sectionAnnotations && g.rarely() {
			message += g.section(extra)
		}
	}
	return []byte(message)
}
