package tenure

import (
	"testing"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

func TestACheckpointMovesOnlyToAMark(t *testing.T) {
	for name, c := range map[string]struct {
		start, marked, stored records.Position
		own, tidy             bool // own: the tenure wrote the stored position
		sequence              int64
		due                   bool
		want                  records.Position
	}{
		"nothing is marked":              {start: at("a", 5), marked: at("a", 5), stored: at("a", 5), tidy: true, sequence: everything},
		"a start is no mark":             {start: at("b", 9), marked: at("b", 9), stored: at("a", 5), sequence: everything},
		"a mark is ahead":                {start: at("a", 5), marked: at("b", 9), stored: at("a", 5), sequence: 7, due: true, want: at("b", 9)},
		"the event is saved already":     {start: at("a", 5), marked: at("c", 9), stored: at("b", 7), own: true, sequence: 7},
		"a later position is kept":       {start: at("a", 5), marked: at("b", 7), stored: at("c", 9), own: true, sequence: everything},
		"a lowered start moves it back":  {start: at("a", 5), marked: at("b", 7), stored: at("c", 9), sequence: 7, due: true, want: at("b", 7)},
		"but not before the first mark":  {start: at("a", 5), marked: at("a", 5), stored: at("c", 9), sequence: everything},
		"an idle end lends it an offset": {start: at("", 20), marked: at("", 20), stored: at("", 20), tidy: true, sequence: everything, due: true, want: at("end", 20)},
	} {
		p, s := startedAt(c.start).positions, stored{Checkpoint: records.Checkpoint{Position: c.stored}}
		if p.marked, p.end = c.marked, (broker.Partition{Last: 20, LastOffset: "end"}); c.own {
			s.under = p.starts
		}
		if next, due := s.due(p, c.sequence, c.tidy); due != c.due || due && next.Position != c.want {
			t.Errorf("%s: got %v, %t", name, next.Position, due)
		}
	}
}
