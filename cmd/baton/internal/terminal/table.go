package terminal

import (
	"cmp"
	"strings"
	"text/tabwriter"
)

// Table aligns rows under a header. It makes every cell safe for a terminal, and
// shows an empty one as a dash.
func Table(header []string, rows [][]string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(Printable(cell), "-")
		}
		_, _ = w.Write([]byte(strings.Join(cells, "\t") + "\n")) // a Builder takes everything
	}
	_ = w.Flush()
	return out.String()
}
