//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const (
	fleetsFile     = "fleets.svg"
	throughputFile = "throughput.svg"
)

// fleetsChart has a row for every side, so that one that was not measured is seen to be missing.
func fleetsChart(matchups []*matchup) chart {
	c := chart{
		title:  "A join, a deploy and a crash: Baton and the official processor",
		panels: []panel{{"Events repeated (fewer is better)", repeated.unit}, {"Longest pause (shorter is better)", paused.unit}},
	}
	for _, s := range scenarios {
		if !slices.Contains([]string{"join", "deploy", "crash"}, s.name) {
			continue
		}
		g := group{heading: fmt.Sprintf("%s (%s)", s.title, s.name)}
		for _, side := range s.sides {
			var runs []figures
			if i := slices.IndexFunc(matchups, func(m *matchup) bool { return m.name == s.name && m.side == side }); i >= 0 {
				runs = matchups[i].runs
			}
			g.rows = append(g.rows, row{side.String(), side, []sample{repeated.in(runs), paused.in(runs)}})
		}
		c.groups = append(c.groups, g)
	}
	return c
}

// throughputChart has a panel for each size of event and a group for each number of partitions.
// The results must come group by group, with the sizes and the consumers in the same order in each.
func throughputChart(results []backlogResult) chart {
	c := chart{title: "Reading a backlog, in thousands of events a second (more is better)"}
	for _, result := range results {
		if p := (panel{"Events of " + result.size, whole}); !slices.Contains(c.panels, p) {
			c.panels = append(c.panels, p)
		}
	}
	for sizes := range slices.Chunk(results, len(c.panels)) {
		g := group{heading: fmt.Sprint(sizes[0].partitions, " partitions")}
		for i, consumer := range sizes[0].contenders {
			r := row{label: consumer.name, side: consumer.spec.Side}
			for _, result := range sizes {
				r.samples = append(r.samples, result.contenders[i].sample(func(t trial) float64 { return t.rate() / 1000 }))
			}
			g.rows = append(g.rows, r)
		}
		c.groups = append(c.groups, g)
	}
	return c
}

// prepareCharts fails now if a chart could not be written at the end of a long run. It changes no existing chart.
func prepareCharts(dir string) error {
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		err = errors.Join(checkWritable(filepath.Join(dir, fleetsFile)), checkWritable(filepath.Join(dir, throughputFile)))
	}
	if err != nil {
		return fmt.Errorf("-charts needs a directory that it can write to: %w", err)
	}
	return nil
}

func checkWritable(path string) error {
	_, statErr := os.Lstat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	if errors.Is(statErr, fs.ErrNotExist) {
		return errors.Join(file.Close(), os.Remove(path))
	}
	return file.Close()
}

// writeChart does nothing without -charts, or if the run measured nothing that the chart shows.
func (c config) writeChart(name string, ch chart) error {
	if c.charts == "" || ch.empty() {
		return nil
	}
	ch.note = "Measured on the emulator, not on Azure. A bar is the median, and its line goes from the lowest run to the highest."
	if c.quick {
		ch.note = "Measured on the emulator with -quick: the sizes are too small for the figures to mean anything."
	}
	var svg bytes.Buffer
	if err := ch.writeSVG(&svg); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.charts, name), svg.Bytes(), 0o644)
}
