package decode

import (
	"fmt"
	"strings"
	"testing"
)

// typical is an event with a message id. A full one has a header, a key and three properties too.
func typical(size int, full bool) []byte {
	id, data := section(sectionProperties, listOf(str("0f8fad5b-d9cb-469f-a165-70867728950e"))), section(sectionData, sized(codeBinary8, strings.Repeat("x", size)))
	if !full {
		return []byte(stamped() + id + data)
	}
	properties := mapOf(str("type"), str("order.paid"), str("attempt"), "\x54\x01", str("tenant"), str("contoso"))
	return []byte(section(sectionHeader, listOf("\x41")) + stamped(sym(keyName), str("customer-7")) + id + section(sectionApplicationProperties, properties) + data)
}

// The SDK's conversion is private, so reference stands in for it.
func BenchmarkDecode(b *testing.B) {
	for _, c := range []struct {
		size int
		full bool
	}{{100, false}, {100, true}, {10_000, true}} {
		message := typical(c.size, c.full)
		for _, way := range []struct {
			name   string
			decode func() error
		}{
			{"SDK", func() error { _, err := reference(message); return err }},
			{"stamp+event", func() error { Event(message); _, err := ReadStamp(message); return err }},
			{"stamp", func() error { _, err := ReadStamp(message); return err }},
		} {
			b.Run(fmt.Sprintf("%dB/full=%t/%s", c.size, c.full, way.name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := way.decode(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
