//go:build linux

package main

import (
	"os"
	"sync"

	"github.com/ehbaton/baton/internal/eventjson"
)

var lineBuffers = sync.Pool{New: func() any { return new([]byte) }}

// printBatch writes the lines of baton consume with one call. It shares the
// command's encoder, so that the comparison is of all the rest.
func printBatch(partition string, events []*event) {
	buffer := lineBuffers.Get().(*[]byte)
	defer lineBuffers.Put(buffer)
	lines := (*buffer)[:0]
	for _, e := range events {
		lines = eventjson.Append(lines, partition, e)
	}
	*buffer = lines
	_, _ = os.Stdout.Write(lines) // the benchmark fails if a line is missing
}
