package statusview

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
)

// Live is "status --watch" on a terminal.
type Live struct {
	Paster  Paster
	status  *admin.Status // the latest that there was
	flows   flows
	failure error // of the latest refresh
}

// Observe takes the result of a refresh, which may have both a status and an error.
func (v *Live) Observe(status *admin.Status, err error, at time.Time) {
	if v.failure = err; status != nil {
		v.status, v.flows = status, v.flows.after(status, at)
	}
}

// Lines lays out as much of the latest status as the screen has room for.
func (v *Live) Lines(size terminal.Screen) []terminal.Line {
	s := v.status
	lines := []terminal.Line{{Text: s.Time.UTC().Format(time.TimeOnly) + "Z  " + s.Group, Style: terminal.Bold}, {Text: describeFleet(s)}, {Text: v.totals()}}
	if balance := describeBalance(s); loaded(s) {
		lines = append(lines, terminal.Line{Text: balance + " " + memberLoads(s)})
	} else if balance != "" {
		lines = append(lines, terminal.Line{Text: balance})
	}
	if v.failure != nil {
		failure := terminal.Wrap("The last refresh failed: "+strings.Join(strings.Fields(v.failure.Error()), " "), size.Columns, terminal.Red)
		lines = append(lines, failure[:min(len(failure), max(1, size.Rows/8))]...)
	}
	room := size.Room() - len(lines) - 2 // a gap and the table's header

	// The notes get a third of the room, and what the partitions leave.
	notes := v.notes(size.Columns, max(room/3, room-len(s.Partitions))-1)
	if len(notes) > 0 {
		notes = slices.Insert(notes, 0, terminal.Line{})
	}
	room -= len(notes)

	shown := worstFirst(s.Partitions)
	if len(shown) > room {
		slices.SortStableFunc(shown, func(a, b admin.Partition) int {
			return cmp.Or(concern(b)-concern(a), cmp.Compare(lagOf(b), lagOf(a)))
		})
		shown = shown[:max(0, min(len(shown), max(1, room-1)))]
		if hidden := len(s.Partitions) - len(shown); hidden > 0 {
			notes = slices.Insert(notes, 0, terminal.Line{Text: fmt.Sprintf("and %d more, no worse than these", hidden)})
		}
	}
	return slices.Concat(lines, []terminal.Line{{}}, v.table(shown, size.Columns), notes)
}

// notes leaves out a command that does not fit on a line: part of one may act on another group.
// A skip goes with the line before it, which shows the event.
func (v *Live) notes(columns, room int) []terminal.Line {
	const more = `Run "baton status" for the rest.`
	var lines []terminal.Line
	left, dropped := false, false
	for _, note := range statusNotes(v.status, v.Paster) {
		wrapped := terminal.Wrap(note, columns, terminal.Plain)
		tooLong := len(wrapped) > 1 && strings.Contains(note, ": baton ") && strings.HasPrefix(note, "  ")
		if dropped = tooLong || dropped && strings.HasPrefix(note, "  "+skipAdvice); dropped {
			left = true
			continue
		}
		lines = append(lines, wrapped...)
	}
	switch {
	case room < 1:
		return nil
	case left || len(lines) > room:
		return append(lines[:min(len(lines), room-1)], terminal.Line{Text: more})
	}
	return lines
}

// describeFleet counts the members and the partitions by state.
func describeFleet(s *admin.Status) string {
	var members, partitions []string
	for _, m := range s.Members {
		members = append(members, memberState(m))
	}
	for _, p := range worstFirst(s.Partitions) {
		partitions = append(partitions, p.State)
	}
	return "Partitions: " + countEach(partitions) + ". Members: " + countEach(members) + "."
}

func countEach(words []string) string {
	counts := map[string]int{}
	var parts []string
	for _, word := range words {
		if counts[word]++; counts[word] == 1 {
			parts = append(parts, word)
		}
	}
	for i, word := range parts {
		parts[i] = fmt.Sprint(counts[word], " ", word)
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func (v *Live) totals() string {
	in, out := rate{known: true}, rate{known: true}
	var worst outlook
	for _, p := range v.status.Partitions {
		f := v.flows[p.ID]
		in, out = rate{in.value + f.in.value, in.known && f.in.known}, rate{out.value + f.out.value, out.known && f.out.known}
		worst = worst.worse(f.outlook(p, v.status.Time))
	}
	return fmt.Sprintf("Lag %s, oldest %s. In %s/s, out %s/s. Catch-up: %s",
		totalLag(v.status.Partitions...), lagTime(v.status.Partitions...), in, out, worst)
}

func (r rate) String() string {
	switch {
	case !r.known:
		return unknown
	case r.value > 0 && r.value < 9.95:
		return strconv.FormatFloat(r.value, 'f', 1, 64)
	}
	return strconv.FormatFloat(r.value, 'f', 0, 64)
}

func lagOf(p admin.Partition) int64 { return *cmp.Or(p.Lag, new(int64)) }

// table gives up columns until the bars have room.
func (v *Live) table(partitions []admin.Partition, columns int) []terminal.Line {
	const shortestBar, longestBar, longestName = 8, 40, 20
	// A full bar is no less than half a minute's events, so that the wait for the next checkpoint looks small.
	full := 10.0
	rows := [][]string{{"ID", "STATE", "OWNER", "LOAD", "IN/S", "OUT/S", "CATCH-UP", "OLDEST", "LAG"}}
	for _, p := range partitions {
		f := v.flows[p.ID]
		full = max(full, float64(lagOf(p)), f.in.value*rateWindow.Seconds())
		rows = append(rows, []string{
			terminal.Clip(p.ID, longestName), terminal.Clip(p.State, longestName), terminal.Clip(p.Owner, longestName),
			describeLoad(p.Load), f.in.String(), f.out.String(), f.outlook(p, v.status.Time).String(), lagTime(p), totalLag(p),
		})
	}
	var texts []string
	var widest int
	for _, spare := range []string{"LOAD", "OWNER", "OLDEST", "CATCH-UP", "IN/S", "OUT/S", ""} {
		texts, widest = strings.Split(strings.TrimSuffix(terminal.Table(rows[0], rows[1:]), "\n"), "\n"), 0
		for _, text := range texts {
			widest = max(widest, len([]rune(text)))
		}
		i := slices.Index(rows[0], spare)
		if i < 0 || widest+1+shortestBar <= columns {
			break
		}
		for r := range rows {
			rows[r] = slices.Delete(rows[r], i, i+1)
		}
	}
	lines := []terminal.Line{{Text: texts[0], Style: terminal.Bold}}
	longest := float64(min(max(0, columns-widest-1), longestBar))
	for i, p := range partitions {
		bar := strings.Repeat("█", int(math.Ceil(longest*float64(lagOf(p))/full)))
		text := strings.TrimRight(fmt.Sprintf("%-*s %s", widest, texts[i+1], bar), " ")
		lines = append(lines, terminal.Line{Text: text, Style: [...]terminal.Style{fine: terminal.Plain, notable: terminal.Yellow, alarming: terminal.Red}[concern(p)]})
	}
	return lines
}
