package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/admin"
)

// liveView is "status --watch" on a terminal.
type liveView struct {
	paste   paster
	status  *admin.Status // the latest that there was
	flows   flows
	failure error // of the latest look
}

func (v *liveView) observe(status *admin.Status, err error, at time.Time) {
	if v.failure = err; status != nil {
		v.status, v.flows = status, v.flows.after(status, at)
	}
}

func (v *liveView) lines(size screenSize) []line {
	s := v.status
	lines := []line{{s.Time.UTC().Format(time.TimeOnly) + "Z  " + s.Group, bold}, {text: describeFleet(s)}, {text: v.totals()}}
	if balance := describeBalance(s); loaded(s) {
		lines = append(lines, line{text: balance + " " + memberLoads(s)})
	} else if balance != "" {
		lines = append(lines, line{text: balance})
	}
	if v.failure != nil {
		failure := wrap("The last look failed: "+printable(strings.Join(strings.Fields(v.failure.Error()), " ")), size.columns, red)
		lines = append(lines, failure[:min(len(failure), max(1, size.rows/8))]...)
	}
	room := size.room() - len(lines) - 2 // a gap and the table's header

	// The notes get a third of the room, and what the partitions leave.
	notes := v.notes(size.columns, max(room/3, room-len(s.Partitions))-1)
	if len(notes) > 0 {
		notes = slices.Insert(notes, 0, line{})
	}
	room -= len(notes)

	shown := worstFirst(s.Partitions)
	if len(shown) > room {
		slices.SortStableFunc(shown, func(a, b admin.Partition) int {
			return cmp.Or(concern(b)-concern(a), cmp.Compare(lagOf(b), lagOf(a)))
		})
		shown = shown[:max(0, min(len(shown), max(1, room-1)))]
		if hidden := len(s.Partitions) - len(shown); hidden > 0 {
			notes = slices.Insert(notes, 0, line{text: fmt.Sprintf("and %d more, no worse than these", hidden)})
		}
	}
	return slices.Concat(lines, []line{{}}, v.table(shown, size.columns), notes)
}

// notes leaves out a command that does not fit on a line: part of one may act on another group.
// A skip goes with the line before it, which shows the event.
func (v *liveView) notes(columns, room int) []line {
	const more = `Run "baton status" for the rest.`
	var lines []line
	left, dropped := false, false
	for _, note := range statusNotes(v.status, v.paste) {
		note = printable(note)
		_, rest := fit(note, columns)
		tooLong := rest != "" && strings.Contains(note, ": baton ") && strings.HasPrefix(note, "  ")
		if dropped = tooLong || dropped && strings.HasPrefix(note, "  "+skipAdvice); dropped {
			left = true
			continue
		}
		lines = append(lines, wrap(note, columns, "")...)
	}
	switch {
	case room < 1:
		return nil
	case left || len(lines) > room:
		return append(lines[:min(len(lines), room-1)], line{text: more})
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

func (v *liveView) totals() string {
	in, out := rate{known: true}, rate{known: true}
	var worst outlook
	for _, p := range v.status.Partitions {
		f := v.flows[p.ID]
		in, out = rate{in.value + f.in.value, in.known && f.in.known}, rate{out.value + f.out.value, out.known && f.out.known}
		worst = worst.worse(f.outlook(p, v.status.Time))
	}
	return fmt.Sprintf("Lag %s, oldest %s. In %s/s, out %s/s. Catch-up: %s",
		cmp.Or(totalLag(v.status), "?"), describeLagTime(lagTimeOf(v.status.Partitions...)), in, out, worst)
}

func (r rate) String() string {
	switch {
	case !r.known:
		return "?"
	case r.value > 0 && r.value < 9.95:
		return strconv.FormatFloat(r.value, 'f', 1, 64)
	}
	return strconv.FormatFloat(r.value, 'f', 0, 64)
}

func lagOf(p admin.Partition) int64 { return *cmp.Or(p.Lag, new(int64)) }

// table gives up columns until the bars have room.
func (v *liveView) table(partitions []admin.Partition, columns int) []line {
	const shortestBar, longestBar, longestName = 8, 40, 20
	// A full bar is no less than half a minute's events, so that the wait for the next checkpoint looks small.
	full := 10.0
	rows := [][]string{{"ID", "STATE", "OWNER", "LOAD", "IN/S", "OUT/S", "CATCH-UP", "OLDEST", "LAG"}}
	for _, p := range partitions {
		f := v.flows[p.ID]
		full = max(full, float64(lagOf(p)), f.in.value*rateWindow.Seconds())
		rows = append(rows, []string{
			clip(printable(p.ID), longestName), clip(printable(p.State), longestName), clip(printable(p.Owner), longestName),
			describeLoad(p.Load), f.in.String(), f.out.String(), f.outlook(p, v.status.Time).String(), describeLagTime(lagTimeOf(p)), partitionLag(p),
		})
	}
	var texts []string
	var widest int
	for _, spare := range []string{"LOAD", "OWNER", "OLDEST", "CATCH-UP", "IN/S", "OUT/S", ""} {
		texts, widest = strings.Split(strings.TrimSuffix(table(rows[0], rows[1:]), "\n"), "\n"), 0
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
	lines := []line{{texts[0], bold}}
	longest := float64(min(max(0, columns-widest-1), longestBar))
	for i, p := range partitions {
		bar := strings.Repeat("█", int(math.Ceil(longest*float64(lagOf(p))/full)))
		text := strings.TrimRight(fmt.Sprintf("%-*s %s", widest, texts[i+1], bar), " ")
		lines = append(lines, line{text, [...]style{fine: "", notable: yellow, alarming: red}[concern(p)]})
	}
	return lines
}
