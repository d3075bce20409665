package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"
)

var errUnread = errors.New("interrupted while standard output is not being read")

// output is standard output. After a signal it gives up on a write that does not
// end, which would otherwise keep the process alive.
type output struct {
	direct io.Writer
	stop   context.Context
}

func (o output) Write(data []byte) (int, error) {
	data = bytes.Clone(data) // the write may outlive this call
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = o.direct.Write(data)
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-o.stop.Done():
	}
	select {
	case err := <-done:
		return n, err
	case <-time.After(readerPatience):
		return 0, errUnread
	}
}
