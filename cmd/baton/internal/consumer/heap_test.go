package consumer

import (
	"math"
	"testing"

	"github.com/ehbaton/baton/processor"
)

func TestTheCollectorFollowsTheBudgetUnlessTheUserTunesIt(t *testing.T) {
	for name, c := range map[string]struct {
		variable     string
		partitions   int
		budget, want int64
	}{
		"the default":    {"", 32, 0, 384 << 20},
		"a small budget": {"", 32, 1 << 20, 384 << 20},
		"a large one":    {"", 32, 1 << 30, 4 << 30},
		"no real limit":  {"", 32, 1<<62 - 1, math.MaxInt64 - 3},
		"many links":     {"", 400, 0, 800 << 20},
		"GOGC":           {"GOGC", 32, 0, 0},
		"GOMEMLIMIT":     {"GOMEMLIMIT", 32, 0, 0},
	} {
		var limit int64
		o := Options{
			Processor:   processor.Options{MemoryBudget: c.budget},
			Getenv:      func(name string) string { return map[string]string{c.variable: "off"}[name] },
			LimitMemory: func(bytes int64) int64 { limit = bytes; return 0 },
		}
		if ballast := o.tuneCollector(c.partitions); limit != c.want || (ballast != nil) != (c.want > 0) {
			t.Errorf("%s: got a limit of %d and %d bytes of ballast; want a limit of %d", name, limit, len(ballast), c.want)
		}
	}
}
