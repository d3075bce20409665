package backup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ehbaton/baton/internal/records"
)

// Each bound is far above the export of the largest hub.
const (
	maxFile       = 4 << 20
	maxPartitions = 4096
)

// Kind says what an [Entry] asks for.
type Kind int

// The kinds of entry.
const (
	Stored Kind = iota // its checkpoint
	Latest             // the partition's end
	Unset              // nothing: the old processor never saved a position
)

// Entry is what a file says about one partition.
type Entry struct {
	// Checkpoint has the partition, and for [Stored] whatever else the file gave.
	records.Checkpoint
	Kind Kind
	// Namespace and Hub are known only for an export.
	Namespace, Hub string
	// Source is the file's name and line.
	Source string
}

// Read returns the entries of a file that has one or more JSON documents, each
// an export, a lease or an array of those.
func Read(name string, r io.Reader) ([]Entry, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFile+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case len(data) > maxFile:
		return nil, fmt.Errorf("%s is over %d MiB, which is too large for a file of checkpoints", name, maxFile>>20)
	case !utf8.Valid(data):
		return nil, fmt.Errorf("%s is not UTF-8: save it as UTF-8", name)
	case bytes.Contains(data, []byte{0}):
		return nil, fmt.Errorf("%s has a zero byte, as UTF-32 and UTF-16 without a byte order mark do: save it as UTF-8", name)
	}
	// Joining files leaves a mark at the start of each.
	data = bytes.ReplaceAll(data, []byte("\uFEFF"), nil)
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, fmt.Errorf("%s is empty", name)
	}
	// Offsets only rise, so each byte is counted once.
	line, counted := 1, int64(0)
	source := func(offset int64) string {
		line, counted = line+bytes.Count(data[counted:offset], []byte("\n")), offset
		return fmt.Sprintf("%s:%d", name, line)
	}

	var entries []Entry
	var errs problems
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		began := decoder.InputOffset()
		var document json.RawMessage
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return entries, errs.err()
		case err != nil:
			// A decoder's offsets leave out some white space. Unmarshal's are exact.
			at := int64(len(data))
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[began:], &document)); ok {
				at = began + max(0, syntax.Offset-1)
			}
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = errors.New("the file is cut short")
			}
			errs.add(fmt.Errorf("%s: not valid JSON: %w", source(at), err))
			return nil, errs.err()
		}
		where := source(decoder.InputOffset() - int64(len(document)))
		found, err := readDocument(where, document)
		if entries = append(entries, found...); !errs.add(err) {
			return nil, errs.err()
		}
	}
}

func readDocument(source string, document json.RawMessage) ([]Entry, error) {
	var items []json.RawMessage
	if document[0] == '[' && json.Unmarshal(document, &items) == nil {
		return readEach(source, "item", items, readObject)
	}
	return readObject(source, document)
}

// readEach goes on past an item that is wrong.
func readEach(source, noun string, items []json.RawMessage, read func(string, json.RawMessage) ([]Entry, error)) ([]Entry, error) {
	var entries []Entry
	var errs problems
	for i, item := range items {
		found, err := read(fmt.Sprintf("%s, %s %d", source, noun, i+1), item)
		if entries = append(entries, found...); !errs.add(err) {
			break
		}
	}
	return entries, errs.err()
}

func readObject(source string, document json.RawMessage) ([]Entry, error) {
	o, err := parseObject(document)
	switch {
	case err != nil:
	case o.has("format") || o.has("checkpoints"):
		return readExport(source, o)
	case o.has("partitionid"):
		var entry Entry
		if entry, err = readLease(o); err == nil {
			entry.Source = source
			return []Entry{entry}, nil
		}
	default:
		err = errors.New(`this is neither an export, which has "format", nor an older processor's lease, which has "PartitionId"`)
	}
	return nil, fmt.Errorf("%s: %w", source, err)
}

// Merge drops repeated entries, and refuses those that disagree.
func Merge(entries []Entry) ([]Entry, error) {
	var merged []Entry
	var errs problems
	first := map[string]Entry{}
	for _, entry := range entries {
		var err error
		switch other, repeated := first[entry.Partition]; {
		case !repeated && len(merged) == maxPartitions:
			return nil, fmt.Errorf("%s: the input names more than %d partitions, which no event hub has", entry.Source, maxPartitions)
		case !repeated:
			merged, first[entry.Partition] = append(merged, entry), entry
		case other.Kind != entry.Kind || other.Position != entry.Position || !other.StartTime.Equal(entry.StartTime):
			err = fmt.Errorf("partition %.40s has two different positions, at %s and at %s: keep one", entry.Partition, other.Source, entry.Source)
		}
		if !errs.add(err) {
			break
		}
	}
	return merged, errs.err()
}
