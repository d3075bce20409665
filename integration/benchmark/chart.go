//go:build linux

package main

import (
	_ "embed" // for the template
	"html/template"
	"io"
	"slices"
)

// chart is a grid of horizontal bars. Each row is a consumer, and has a bar in each panel.
type chart struct {
	title  string
	note   string
	panels []panel
	groups []group
}

// panel is a column of bars. Panels with the same unit share a scale, so that their bars can be compared.
type panel struct {
	heading string
	unit    unit
}

// group is the rows under one heading.
type group struct {
	heading string
	rows    []row
}

// row has a sample for each panel. An empty one was not measured.
type row struct {
	label   string
	side    side
	samples []sample
}

// The layout, in pixels.
const (
	margin      = 20
	labelWidth  = 160 // left of the first panel
	longestBar  = 170
	valueWidth  = 170 // right of the longest bar
	panelWidth  = longestBar + valueWidth
	headerDepth = 92 // down to the panels' headings
	rowHeight   = 24
	groupGap    = 8
)

var sideColors = map[side]string{baton: "#54aeff", greedy: "#f0a050", balanced: "#f5cf9b", bare: "#b8c0c8"}

//go:embed chart.svg.tmpl
var chartSource string

var chartTemplate = template.Must(template.New("chart").Parse(chartSource))

// drawing is a chart with everything in its place, as the template needs it.
type drawing struct {
	Title, Note           string
	Width, Height, Margin int
	Headings, Labels      []placedText
	Bars                  []placedBar
}

type placedText struct {
	X, Y int
	Text string
}

// placedBar has its zero at X. Its lengths count from there.
type placedBar struct {
	placedText
	Color             string
	Median, Low, High float64
}

// highest returns the largest value of each unit that has been measured.
func (c chart) highest() map[unit]float64 {
	highest := map[unit]float64{}
	for _, g := range c.groups {
		for _, r := range g.rows {
			for i, s := range r.samples {
				if u := c.panels[i].unit; len(s) > 0 {
					highest[u] = max(highest[u], slices.Max(s))
				}
			}
		}
	}
	return highest
}

func (c chart) empty() bool { return len(c.highest()) == 0 }

func (c chart) writeSVG(out io.Writer) error {
	left := func(panel int) int { return margin + labelWidth + panel*panelWidth }
	d := drawing{Title: c.title, Note: c.note, Width: left(len(c.panels)) + margin, Margin: margin}
	y, highest := headerDepth, c.highest()
	for i, p := range c.panels {
		d.Headings = append(d.Headings, placedText{left(i), y, p.heading})
	}
	for _, g := range c.groups {
		y += rowHeight + groupGap
		d.Headings = append(d.Headings, placedText{margin, y, g.heading})
		for _, r := range g.rows {
			y += rowHeight
			d.Labels = append(d.Labels, placedText{margin, y, r.label})
			for i, s := range r.samples {
				u := c.panels[i].unit
				bar := placedBar{placedText: placedText{left(i), y, s.format(u)}, Color: sideColors[r.side]}
				if len(s) == 0 {
					bar.Text = "not measured"
				} else if highest[u] > 0 {
					scale := longestBar / highest[u]
					bar.Median, bar.Low, bar.High = scale*s.median(), scale*slices.Min(s), scale*slices.Max(s)
				}
				d.Bars = append(d.Bars, bar)
			}
		}
	}
	d.Height = y + rowHeight
	return chartTemplate.Execute(out, d)
}
