package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/checkpointstore"
)

const (
	tableName = "baton_records"
	// format is the table's version. It is kept in the table's comment, which any role
	// can read and no DELETE removes.
	format        = 1
	formatComment = "baton format %d"
)

// createTable is one message, and so one transaction that no frozen client can leave open.
// The spare room in each page lets an update stay in it, with no new entry in the index.
var createTable = fmt.Sprintf(`create table `+tableName+` (
	name text collate "C" primary key,
	metadata jsonb not null,
	etag text not null,
	modified timestamptz not null
) with (fillfactor = 50);
comment on table `+tableName+` is '`+formatComment+`'`, format)

const describeTable = `select quote_ident(nspname) || '.' || quote_ident(relname), coalesce(obj_description(c.oid, 'pg_class'), ''),
	array(select p from unnest(array['SELECT', 'INSERT', 'UPDATE', 'DELETE']) p where not has_table_privilege(c.oid, p))
	from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = to_regclass('` + tableName + `')`

// table is what the catalog says. Its name is empty if there is none.
type table struct {
	name, comment string
	lacking       []string // rights
}

// open finds or creates the table, and checks that the store can work with it.
func (s *Store) open(ctx context.Context, pool *pgxpool.Pool) error {
	found, err := describe(ctx, pool)
	if err == nil && found.name == "" && !s.readOnly {
		found, err = create(ctx, pool)
	}
	if err != nil {
		return err
	}
	if err := found.check(s.readOnly); err != nil {
		return err
	}
	s.table = found.name
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		s.spent = tx
		_, err := tx.Exec(ctx, `select name || etag, metadata -> 'key', modified < now() from `+s.table+` limit 0`)
		if code := codeOf(err); code == undefinedColumn || code == undefinedFunction {
			return fmt.Errorf("the table %s is not Baton's: rename it, or put another schema first in search_path: %w", s.table, err)
		}
		if err != nil {
			return err
		}
		return tx.QueryRow(ctx, `select current_setting('role')`).Scan(&s.role)
	})
}

func describe(ctx context.Context, pool *pgxpool.Pool) (t table, err error) {
	err = pool.QueryRow(ctx, describeTable).Scan(&t.name, &t.comment, &t.lacking)
	if errors.Is(err, pgx.ErrNoRows) {
		return table{}, nil
	}
	return t, err
}

// create takes no lock: of those that race, one wins, and the others find its table.
func create(ctx context.Context, pool *pgxpool.Pool) (table, error) {
	_, createErr := pool.Exec(ctx, createTable)
	found, err := describe(ctx, pool)
	if found.name == "" && createErr != nil {
		return found, fmt.Errorf("creating the table %s, which a role that may create tables must do once: %w", tableName, createErr)
	}
	return found, err
}

func (t table) check(readOnly bool) error {
	version := format // a dump can leave comments out
	_, _ = fmt.Sscanf(t.comment, formatComment, &version)
	switch {
	case t.name == "":
		return &fault{checkpointstore.ErrNoContainer, errors.New("there is no table " + tableName + " on the search path: check the database and the schema, or start a processor, which creates it")}
	case version > format:
		return fmt.Errorf("the table %s has format %d, and this release of Baton knows only %d: upgrade it", t.name, version, format)
	case len(t.lacking) > 0 && (!readOnly || t.lacking[0] == "SELECT"):
		if readOnly {
			t.lacking = t.lacking[:1]
		}
		return &fault{checkpointstore.ErrAccessDenied, fmt.Errorf("the role lacks a right: GRANT %s ON %s to it", strings.Join(t.lacking, ", "), t.name)}
	}
	return nil
}
