package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ehbaton/baton/admin/internal/backup"
	"github.com/ehbaton/baton/internal/records"
)

// Export writes the group's checkpoints to w as JSON, and returns how many the store has.
// It reads only the store, and the group may be running. If some checkpoints are unreadable,
// it writes the others and returns an error that names them. A group that the store has no
// state for is refused with a [*RiskError], and nothing is written.
func (g *Group) Export(ctx context.Context, w io.Writer) (int, error) {
	snapshot, err := g.records.List(ctx)
	if err != nil {
		return 0, err
	}
	if err := g.checkKnown(snapshot); err != nil {
		return 0, err
	}
	checkpoints := slices.SortedFunc(maps.Values(snapshot.Checkpoints), func(a, b records.Checkpoint) int {
		return records.ComparePartitions(a.Partition, b.Partition)
	})
	return len(checkpoints), backup.Write(w, g.Path(), checkpoints)
}

// Backup is a file of checkpoints that has been read, for [Group.Import].
type Backup struct{ entries []backup.Entry }

// ReadBackup reads what [Group.Export] wrote, or the lease blobs of EventProcessorHost,
// of Azure Functions before extension 5, of azure-event-hubs-go v3 or of older Dapr.
// The text is UTF-8, or UTF-16 with a byte order mark. The name is for errors, which give the line.
func ReadBackup(name string, r io.Reader) (Backup, error) {
	entries, err := backup.Read(name, r)
	if err != nil {
		return Backup{}, err
	}
	return Backup{entries}, nil
}

// ImportOptions configures [Group.Import].
type ImportOptions struct {
	// Live allows a running group, as in [ResetOptions]. The default is to refuse one with
	// a [*LiveError].
	Live bool
	// Preview checks the call and says what it would do, but writes nothing. The default
	// is to write.
	Preview bool
}

// Import sets a group's checkpoints from backups, and writes none if any is wrong for the
// hub. Its result and its refusals are those of [Group.Reset], except that it accepts a
// group that the store has no state for. Nil options mean the defaults.
//
// To move a group to another store, stop its workers, export from the old store, import
// into the new one, and start the workers there.
func (g *Group) Import(ctx context.Context, backups []Backup, options *ImportOptions) (*Result, error) {
	var entries []backup.Entry
	for _, b := range backups {
		entries = append(entries, b.entries...)
	}
	originErr := g.checkOrigins(entries)
	entries, err := backup.Merge(entries)
	if err := errors.Join(originErr, err); err != nil {
		return nil, err
	}
	var moves []move
	for _, entry := range entries {
		m := move{Partition: entry.Partition, Checkpoint: entry.Checkpoint, Source: entry.Source}
		switch entry.Kind {
		case backup.Unset:
			g.notef("%s: partition %.40s has no position, and is left as it is", entry.Source, entry.Partition)
			continue
		case backup.Latest:
			g.notef("%s: partition %.40s is at @latest, which is taken as its end now", entry.Source, entry.Partition)
			m.Place = &Place{Kind: Latest}
		case backup.Stored:
		}
		moves = append(moves, m)
	}
	if len(moves) == 0 {
		return nil, errors.New("the input has no checkpoint to import")
	}
	hub, err := g.broker.Hub(ctx)
	if err != nil {
		return nil, err
	}
	p, err := g.plan(ctx, hub, moves, orZero(options).Live, false)
	if err != nil {
		return nil, err
	}
	return g.conclude(ctx, p, orZero(options).Preview)
}

// checkOrigins refuses another hub's export. Another namespace may be an alias of
// this one, so there the hub's creation time decides.
func (g *Group) checkOrigins(entries []backup.Entry) error {
	warned := false
	for _, entry := range entries {
		if entry.Hub != "" && !strings.EqualFold(entry.Hub, g.target.Name) {
			return fmt.Errorf("%s: the export is of event hub %.80q, not %q, and positions do not carry over between hubs", entry.Source, entry.Hub, g.target.Name)
		}
		if !warned && entry.Namespace != "" && !strings.EqualFold(entry.Namespace, g.target.Namespace) {
			g.notef("the export is from namespace %.80q, not %q: its positions hold only if that is the same event hub", entry.Namespace, g.target.Namespace)
			warned = true
		}
	}
	return nil
}
