package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

// asLogin returns to the role that logged in, for one transaction. That role may be set up to
// switch to another on connecting, and the other role may neither watch nor end its sessions.
var asLogin = sql(`select set_config('role', 'none', true)`)

const labelled = ` from pg_stat_activity where datname = current_database() and application_name collate "C" between $1 and $2`

// label is the application_name of a partition's transactions, by which a successor
// finds them. The epoch has a fixed width, so that labels sort by it.
func (s *Store) label(record string, epoch int64) string {
	partition := sha256.Sum256([]byte(s.table + "/" + record))
	return fmt.Sprintf("baton %x %019d", partition[:12], epoch)
}

// evict ends the partition's open transactions up to an epoch, which it finds by their
// labels. A tenure does that before it fences the checkpoint and before OnStart, so a frozen
// owner's locks block its successor for no longer than its lease. A timeout on the server
// could not do this job: it would miss a client that froze in mid-statement, as in COPY, and
// would end a handler that is merely slow.
func (s *Store) evict(ctx context.Context, record string, epoch int64) error {
	ctx, cancel := context.WithTimeout(records.WithLane(ctx, records.PartitionLane), connectTimeout)
	defer cancel()
	const verb = "ending open transactions for"
	terminate := sql(`select pg_terminate_backend(pid)`+labelled, s.label(record, 0), s.label(record, epoch))
	_, err := call(ctx, s, verb, record, pgx.RowTo[bool], terminate)
	if codeOf(err) == lackingRight {
		_, err = call(ctx, s, verb, record, pgx.RowTo[bool], asLogin, terminate)
	}
	return err
}

// activity is what the server says of a transaction.
type activity int

const (
	unreachable activity = iota // the server did not answer
	working                     // it runs a statement, or waits for a lock or a standby
	awaitingClient
	gone
)

// activity asks on one of the store's own connections.
func (s *Store) activity(ctx context.Context, label string) activity {
	ctx, cancel := context.WithTimeout(records.WithLane(ctx, records.PartitionLane), firstPatience)
	defer cancel()
	awaiting, err := call(ctx, s, "watching", label, pgx.RowTo[bool], asLogin,
		sql(`select coalesce(wait_event in ('ClientRead', 'ClientWrite'), false)`+labelled, label, label))
	switch {
	case err != nil:
		return unreachable
	case len(awaiting) == 0:
		return gone
	case slices.Contains(awaiting, false):
		return working
	}
	return awaitingClient
}

// awaitServer reports whether the server answered before ctx ended.
func (s *Store) awaitServer(ctx context.Context) bool {
	for s.activity(ctx, s.label("", 0)) == unreachable {
		if !retry.Sleep(ctx, time.Second) {
			return false
		}
	}
	return true
}
