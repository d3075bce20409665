package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ehbaton/baton/internal/records"
)

func readExport(source string, o *object) ([]Entry, error) {
	format, version := o.text("format"), o.text("version")
	namespace, hub := o.text("namespace"), o.text("hub")
	var items []json.RawMessage
	var err error
	switch {
	case o.err != nil:
		err = o.err
	case !strings.EqualFold(format, formatName):
		err = fmt.Errorf(`"format" is %.40q, but an export has %q`, format, formatName)
	case version != strconv.Itoa(formatVersion):
		err = fmt.Errorf("the export's version is %.20q, but this baton reads version %d: use the one that wrote it, or a newer one", version, formatVersion)
	case !o.has("checkpoints") || json.Unmarshal(o.values["checkpoints"], &items) != nil:
		err = errors.New(`"checkpoints" must be an array`)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return readEach(source, "checkpoint", items, func(source string, item json.RawMessage) ([]Entry, error) {
		checkpoint, err := readCheckpoint(item)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		return []Entry{{Checkpoint: checkpoint, Namespace: namespace, Hub: hub, Source: source}}, nil
	})
}

func readCheckpoint(item json.RawMessage) (records.Checkpoint, error) {
	o, err := parseObject(item)
	if err != nil {
		return records.Checkpoint{}, err
	}
	c := records.Checkpoint{Partition: o.partition("partition"), Position: o.position("sequence"), StartTime: o.time("start_time"), HubCreated: o.time("hub_created")}
	switch {
	case o.err != nil:
		return c, o.err
	case o.text("sequence") == "":
		return c, errors.New(`"sequence" is missing: use -1 if it is unknown`)
	case !c.StartTime.IsZero() && c.Position != records.Beginning:
		return c, errors.New(`there is both a position and a "start_time": keep one`)
	}
	return c, nil
}

// readLease reads the blob of EventProcessorHost or an old Functions extension,
// which has the position at its top, or of azure-event-hubs-go v3 or an old Dapr,
// which has it under "checkpoint".
func readLease(lease *object) (Entry, error) {
	entry := Entry{Checkpoint: records.Checkpoint{Partition: lease.partition("PartitionId"), Position: records.Beginning}}
	if lease.err != nil {
		return entry, lease.err
	}
	o := lease
	switch nested := lease.values["checkpoint"]; {
	case string(nested) == "null":
		entry.Kind = Unset
		return entry, nil
	case nested != nil:
		var err error
		if o, err = parseObject(nested); err != nil {
			return entry, fmt.Errorf(`"checkpoint": %w`, err)
		}
	}
	position := o.position("SequenceNumber")
	// Where these processors have no position they write sequence number 0. Taking
	// that for a checkpoint would skip the first event.
	switch offset := strings.ToLower(o.text("offset")); {
	case o.err != nil:
		return entry, o.err
	case !o.has("offset") && !o.has("sequencenumber"):
		return entry, errors.New(`the lease has neither "Offset" nor "checkpoint"`)
	case position.Offset != "":
		if position.SequenceNumber == 0 && offset != "0" {
			position.SequenceNumber = -1 // the first event is at offset 0, so it was never set
		}
		entry.Position = position
	case offset == "@latest":
		entry.Kind = Latest
	case offset == "-1":
	case position.SequenceNumber > 0:
		entry.Position = position
	default:
		entry.Kind = Unset
	}
	return entry, nil
}
