package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/records"
)

func statusText(s *admin.Status) string {
	var out strings.Builder
	fmt.Fprintf(&out, "Group %s at %s\n\n", printable(s.Group), s.Time.Format(time.RFC3339))
	var rows [][]string
	for _, m := range s.Members {
		rows = append(rows, []string{m.ID, m.Kind, m.State, strconv.Itoa(len(m.Partitions)), age(s.Time, m.Seen)})
	}
	if len(rows) == 0 {
		out.WriteString("No members.\n")
	} else {
		out.WriteString(table([]string{"MEMBER", "KIND", "STATE", "PARTITIONS", "SEEN"}, rows))
	}

	rows = nil
	var notes []string
	var total int64
	exact, known := true, len(s.Partitions) > 0
	for _, p := range s.Partitions {
		var checkpoint, saved, end, lag string
		if c := p.Checkpoint; c != nil {
			checkpoint = describePosition(records.Position{Offset: c.Offset, SequenceNumber: c.Sequence}, c.StartTime)
			saved = age(s.Time, c.Modified)
		}
		if p.End != nil && p.End.Sequence >= 0 {
			end = strconv.FormatInt(p.End.Sequence, 10)
		}
		if p.Lag == nil {
			end, lag, known = "?", "?", false
		} else {
			lag, total, exact = describeLag(*p.Lag, !p.LagIsBound), total+*p.Lag, exact && !p.LagIsBound
		}
		rows = append(rows, []string{p.ID, p.Owner, checkpoint, saved, end, lag})
		if p.Problem != "" {
			notes = append(notes, "Partition "+p.ID+": "+p.Problem+".")
		}
	}
	out.WriteString("\n" + table([]string{"PARTITION", "OWNER", "CHECKPOINT", "SAVED", "END", "LAG"}, rows))
	if known {
		fmt.Fprintf(&out, "\nTotal lag: %s\n", describeLag(total, exact))
	}
	for _, note := range append(notes, s.Notes...) {
		out.WriteString(printable(note) + "\n")
	}
	return out.String()
}

func describePosition(p records.Position, startTime time.Time) string {
	switch {
	case p.SequenceNumber >= 0:
		return strconv.FormatInt(p.SequenceNumber, 10)
	case p.Offset != "":
		return "offset " + p.Offset
	case !startTime.IsZero():
		return "from " + startTime.UTC().Format(time.RFC3339Nano)
	}
	return "earliest"
}

func describeLag(lag int64, exact bool) string {
	if exact {
		return strconv.FormatInt(lag, 10)
	}
	return "<=" + strconv.FormatInt(lag, 10)
}

func age(now, then time.Time) string {
	return max(0, now.Sub(then)).Round(time.Second).String() + " ago"
}

// statusJSON also escapes the control characters that package json lets through.
func statusJSON(s *admin.Status, indent bool) (string, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	if indent {
		encoder.SetIndent("", "  ")
	}
	err := encoder.Encode(s)
	return escapeControls(encoded.String()), err
}
