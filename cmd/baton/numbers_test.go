package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ehbaton/baton/cmd/baton/internal/console"
	"github.com/ehbaton/baton/emulator"
)

func TestEveryNumberAndDurationIsObeyedOrRefused(t *testing.T) {
	t.Parallel()
	integers := map[string]string{"0100": "100", "\t08\r": "8", "1,000": "", "1_000": "", "0x10": "", "1e3": "", "1.5": "", "": "", "99999999999999999999": ""}
	// What each text means to a flag of each type, or nothing if it is refused.
	meanings := map[string]map[string]string{
		"int": integers, "int64": integers,
		"duration": {"90 S": "1m30s", "1H30M": "1h30m0s", "500MS": "500ms", "1d": "24h0m0s", "1M": "", "1 5s": "", "15": "", "1,5s": ""},
		"place":    {"-1M": "", "-2d1M": "", "-1 2h": "", "sequence:0100": "sequence:100", "sequence:1,000": ""},
		"size":     {"0100": "100", "0x1p24": "", "1,000MB": ""},
	}
	seen := map[string]bool{}
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			kind := flag.Value.Type()
			if seen[kind] = true; strings.HasPrefix(kind, "float") {
				t.Errorf("%s --%s has a type that is not read plainly", cmd.Name(), flag.Name)
			}
			for text, want := range meanings[kind] {
				flag.Changed = false // or --sequence would refuse a second value
				err := cmd.Flags().Set(flag.Name, text)
				if want == "" && (err == nil || strings.Contains(err.Error(), "strconv") || strings.Contains(err.Error(), "time:")) ||
					want != "" && (err != nil || flag.Value.String() != want) {
					t.Errorf("%s --%s %q: got %s and error %v, want %q", cmd.Name(), flag.Name, text, flag.Value, err, want)
				}
			}
		})
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit((&process{Console: &console.Console{}, getenv: func(string) string { return "" }}).rootCommand())
	for kind := range meanings {
		if !seen[kind] {
			t.Errorf("no flag has the type %s", kind)
		}
	}
}

func TestANumberThatCannotBeObeyedIsRefusedByName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 1)
	w.run("consume", "--max-events", "1", "--prefetch", "0").fails("--prefetch must be at least 1")
	w.run("consume", "--prefetch", "1,000").fails("--prefetch", "digits alone")
	w.run("skip", "--partition", "0", "--sequence", "0", "--sequence", "1").fails("--sequence", "only once")
	w.run("skip", "--partition", "0", "--sequence", "-1").fails("--sequence must not be negative")
	w.run("reset", "--to", "-1M").fails("--to", "months or minutes")
}
