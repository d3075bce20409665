package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/ehbaton/baton/internal/clean"
)

// byteSize is a number of bytes above zero. It stays zero until set, so the default
// stays with the code that uses it.
type byteSize int64

// byteUnits has those of Kubernetes too, which leaves out the B.
var byteUnits = map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}

func (b *byteSize) Type() string { return "size" }

func (b *byteSize) String() string {
	if *b == 0 {
		return ""
	}
	return strconv.FormatInt(int64(*b), 10)
}

func (b *byteSize) Set(text string) error {
	text = strings.TrimSuffix(strings.ToLower(clean.Value(text)), "b")
	number := strings.TrimRight(text, "kmgi")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if n *= byteUnits[text[len(number):]]; err != nil || strings.ContainsAny(number, "x_") || !(n >= 1 && n < 1<<62) {
		return errors.New("use a size above zero, such as 64MiB, 500MB or 1.5GiB")
	}
	*b = byteSize(n)
	return nil
}
