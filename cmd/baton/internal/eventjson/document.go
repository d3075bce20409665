package eventjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// maxDepth bounds how deeply a line's objects and arrays nest. It lets through any
	// line that Append writes, so that a value that is too deep is refused by its name.
	maxDepth = 250
	// maxValues bounds the values in them, and maxNames those that have a name. They are about
	// what an event of 1 MiB can hold. Reading one takes a hundred times its size in memory.
	maxValues, maxNames = 1 << 20, 1 << 18
)

// document is a line's JSON. A number is a json.Number, so that it stays exact.
type document struct {
	fields map[string]any
	// body is the text of that field, for one that is not a string.
	body []byte
}

// readDocument refuses what package json would quietly repair or drop.
func readDocument(line []byte) (document, error) {
	switch {
	case bytes.Contains(line, []byte{0}):
		return document{}, errors.New("it has a zero byte, as UTF-32 and UTF-16 without a byte order mark do: save the file as UTF-8")
	case !utf8.Valid(line):
		return document{}, errors.New("it is not UTF-8, or has a broken character: save the file as UTF-8, and put a binary body in body_base64")
	case !bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")):
		return document{}, errors.New(`it is not a JSON object such as {"body":"text"}; jq -c '.[]' makes lines of an array`)
	}
	if values, names := countValues(line); values > maxValues || names > maxNames {
		return document{}, fmt.Errorf("it is too large for an event: it has over %d values, or over %d with a name", maxValues, maxNames)
	}
	r := documentReader{Decoder: json.NewDecoder(bytes.NewReader(line)), line: line}
	r.UseNumber()
	value, err := r.value(0)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return document{}, fmt.Errorf("it is not valid JSON: %w", err)
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return document{}, errors.New("its JSON is cut short: an event must be whole and on one line, as jq -c writes it")
	case err != nil:
		return document{}, err
	case len(bytes.TrimSpace(line[r.InputOffset():])) > 0:
		return document{}, errors.New("something follows its JSON object: give each event a line of its own, with no comma")
	case hasLoneSurrogate(line):
		return document{}, errors.New(`it has half of a \u surrogate pair, which is no character`)
	}
	fields, _ := value.(map[string]any)
	return document{fields, r.body}, nil
}

type documentReader struct {
	*json.Decoder
	line, body []byte
}

func (r *documentReader) value(depth int) (any, error) {
	token, err := r.Token()
	switch {
	case err != nil:
		return nil, err
	case depth > maxDepth:
		return nil, fmt.Errorf("its values nest more than %d deep", maxDepth)
	case token == json.Delim('{'):
		return r.object(depth)
	case token != json.Delim('['):
		return token, nil
	}
	list := []any{}
	for r.More() {
		element, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		list = append(list, element)
	}
	_, err = r.Token()
	return list, err
}

func (r *documentReader) object(depth int) (any, error) {
	members := map[string]any{}
	for r.More() {
		token, err := r.Token()
		if err != nil {
			return nil, err
		}
		name, _ := token.(string)
		if _, twice := members[name]; twice {
			return nil, fmt.Errorf("it has %.40q twice", name)
		}
		start := r.InputOffset()
		if members[name], err = r.value(depth + 1); err != nil {
			return nil, err
		}
		if depth == 0 && name == "body" {
			r.body = bytes.TrimLeft(r.line[start:r.InputOffset()], ": \t\r\n")
		}
	}
	_, err := r.Token()
	return members, err
}

// countValues counts the members of a line's objects and arrays without building them.
// An empty one counts as having one.
func countValues(line []byte) (values, names int) {
	quoted := false
	for i := 0; i < len(line); i++ {
		switch line[i] {
		case '\\':
			i++
		case '"':
			quoted = !quoted
		case ',', '[', '{':
			if !quoted {
				values++
			}
		case ':':
			if !quoted {
				names++
			}
		}
	}
	return values, names
}

// hasLoneSurrogate takes valid JSON.
func hasLoneSurrogate(line []byte) bool {
	for {
		_, escape, found := bytes.Cut(line, []byte(`\`))
		if !found {
			return false
		}
		line = escape[1:]
		if first := escapedUnit(escape); utf16.IsSurrogate(first) {
			next, escaped := bytes.CutPrefix(escape[len("uD83D"):], []byte(`\`))
			if !escaped || utf16.DecodeRune(first, escapedUnit(next)) == utf8.RuneError {
				return true
			}
			line = next
		}
	}
}

// escapedUnit reads what follows a backslash in valid JSON. It returns zero unless that is uXXXX.
func escapedUnit(escape []byte) rune {
	if escape[0] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(escape[1:5]), 16, 16)
	return rune(unit)
}
