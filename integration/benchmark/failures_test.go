//go:build linux

package main

import (
	"context"
	"errors"
	"io"
	"log"
	"slices"
	"strings"
	"testing"
)

func TestAFailedTrialCostsOnlyItsRound(t *testing.T) {
	b := &bench{progress: log.New(io.Discard, "", 0)}
	first, second := &contender{name: "first"}, &contender{name: "second"}
	var tries int64
	b.interleave(t.Context(), "backlog", 3, []*contender{first, second}, func(spec) (trial, error) {
		if tries++; tries == 4 {
			return trial{}, errors.New("broken")
		}
		return trial{end: reading{Events: tries}}, nil
	})
	if a, z := first.sample(trial.events), second.sample(trial.events); !slices.Equal(a, sample{1, 5}) || !slices.Equal(z, sample{2, 6}) {
		t.Errorf("kept the tries %v and %v, want those of the first and third rounds", a, z)
	}
	if errs := b.failures.take(); len(errs) != 1 || errs[0].Error() != "backlog, first, run 2: broken" {
		t.Errorf("got the failures %v", errs)
	}
}

func TestTheReportNamesEachFailureAndGoesOn(t *testing.T) {
	all := sections
	t.Cleanup(func() { sections = all })
	measured := func(text string) []table { return []table{{header: []string{"Figure"}, rows: [][]string{{text}}}} }
	sections = []section{
		{name: "flaky", measure: func(b *bench, _ context.Context) ([]table, error) {
			b.fail("run 2", errors.New("crashed\nits log"))
			return measured("kept"), nil
		}},
		{name: "broken", measure: func(*bench, context.Context) ([]table, error) { return nil, errors.New("no server") }},
		{name: "sound", measure: func(*bench, context.Context) ([]table, error) { return measured("last"), nil }},
	}
	var report strings.Builder
	err := run(t.Context(), nil, &report, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "its log") || !strings.Contains(err.Error(), "no server") {
		t.Errorf("got %v, want both failures", err)
	}
	for _, want := range []string{"| kept |", "Failures in flaky", "| run 2: crashed |", "no server |", "| last |"} {
		if strings.Count(report.String(), want) != 1 {
			t.Errorf("want %q once in:\n%s", want, &report)
		}
	}
}
