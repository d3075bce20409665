//go:build linux

package main

import (
	"encoding/xml"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// picture is what the tests read back from an SVG file.
type picture struct {
	XMLName xml.Name `xml:"http://www.w3.org/2000/svg svg"`
	Title   string   `xml:"title"`
	Texts   []string `xml:"text"`
	Bars    []struct {
		Value string `xml:"text"`
		Rect  struct {
			Start  float64 `xml:"x,attr"`
			Length float64 `xml:"width,attr"`
		} `xml:"rect"`
		Range struct {
			Low  float64 `xml:"x1,attr"`
			High float64 `xml:"x2,attr"`
		} `xml:"line"`
	} `xml:"g"`
}

func (p picture) values() (values []string) {
	for _, bar := range p.Bars {
		values = append(values, bar.Value)
	}
	return values
}

// readPicture fails the test unless the file is well-formed XML.
func readPicture(t *testing.T, path string) (p picture) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err == nil {
		err = xml.Unmarshal(content, &p)
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func draw(t *testing.T, c chart) picture {
	t.Helper()
	dir := t.TempDir()
	if err := (config{charts: dir}).writeChart("chart.svg", c); err != nil {
		t.Fatal(err)
	}
	return readPicture(t, filepath.Join(dir, "chart.svg"))
}

func oneRow(panels []panel, samples ...sample) chart {
	return chart{panels: panels, groups: []group{{rows: []row{{side: baton, samples: samples}}}}}
}

func TestAChartHasItsTitleAndNamesTheEmulator(t *testing.T) {
	c := oneRow([]panel{{"<b> & co", count}}, sample{1})
	c.title = `"Fast" & <slow>`
	p := draw(t, c)
	if texts := strings.Join(p.Texts, "\n"); p.Title != c.title || !strings.Contains(texts, "<b> & co") || !strings.Contains(texts, "on the emulator") {
		t.Errorf("got the title %q and the texts %q", p.Title, p.Texts)
	}
}

func TestBarsBeginAtZeroAndShareAScaleWithThoseOfTheirUnit(t *testing.T) {
	p := draw(t, oneRow([]panel{{"a", count}, {"b", count}, {"c", seconds}}, sample{100, 40, 50}, sample{10, 20, 25}, sample{1, 3, 4}))
	if want := []string{"50 (40 to 100)", "20 (10 to 25)", "3.00 s (1.00 to 4.00)"}; !slices.Equal(p.values(), want) {
		t.Fatalf("got the values %q, want %q", p.values(), want)
	}
	for i, shares := range [][]float64{{0, 0.5, 0.4, 1}, {0, 0.2, 0.1, 0.25}, {0, 0.75, 0.25, 1}} {
		bar := p.Bars[i]
		got := []float64{bar.Rect.Start, bar.Rect.Length, bar.Range.Low, bar.Range.High}
		if !slices.EqualFunc(got, shares, func(pixels, share float64) bool { return math.Abs(pixels-share*longestBar) < 0.1 }) {
			t.Errorf("%s: got start, length, low and high %v, want %v of %d", bar.Value, got, shares, longestBar)
		}
	}
}

func TestAPanelOfZerosHasValuesAndNoLengths(t *testing.T) {
	p := draw(t, oneRow([]panel{{"a", count}}, sample{0, 0}))
	if len(p.Bars) != 1 || p.Bars[0].Value != "0" || p.Bars[0].Rect.Length != 0 {
		t.Errorf("got %+v", p.Bars)
	}
}

func TestTheFleetsChartTellsAMissingSideFromAZero(t *testing.T) {
	p := draw(t, fleetsChart([]*matchup{
		{scenario: scenario{name: "cold"}, side: baton, runs: []figures{{repeated: 9, paused: 9}}},
		{scenario: scenario{name: "join"}, side: baton, runs: []figures{{repeated: 0, paused: 1}}},
		{scenario: scenario{name: "join"}, side: greedy}, // all its runs failed
		{scenario: scenario{name: "crash"}, side: balanced, runs: []figures{{repeated: 7, paused: 2}}},
	}))
	want := slices.Concat([]string{"0", "1.00 s"}, slices.Repeat([]string{"not measured"}, 14), []string{"7", "2.00 s"})
	if !slices.Equal(p.values(), want) {
		t.Errorf("got %q, want %q", p.values(), want)
	}
}

func TestTheThroughputChartPutsEachRateUnderItsSizeAndPartitions(t *testing.T) {
	var results []backlogResult
	for i, l := range append(fullSizes.backlogs(4), fullSizes.backlogs(32)...) {
		at := func(name string, thousands int) *contender {
			return &contender{name: name, trials: []trial{{end: reading{Events: int64(thousands) * 1000, Elapsed: time.Second}}}}
		}
		results = append(results, backlogResult{l, []*contender{at("ours", 10+i), at("theirs", 20+i)}})
	}
	p := draw(t, throughputChart(results))
	if want := strings.Fields("10 11 20 21 12 13 22 23"); !slices.Equal(p.values(), want) {
		t.Errorf("got %q, want %q", p.values(), want)
	}
	if want := "Events of 100 B|Events of 10 KB|4 partitions|32 partitions|ours|theirs|ours|theirs"; !strings.HasSuffix(strings.Join(p.Texts, "|"), want) {
		t.Errorf("got the texts %q, want them to end in %s", p.Texts, want)
	}
}

func TestAChartThatCannotBeWrittenIsRefusedBeforeTheRun(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, fleetsFile), 0o755); err != nil {
		t.Fatal(err)
	}
	var report strings.Builder
	err := run(t.Context(), []string{"-quick", "-only", "latency", "-charts", dir}, &report, io.Discard)
	if err == nil || !strings.Contains(err.Error(), fleetsFile) || report.Len() > 0 {
		t.Errorf("got %v after the report %q", err, &report)
	}
}

func TestARunWithNothingToDrawLeavesTheDirectoryAsItWas(t *testing.T) {
	dir := t.TempDir()
	existing := filepath.Join(dir, fleetsFile)
	if err := os.WriteFile(existing, []byte("old"), 0o644); err != nil {
		t.Fatal(err)
	}
	c, err := parseFlags([]string{"-charts", dir}, io.Discard)
	if err == nil {
		err = c.writeChart(fleetsFile, fleetsChart(nil))
	}
	if err != nil {
		t.Fatal(err)
	}
	files, _ := os.ReadDir(dir)
	if content, _ := os.ReadFile(existing); len(files) != 1 || string(content) != "old" {
		t.Errorf("got the files %v, and %q in the chart", files, content)
	}
}
