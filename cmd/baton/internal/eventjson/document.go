package eventjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"
)

// maxDepth bounds how deeply a line's objects and arrays nest.
const maxDepth = 200

// document is a line's JSON. A number is a json.Number, so that it stays exact.
type document struct {
	fields map[string]any
	// body is the text of that field, for one that is not a string.
	body []byte
}

// readDocument refuses what package json would quietly repair or drop.
func readDocument(line []byte) (document, error) {
	switch {
	case !utf8.Valid(line):
		return document{}, errors.New("it is not UTF-8, or has a broken character: save the file as UTF-8, and put a binary body in body_base64")
	case !bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")):
		return document{}, errors.New(`it is not a JSON object such as {"body":"text"}; jq -c '.[]' makes lines of an array`)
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

// escapes matches a surrogate pair, half of one in its group, or any other escape.
var escapes = regexp.MustCompile(`\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F])|.)`)

func hasLoneSurrogate(line []byte) bool {
	if !bytes.Contains(line, []byte(`\ud`)) && !bytes.Contains(line, []byte(`\uD`)) {
		return false
	}
	for _, match := range escapes.FindAllSubmatchIndex(line, -1) {
		if match[2] >= 0 {
			return true
		}
	}
	return false
}
