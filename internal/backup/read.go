package backup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/textfile"
)

// maxFile is far above the export of the largest hub.
const maxFile = 16 << 20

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
	data, err := io.ReadAll(io.LimitReader(textfile.Decode(r), maxFile+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case len(data) > maxFile:
		return nil, fmt.Errorf("%s is over %d MiB, which is too large for a file of checkpoints", name, maxFile>>20)
	}
	// Joining files leaves a mark at the start of each.
	data = bytes.ReplaceAll(data, []byte(textfile.BOM), nil)
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, fmt.Errorf("%s is empty", name)
	}
	source := func(offset int64) string {
		return fmt.Sprintf("%s:%d", name, 1+bytes.Count(data[:offset], []byte("\n")))
	}

	var entries []Entry
	var errs []error
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		began := decoder.InputOffset()
		var document json.RawMessage
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return entries, errors.Join(errs...)
		case err != nil:
			// A decoder's offsets leave out some white space. Unmarshal's are exact.
			at := int64(len(data))
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[began:], &document)); ok {
				at = began + max(0, syntax.Offset-1)
			}
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = errors.New("the file is cut short")
			}
			return nil, errors.Join(append(errs, fmt.Errorf("%s: not valid JSON: %w", source(at), err))...)
		}
		where := source(decoder.InputOffset() - int64(len(document)))
		found, err := readDocument(where, document)
		entries, errs = append(entries, found...), append(errs, err)
	}
}

func readDocument(source string, document json.RawMessage) ([]Entry, error) {
	var items []json.RawMessage
	if document[0] == '[' && json.Unmarshal(document, &items) == nil {
		return readEach(source, "item", items, readObject)
	}
	return readObject(source, document)
}

// readEach reports every item that is wrong.
func readEach(source, noun string, items []json.RawMessage, read func(string, json.RawMessage) ([]Entry, error)) ([]Entry, error) {
	var entries []Entry
	var errs []error
	for i, item := range items {
		found, err := read(fmt.Sprintf("%s, %s %d", source, noun, i+1), item)
		entries, errs = append(entries, found...), append(errs, err)
	}
	return entries, errors.Join(errs...)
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
	var errs []error
	for _, entry := range entries {
		i := slices.IndexFunc(merged, func(e Entry) bool { return e.Partition == entry.Partition })
		switch {
		case i < 0:
			merged = append(merged, entry)
		case merged[i].Kind != entry.Kind || merged[i].Position != entry.Position || !merged[i].StartTime.Equal(entry.StartTime):
			errs = append(errs, fmt.Errorf("partition %s has two different positions, at %s and at %s: keep one", entry.Partition, merged[i].Source, entry.Source))
		}
	}
	return merged, errors.Join(errs...)
}
