// Package statusview shows a group's status: as tables with advice, as JSON, and as a live screen.
package statusview

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/internal/clean"
)

// unknown stands for a figure that could not be found out.
const unknown = "?"

// Text returns the tables of members and partitions, with advice on those in trouble.
func Text(s *admin.Status, paste Paster) string {
	var out strings.Builder
	fmt.Fprintf(&out, "Group %s at %s\n\n", terminal.Printable(s.Group), s.Time.Format(time.RFC3339))
	var rows [][]string
	header := []string{"MEMBER", "KIND", "STATE", "PARTITIONS", "SEEN", "LOAD"}
	for _, m := range s.Members {
		rows = append(rows, []string{m.ID, m.Kind, memberState(m), strconv.Itoa(len(m.Partitions)), age(s.Time, m.Seen), describeLoad(m.Load)})
	}
	if len(rows) == 0 {
		out.WriteString("No members.\n")
	} else {
		out.WriteString(terminal.Table(header, rows))
	}

	rows = nil
	header = []string{"PARTITION", "OWNER", "CHECKPOINT", "SAVED", "END", "LAG", "OLDEST", "STATE", "LOAD"}
	for _, p := range s.Partitions {
		var checkpoint, saved, end string
		if c := p.Checkpoint; c != nil {
			checkpoint = Position(c)
			saved = age(s.Time, c.Modified)
		}
		if p.Lag == nil {
			end = unknown
		} else if p.End != nil && p.End.Sequence >= 0 {
			end = strconv.FormatInt(p.End.Sequence, 10)
		}
		rows = append(rows, []string{p.ID, p.Owner, checkpoint, saved, end, totalLag(p), lagTime(p), p.State, describeLoad(p.Load)})
	}
	out.WriteString("\n" + terminal.Table(header, rows))
	if total := totalLag(s.Partitions...); total != unknown {
		fmt.Fprintf(&out, "\nTotal lag: %s\n", total)
		if total != "0" {
			fmt.Fprintf(&out, "Age of the oldest unprocessed event: %s\n", lagTime(s.Partitions...))
		}
	}
	if balance := describeBalance(s); balance != "" {
		fmt.Fprintln(&out, balance)
	}
	for _, note := range statusNotes(s, paste) {
		out.WriteString(terminal.Printable(note) + "\n")
	}
	return out.String()
}

func memberState(m admin.Member) string {
	if m.Joining {
		return "joining"
	}
	return m.State
}

// totalLag is unknown unless every partition's lag is known.
func totalLag(partitions ...admin.Partition) string {
	var total int64
	exact := true
	for _, p := range partitions {
		if p.Lag == nil {
			return unknown
		}
		total, exact = total+*p.Lag, exact && !p.LagIsBound
	}
	if len(partitions) == 0 {
		return unknown
	}
	return Lag(total, exact)
}

// lagTime bounds the age of the oldest event that waits in any of the partitions.
func lagTime(partitions ...admin.Partition) string {
	var least, most time.Duration
	bounded := len(partitions) > 0
	for _, p := range partitions {
		if p.MinLagSeconds != nil {
			least = max(least, time.Duration(*p.MinLagSeconds)*time.Second)
		}
		if p.MaxLagSeconds == nil {
			bounded = false
		} else {
			most = max(most, time.Duration(*p.MaxLagSeconds)*time.Second)
		}
	}
	switch {
	case bounded && brief(least) == brief(most):
		return brief(most)
	case bounded:
		return "<=" + brief(most)
	case least > 0:
		return ">=" + brief(least)
	}
	return unknown
}

// brief writes a duration in its two largest units.
func brief(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Hour:
		return d.Truncate(time.Second).String()
	case d < 2*day:
		return fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
}

// Position describes a checkpoint in a few words.
func Position(c *admin.Checkpoint) string {
	switch {
	case c.Sequence >= 0:
		return strconv.FormatInt(c.Sequence, 10)
	case c.Offset != "":
		return "offset " + c.Offset
	case !c.StartTime.IsZero():
		return "from " + c.StartTime.UTC().Format(time.RFC3339Nano)
	}
	return "earliest"
}

// Lag writes a lag, or its upper bound.
func Lag(lag int64, exact bool) string {
	if exact {
		return strconv.FormatInt(lag, 10)
	}
	return "<=" + strconv.FormatInt(lag, 10)
}

func age(now, then time.Time) string {
	return max(0, now.Sub(then)).Round(time.Second).String() + " ago"
}

// JSON encodes the status, and also escapes the control characters that package json lets through.
func JSON(s *admin.Status, indent bool) (string, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	if indent {
		encoder.SetIndent("", "  ")
	}
	err := encoder.Encode(s)
	return clean.EscapeControls(encoded.String()), err
}
