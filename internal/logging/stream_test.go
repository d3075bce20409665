package logging

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"
)

func TestLinesThatStandardErrorDoesNotTakeAreCountedAndOwnedUpTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lines = 20_000
		var out strings.Builder
		unblocked := make(chan struct{})
		c := New(writerFunc(func(line []byte) (int, error) {
			<-unblocked
			return out.Write(line)
		}), nil)
		log, err := c.Logger("error", "json")
		if err != nil {
			t.Fatal(err)
		}

		for i := range lines {
			log.Error("line", zap.Int("n", i))
		}
		close(unblocked)
		synctest.Wait()

		kept := strings.Count(out.String(), `"msg":"line"`)
		notice := fmt.Sprintf(`"n":%d}\n\{"level":"warn","ts":"[^"]+","msg":"dropped log lines[^"]*","lines":%d}\n$`, kept-1, lines-kept)
		if !regexp.MustCompile(notice).MatchString(out.String()) {
			t.Errorf("after %d of %d lines the log ends: %s", kept, lines, out.String()[len(out.String())-300:])
		}
		if dropped := c.DroppedLines(); dropped == 0 || dropped != int64(lines-kept) {
			t.Errorf("%d lines were kept, and %d count as dropped", kept, dropped)
		}
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestLogsSpellOutWhatCouldDriveATerminal(t *testing.T) {
	t.Parallel()
	const name = "a\u009b2J\u202eb\x7f\U000E0041"
	for _, format := range []string{"text", "json"} {
		var out strings.Builder
		c := New(&out, nil)
		log, err := c.Logger("info", format)
		if err != nil {
			t.Fatal(err)
		}
		log.Warn("a peer", zap.String("owner", name), zap.Error(errors.New(`"AccountKey=c2VjcmV0" is wrong`)))
		c.Flush(true)

		if got := out.String(); !strings.Contains(got, `a\u009b2J\u202eb\u007f\udb40\udc41`) || !strings.Contains(got, "AccountKey=REDACTED") {
			t.Errorf("a control code or a key shows in %q", got)
		}
		var fields struct{ Owner string }
		if _, object, _ := strings.Cut(out.String(), "{"); json.Unmarshal([]byte("{"+object), &fields) != nil || fields.Owner != name {
			t.Errorf("the fields are no longer the same JSON: %s", &out)
		}
	}
}
