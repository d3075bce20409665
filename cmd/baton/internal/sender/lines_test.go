package sender

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func collect(r io.Reader) (bodies []string, err error) {
	for l, err := range lines(r, maxLine) {
		if err != nil {
			return bodies, err
		}
		bodies = append(bodies, string(l.body))
	}
	return bodies, nil
}

func TestLinesAreTheSameHoweverTheyWereSaved(t *testing.T) {
	want := []string{"a ", "", "é"}
	for name, text := range map[string]string{
		"LF":                "a \n\né\n",
		"no last newline":   "a \n\né",
		"CRLF":              "a \r\n\r\né\r\n",
		"CR":                "a \r\ré\r",
		"joined with marks": "\uFEFFa \n\n\uFEFFé\n",
		"UTF-16LE":          "\xFF\xFEa\x00 \x00\r\x00\n\x00\n\x00\xE9\x00",
		"UTF-16BE":          "\xFE\xFF\x00a\x00 \x00\n\x00\n\x00\xE9",
	} {
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got, err := collect(r); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		}
	}
}

func TestOtherBytesAreContent(t *testing.T) {
	for text, want := range map[string][]string{"": nil, "x": {"x"}, "\xE9\x00\x01\na\rb": {"\xE9\x00\x01", "a\rb"}} {
		if got, err := collect(strings.NewReader(text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestALineThatCannotBeReadWholeIsNotYielded(t *testing.T) {
	for want, rest := range map[string]io.Reader{
		"reading line 2: bad disk": iotest.ErrReader(errors.New("bad disk")),
		"line 2 is too large":      strings.NewReader(strings.Repeat("x", maxLine)),
	} {
		got, err := collect(io.MultiReader(strings.NewReader("a\nb"), rest))
		if err == nil || !strings.Contains(err.Error(), want) || !slices.Equal(got, []string{"a"}) {
			t.Errorf("got %d lines and %v, want one and %q", len(got), err, want)
		}
	}
}

func TestHalfASurrogatePairInUTF16IsReplaced(t *testing.T) {
	const before, after = "\xFF\xFE{\x00\"\x00b\x00o\x00d\x00y\x00\"\x00:\x00\"\x00", "\"\x00}\x00"
	for _, c := range []struct {
		format      Format
		units, want string
	}{
		{JSON, "\x3D\xD8\x00\xDE\xFD\xFF", "\U0001F600\uFFFD"},
		{JSON, "\x3D\xD8", "\uFFFD"},
		{JSON, "\x00\xDE", "\uFFFD"},
		{Text, "\x3D\xD8", "{\"body\":\"\uFFFD\"}"},
	} {
		var got string
		var failure error
		for e, err := range (Options{Format: c.format}).events(iotest.OneByteReader(strings.NewReader(before+c.units+after)), maxLine) {
			if failure = err; err == nil {
				got = string(e.Message.Body.Data[0])
			}
		}
		if got != c.want || failure != nil {
			t.Errorf("%q: got %q, %v", c.units, got, failure)
		}
	}
}

func TestWideTextThatIsNotDecodedIsRefusedUnlessItIsForcedAsBytes(t *testing.T) {
	for name, text := range map[string]string{
		"UTF-16LE, with no mark": "{\x00}\x00",
		"UTF-16BE, with no mark": "\x00{\x00}",
		"UTF-32LE":               "\xFF\xFE\x00\x00{\x00\x00\x00}\x00\x00\x00",
		"UTF-32BE":               "\x00\x00\xFE\xFF\x00\x00\x00{\x00\x00\x00}",
	} {
		for _, o := range []Options{{}, {Format: Text}, {Format: JSON}, {Format: JSON, Force: true}, {Force: true}} {
			var sent int
			var failure error
			for _, err := range o.events(strings.NewReader(text), maxLine) {
				if failure = err; err == nil {
					sent++
				}
			}
			refused := sent == 0 && strings.Contains(fmt.Sprint(failure), "zero byte")
			if forced := o.Force && o.Format != JSON; forced && sent != 1 || !forced && !refused {
				t.Errorf("%s with %+v: got %d events and %v", name, o, sent, failure)
			}
		}
	}
}
