//go:build linux

package main

import "strings"

// table is a part of the report. Its title and set-up may be empty.
type table struct {
	title, setUp string
	header       []string
	rows         [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

// markdown is empty for a table without rows.
func (t table) markdown() string {
	if len(t.rows) == 0 {
		return ""
	}
	var text strings.Builder
	if t.title != "" {
		text.WriteString("\n### " + t.title + "\n")
	}
	if t.setUp != "" {
		text.WriteString("\n" + t.setUp + "\n")
	}
	text.WriteString("\n| " + strings.Join(t.header, " | ") + " |\n" + strings.Repeat("|---", len(t.header)) + "|\n")
	for _, row := range t.rows {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	return text.String()
}
