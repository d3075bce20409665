package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ehbaton/baton/internal/clean"
)

// byteSize is a number of bytes above zero. It stays zero until set, so the default
// stays with the code that uses it.
type byteSize int64

func (b *byteSize) Type() string { return "size" }

func (b *byteSize) String() string {
	if *b == 0 {
		return ""
	}
	return strconv.FormatInt(int64(*b), 10)
}

func (b *byteSize) Set(text string) error {
	// The library drops commas, so 1,5GB would be ten times what was meant.
	n, err := humanize.ParseBytes(clean.Value(text))
	if err != nil || strings.Contains(text, ",") || n < 1 || n >= 1<<62 {
		return errors.New("use a size above zero, such as 64MiB, 500MB or 1.5GiB")
	}
	*b = byteSize(n)
	return nil
}
