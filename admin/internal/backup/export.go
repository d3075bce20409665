// Package backup writes a group's checkpoints as a JSON file, and reads that
// file and the lease blobs of older processors. Every later release must still
// read what this one writes.
package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ehbaton/baton/internal/records"
)

const (
	formatName = "baton-checkpoints"
	// formatVersion rises only for a change that an older reader would misread.
	formatVersion = 1
)

type exportFile struct {
	Format        string             `json:"format"`
	Version       int                `json:"version"`
	Namespace     string             `json:"namespace"`
	Hub           string             `json:"hub"`
	ConsumerGroup string             `json:"consumer_group"`
	Checkpoints   []exportCheckpoint `json:"checkpoints"`
}

type exportCheckpoint struct {
	Partition  string    `json:"partition"`
	Sequence   int64     `json:"sequence"`
	Offset     string    `json:"offset,omitempty"`
	StartTime  time.Time `json:"start_time,omitzero"`
	HubCreated time.Time `json:"hub_created,omitzero"`
}

// Write exports the checkpoints of the group at "namespace/hub/group". It leaves
// out those that are unreadable, and then fails naming them.
func Write(w io.Writer, path string, checkpoints []records.Checkpoint) error {
	file := exportFile{Format: formatName, Version: formatVersion, Checkpoints: []exportCheckpoint{}}
	file.Namespace, path, _ = strings.Cut(path, "/")
	file.Hub, file.ConsumerGroup, _ = strings.Cut(path, "/")
	var omitted []error
	for _, c := range checkpoints {
		if c.Unreadable != nil {
			omitted = append(omitted, fmt.Errorf("partition %.40s is left out of the export: %w", c.Partition, c.Unreadable))
			continue
		}
		file.Checkpoints = append(file.Checkpoints, exportCheckpoint{
			Partition: c.Partition, Sequence: c.SequenceNumber, Offset: c.Offset, StartTime: c.StartTime.UTC(), HubCreated: c.HubCreated.UTC(),
		})
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return errors.Join(encoder.Encode(file), errors.Join(omitted...))
}
