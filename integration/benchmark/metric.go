//go:build linux

package main

// metric is something that a run of a fleet measures.
type metric struct {
	name string
	unit unit
}

// figures is the result of one run of a fleet.
type figures map[metric]float64

// in returns the metric's value in each run that has one.
func (m metric) in(runs []figures) sample {
	var s sample
	for _, run := range runs {
		if value, ok := run[m]; ok {
			s = append(s, value)
		}
	}
	return s
}

func headings(metrics []metric) (names []string) {
	for _, m := range metrics {
		names = append(names, m.name)
	}
	return names
}

func cells(metrics []metric, runs []figures) (formatted []string) {
	for _, m := range metrics {
		formatted = append(formatted, m.in(runs).format(m.unit))
	}
	return formatted
}
