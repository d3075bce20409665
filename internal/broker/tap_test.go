package broker

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

type replayed struct {
	net.Conn
	io.Reader
}

func (s replayed) Read(p []byte) (int, error) { return s.Reader.Read(p) }

func frame(channel uint16, code byte, payload string, fields ...string) string {
	list := strings.Join(fields, "")
	body := "\x00\x53" + string(code) + "\xc0" + string([]byte{byte(len(list) + 1), byte(len(fields))}) + list + payload
	header := append(binary.BigEndian.AppendUint32(nil, uint32(frameHeader+len(body))), 2, 0)
	return string(binary.BigEndian.AppendUint16(header, channel)) + body
}

func transfer(channel uint16, payload, more, aborted string) string {
	return frame(channel, transferFrame, payload, "\x43", "\x52\x01", "\xa0\x01t", "\x43", "\x41", more, "\x40", "\x00\x53\x24\x45", "\x40", aborted)
}

// conversation has the events of link "events" on channel 1, and another link's replies.
func conversation(events ...string) string {
	const yes, no = "\x56\x01", "\x42"
	return "AMQP\x00\x01\x00\x00" + frame(0, openFrame, "", "\xa1\x00", "\x40", "\x40", "\x60\x00\x09") + "\x00\x00\x00\x08\x02\x00\x00\x00" +
		frame(1, attachFrame, "", "\xb1\x00\x00\x00\x06events") + frame(2, attachFrame, "", "\xa1\x07replies") +
		transfer(1, events[0], no, no) + transfer(1, events[1], "\x41", no) + transfer(2, "reply", no, no) + transfer(1, events[2], no, no) +
		transfer(1, events[3], yes, no) + transfer(1, "", no, yes) + transfer(1, events[4], no, no) +
		frame(1, endFrame, "") + transfer(1, "a later session's", no, no)
}

func readThroughTap(from io.Reader) (*tap, *inbox, []byte, error) {
	t, in := &tap{waits: &longestWait{}}, &inbox{}
	t.listen(replayed{Reader: from})
	t.expected.Store("events", in)
	passed, err := io.ReadAll(t)
	return t, in, passed, err
}

func TestTheTapKeepsEventsFromTheLibraryAndPassesAllElse(t *testing.T) {
	for _, cutUp := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		tap, in, passed, err := readThroughTap(cutUp(strings.NewReader(conversation("one", "tw", "o", "aborted", "three"))))
		if want := conversation("", "", "", "", ""); err != nil || !reflect.DeepEqual(byChannel(passed), byChannel([]byte(want))) {
			t.Errorf("got %q, %v\nwant %q", passed, err, want)
		}
		if got := string(bytes.Join(bytesOf(in), []byte(" "))); got != "one two three" || string(in.events[1].tag) != "t" || tap.channels() != 10 {
			t.Errorf("got the events %q, and %d channels", got, tap.channels())
		}
	}
}

func FuzzTheTapPassesWholeFramesHoweverItsInputIsCut(f *testing.F) {
	whole := conversation("one", "tw", "o", "aborted", "three")
	for _, seed := range []string{
		whole, whole[:len(whole)-3], "\xff\xff\xff\xff\x02\x00\x00\x00", "\x00\x00\x00\x00\x02\x00\x00\x00", "\x00\x00\x00\x09\xff\x00\x00\x00\x00",
		frame(0, transferFrame, "", strings.Repeat("\x00", 200)), frame(0, attachFrame, "", "\xb1\xff\xff\xff\xff"), frame(0, attachFrame, "", "\x00\x40\x40"),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		_, in, passed, _ := readThroughTap(bytes.NewReader(input))
		kept := slices.Concat(bytesOf(in)...)
		for _, frames := range byChannel(passed) {
			kept = append(kept, frames...)
		}
		if len(kept) > len(input) {
			t.Errorf("%d bytes became %d", len(input), len(kept))
		}
		_, again, slowly, _ := readThroughTap(iotest.OneByteReader(bytes.NewReader(input)))
		if !reflect.DeepEqual(byChannel(slowly), byChannel(passed)) || !reflect.DeepEqual(bytesOf(again), bytesOf(in)) {
			t.Errorf("byte by byte, it gives %q and %q, and not %q and %q", slowly, bytesOf(again), passed, bytesOf(in))
		}
	})
}

func bytesOf(in *inbox) (events [][]byte) {
	for _, m := range in.events {
		events = append(events, m.Bytes)
	}
	return events
}

func TestABufferThatIsUsedAgainFitsAndWastesAtMostAnEighth(t *testing.T) {
	for size := smallestReused - 1; size < 1<<20; size += size/50 + 1 {
		want := bytes.Repeat([]byte{byte(size)}, size)
		m := newMessage(nil, want[:size/2], want[size/2:])
		if !bytes.Equal(m.Bytes, want) || cap(m.Bytes) > size+size/8 || m.buffer != nil && cap(*m.buffer) < size {
			t.Fatalf("%d bytes came back as %d, in %d", size, len(m.Bytes), cap(m.Bytes))
		}
		m.Release()
	}
}

// byChannel leaves out empty frames. It panics on a frame that is not whole.
func byChannel(frames []byte) map[string]string {
	sorted := map[string]string{}
	for ; len(frames) > 0; frames = frames[frameSize(frames):] {
		if frame := string(frames[:frameSize(frames):len(frames)]); frame != emptyFrame {
			sorted[frame[6:frameHeader]] += frame
		}
	}
	return sorted
}
