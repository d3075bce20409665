package backup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/internal/clean"
	"github.com/ehbaton/baton/internal/records"
)

// object is a JSON object whose keys match in any letter case, with or without
// underscores. Its getters keep their first failure in err.
type object struct {
	values map[string]json.RawMessage
	err    error
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func plainKey(key string) string { return separators.Replace(strings.ToLower(key)) }

// parseObject takes valid JSON. Unmarshal would let the last of two equal keys win.
func parseObject(document json.RawMessage) (*object, error) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	if first, err := decoder.Token(); err != nil || first != json.Delim('{') {
		return nil, errors.New("expected a JSON object")
	}
	o := &object{values: map[string]json.RawMessage{}}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		key := fmt.Sprint(token)
		if o.has(key) {
			return nil, fmt.Errorf("%.40q is given twice", key)
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		o.values[plainKey(key)] = value
	}
	return o, nil
}

func (o *object) has(key string) bool { return o.values[plainKey(key)] != nil }

func (o *object) fail(err error) { o.err = cmp.Or(o.err, err) }

// text returns a string or a number as written, and nothing for null or an absent key.
func (o *object) text(key string) string {
	value := o.values[plainKey(key)]
	var text string
	if value == nil || json.Unmarshal(value, &text) == nil {
		return strings.TrimSpace(text)
	}
	var number json.Number
	if json.Unmarshal(value, &number) != nil {
		o.fail(fmt.Errorf("%q must be a string or a number", key))
	}
	// Tools that hold every number as a float write 42 as 42.0.
	return strings.TrimSuffix(number.String(), ".0")
}

func (o *object) partition(key string) string {
	id := o.text(key)
	if id == "" {
		o.fail(fmt.Errorf("%q is missing or empty", key))
	}
	return id
}

func (o *object) time(key string) time.Time {
	text := o.text(key)
	t, err := clean.Time(text)
	if err != nil && text != "" {
		o.fail(fmt.Errorf("%q: %w", key, err))
	}
	return t
}

// position is stricter than the processor, which makes do with one sound part:
// a file can be mended, and if its offset or sequence number is garbled, the other may be wrong too.
func (o *object) position(sequenceKey string) records.Position {
	offset, sequence := o.text("offset"), cmp.Or(o.text(sequenceKey), "-1")
	n, err := strconv.ParseInt(sequence, 10, 64)
	if err != nil || n < -1 {
		o.fail(fmt.Errorf("%q is %.40q, not a whole number from -1", sequenceKey, sequence))
	}
	position, err := records.ParsePosition(offset, "")
	if err != nil || !plausibleOffset(position.Offset) {
		o.fail(fmt.Errorf(`"offset" is %.40q, which is not an offset`, offset))
	}
	position.SequenceNumber = n
	return position
}

// plausibleOffset refuses what a number turns into on its way through other
// tools: a negative, a fraction, an exponent or groups of digits. Anything else
// may be a geo-replicated hub's offset, which is opaque.
func plausibleOffset(offset string) bool {
	if strings.Trim(offset, "0123456789") == "" {
		return true
	}
	_, err := strconv.ParseFloat(strings.ReplaceAll(offset, ",", ""), 64)
	return err != nil
}
