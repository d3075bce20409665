package sender

import (
	"bytes"
	"encoding/binary"
	"net"
	"sync"
)

// tally counts what is written to a hub's sockets. The SDK's errors do not say whether a
// batch left, and when a link is detached the SDK sends the batch again and reports
// success, even with retries off. Only the count shows that a batch went unanswered.
type tally struct {
	mu      sync.Mutex
	batches int
	// beforeAttach is what batches was when a link was last attached.
	beforeAttach int
	sockets      []net.Conn
}

func (t *tally) read() (batches, beforeAttach int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.batches, t.beforeAttach
}

// watch returns the socket, with its writes counted.
func (t *tally) watch(socket net.Conn) net.Conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sockets = append(t.sockets, socket)
	return &watched{Conn: socket, tally: t}
}

// cut closes the sockets, so that no batch can leave after the next read.
func (t *tally) cut() {
	t.mu.Lock()
	sockets := t.sockets
	t.sockets = nil
	t.mu.Unlock()
	for _, socket := range sockets {
		_ = socket.Close() // it is given up either way
	}
}

// These are from part 2 of AMQP 1.0, but for the message format, which is Event Hubs'.
const (
	frameHeader = 8
	attachFrame = "\x00\x53\x12"
	// A transfer's fields are a list. Its handle, id and tag come before its format.
	transferFrame = "\x00\x53\x14"
	batchFormat   = "\x70\x80\x01\x37\x00"
	// frameHead is enough of a frame to reach that format.
	frameHead = 96
)

// note counts a frame by its first bytes.
func (t *tally) note(head []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	body := head[min(len(head), 4*int(head[4])):]
	if bytes.HasPrefix(body, []byte(attachFrame)) {
		t.beforeAttach = t.batches
	} else if list, ok := bytes.CutPrefix(body, []byte(transferFrame)); ok && bytes.Contains(fieldsOf(list), []byte(batchFormat)) {
		t.batches++
	}
}

// fieldsOf leaves out what follows a list, which in a transfer is the user's data.
func fieldsOf(list []byte) []byte {
	const list8, list32 = 0xC0, 0xD0
	switch {
	case len(list) > 1 && list[0] == list8:
		return list[:min(len(list), 2+int(list[1]))]
	case len(list) > 4 && list[0] == list32:
		return list[:min(len(list), 5+int(binary.BigEndian.Uint32(list[1:])))]
	}
	return nil
}

// watched is a socket that finds the frames in what one goroutine writes to it.
type watched struct {
	net.Conn
	tally *tally
	head  []byte // the start of the current frame
	skip  int    // how much is left of a frame that has been counted
}

// Write counts first, since a write that fails may have arrived.
func (w *watched) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if w.skip > 0 {
			n := min(w.skip, len(rest))
			w.skip, rest = w.skip-n, rest[n:]
			continue
		}
		w.head, rest = append(w.head, rest[0]), rest[1:]
		if len(w.head) < frameHeader {
			continue
		}
		if size := int(binary.BigEndian.Uint32(w.head)); bytes.HasPrefix(w.head, []byte("AMQP")) {
			w.head = w.head[:0] // a greeting, and no frame
		} else if len(w.head) >= min(size, frameHead) {
			w.tally.note(w.head)
			w.head, w.skip = w.head[:0], size-len(w.head)
		}
	}
	return w.Conn.Write(data)
}
