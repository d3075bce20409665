package postgres

import (
	"context"
	"regexp"
)

// The guard is a cursor that a COMMIT has to run, and that fails when it is run. So a COMMIT
// that a handler sends as SQL rolls back, where it would save the handler's writes with no
// checkpoint. The store's own commit closes the cursor first.
const (
	raiseGuard = `declare baton_guard no scroll cursor with hold for select current_setting('Baton refuses a COMMIT from the handler')`
	lowerGuard = `close all`
)

// blank is white space, and comments that have no other within them.
const blank = `\s|--[^\n\r]*(?:[\n\r]|\z)|/\*(?:[^*/]|/+[^*/]|\*+[^*/])*\*+/`

// preamble matches the SET, RESET and LOCK statements with which SQL begins. They can neither
// write nor commit, and they must come before the guard, which takes the transaction's
// snapshot: SET TRANSACTION would fail after it, and LOCK would come too late. It stops at
// anything that could hide the end of a statement.
var preamble = regexp.MustCompile(`(?i)\A(?:(?:` + blank + `)*(?:set|reset|lock)\s(?:` + blank + `|[^;'"$/-]|-\d|'[^;'\\]*'|"[^;"]*")*(?:;|\z))+(?:` + blank + `)*`)

// These match SQL that begins with a rollback. The guard would end with the transaction,
// and the statements after it could commit.
var (
	rollback            = regexp.MustCompile(`(?i)\A(?:` + blank + `|;)*(?:rollback|abort)\b`)
	rollbackToSavepoint = regexp.MustCompile(rollback.String() + `(?:` + blank + `|work|transaction)+to\b`)
)

// guardBefore puts the guard in its place before the handler's SQL is sent. A preamble
// that comes with other statements is run once ahead of them, and again with them.
func (t *transaction) guardBefore(ctx context.Context, texts ...string) error {
	if t.underWay {
		return nil
	}
	var ahead string
	alone := len(texts) > 0
	for _, text := range texts {
		found := preamble.FindString(text)
		if found != "" {
			ahead += found + "\n;"
		}
		if alone = found != "" && found == text; !alone {
			break
		}
	}
	if ahead != "" && t.guarded {
		// The guard came with BEGIN to save a round trip. Nothing has been done yet.
		if err := t.exec(ctx, "rollback; "+beginQuery(t.label)); err != nil {
			return err
		}
		t.guarded, t.hasPreamble = false, true
	}
	if alone {
		t.hasPreamble = true
		return nil
	}
	if !t.guarded {
		if err := t.exec(ctx, ahead+raiseGuard); err != nil {
			return err
		}
	}
	t.guarded, t.underWay, t.hasPreamble = true, true, t.hasPreamble || ahead != ""
	return nil
}
