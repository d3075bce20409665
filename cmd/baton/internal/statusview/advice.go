package statusview

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/poster"
)

// finding is what status says of one partition, or of several in the same plight.
type finding struct {
	admin.Partition // the first, with the earliest Since
	ids             []string
}

// findings returns the partitions that are not known to be well, the worst first.
func findings(s *admin.Status) []finding {
	var found []finding
	for _, p := range worstFirst(s.Partitions) {
		if p.State == "receiving" {
			continue
		}
		i := slices.IndexFunc(found, func(f finding) bool { return alike(f.Partition, p) })
		if i < 0 {
			found = append(found, finding{p, []string{p.ID}})
			continue
		}
		f := &found[i]
		if f.ids, f.Event = append(f.ids, p.ID), nil; f.Since.IsZero() || !p.Since.IsZero() && p.Since.Before(f.Since) {
			f.Since = p.Since
		}
	}
	return found
}

// alike reports whether one line does for both. An owner's trouble always gets its own.
func alike(a, b admin.Partition) bool {
	return a.State == b.State && !troubled(a) && a.Reason == b.Reason && a.SuspendedBy == b.SuspendedBy &&
		slices.Equal(a.IgnoredBy, b.IgnoredBy) && (a.State != "unknown" || len(a.IgnoredBy) == 0 || a.Owner == b.Owner)
}

// troubled reports whether the state is one that an owner has complained of.
func troubled(p admin.Partition) bool {
	return !slices.Contains([]string{"receiving", "unknown", "unowned", "suspended", "suspending"}, p.State)
}

// The degrees of concern about a partition.
const (
	fine = iota
	notable
	alarming
)

func concern(p admin.Partition) int {
	switch {
	case troubled(p) || len(p.IgnoredBy) > 0 || p.Problem != "":
		return alarming
	case p.State == "receiving" || p.State == "unknown":
		return fine
	}
	return notable
}

func worstFirst(partitions []admin.Partition) []admin.Partition {
	return slices.SortedStableFunc(slices.Values(partitions), func(a, b admin.Partition) int { return concern(b) - concern(a) })
}

// statusNotes returns the lines under the tables. They have stored text, as it is.
func statusNotes(s *admin.Status, paste Paster) []string {
	var lines []string
	if !slices.ContainsFunc(s.Partitions, used) && len(s.Members) == 0 {
		// A mistyped name looks like this, and the notes say so.
		return append(slices.Clone(s.Notes), "No member is alive. If the names are right, start the workers.")
	}
	held, cause := heldAtEvents(s)
	// The store does not say whether an error is permanent, so this has to hold for both kinds.
	const ifDown = " If a sink is down, skip nothing: they go on once it is back, unless the error is permanent." +
		" Then mend the cause, and suspend and resume them to try again."
	relief := "  To suspend them, which also keeps the load off a sink: " + paste.command("suspend", held)
	switch {
	case len(held) < 2:
	case cause == oneCause:
		lines = []string{fmt.Sprintf("Held partitions: %d, all by one error.%s", len(held), ifDown), relief}
	case cause == untoldCauses:
		lines = []string{fmt.Sprintf("Held partitions: %d. Only their owners' logs tell whether the cause is the same.%s", len(held), ifDown), relief}
	default:
		lines = []string{fmt.Sprintf("Held partitions: %d, by different errors.", len(held))}
	}
	for _, f := range findings(s) {
		var advice []string
		if untold(f.Partition) {
			advice = []string{"The whole error is in the log of " + f.Owner + "."}
		}
		switch {
		case len(held) < 2 || !slices.Contains(held, f.ID) || cause == severalCauses:
			advice = append(advice, f.advice(s, paste)...)
		case f.skippable():
			advice = append(advice, "If the event is at fault, preview a skip: "+paste.command("skip", f.ids, "--sequence", strconv.FormatInt(*f.Event, 10)))
		}
		lines = append(lines, f.headline(s.Time))
		for _, line := range advice {
			lines = append(lines, "  "+line)
		}
	}
	if len(paste.secrets) > 0 && slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, paste.flags) }) {
		lines = append(lines, "Secrets are not shown: set "+strings.Join(paste.secrets, " and ")+" in your shell to what you gave.")
	}
	for _, p := range s.Partitions {
		if p.Problem != "" {
			lines = append(lines, "Partition "+p.ID+": "+p.Problem+".")
		}
	}
	return append(lines, s.Notes...)
}

// used reports whether the store has anything of the partition.
func used(p admin.Partition) bool {
	return p.State != "unowned" || p.Checkpoint != nil || !p.Since.IsZero() || p.Problem != ""
}

var numbers = regexp.MustCompile(`\d+`)

// causes is what the stored errors of held partitions show of them.
type causes int

const (
	oneCause causes = iota
	severalCauses
	// untoldCauses are known by their types at most. Two bad events often fail with one type,
	// and one outage with several, so comparing those would mislead.
	untoldCauses
)

// untold reports whether the owner has kept the text of the partition's error out of the store.
func untold(p admin.Partition) bool {
	return troubled(p) && strings.HasSuffix(p.Reason, "(see the worker's log)")
}

// posted reports whether the partition's error is one of --post, which says whose fault it is.
func posted(p admin.Partition) bool {
	return strings.HasSuffix(p.Reason, poster.BlamesEvent) || strings.HasSuffix(p.Reason, poster.BlamesReceiver)
}

// heldAtEvents returns the partitions that are, by errors that do not say whose fault it is, and compares their errors. An error's
// numbers do not count, since it names each partition's own event.
func heldAtEvents(s *admin.Status) (ids []string, _ causes) {
	texts, anyUntold := map[string]bool{}, false
	for _, p := range s.Partitions {
		if p.State == "held" && p.Event != nil && !posted(p) {
			ids, texts[numbers.ReplaceAllString(p.Reason, "")] = append(ids, p.ID), true
			anyUntold = anyUntold || untold(p)
		}
	}
	switch {
	case anyUntold:
		return ids, untoldCauses
	case len(texts) > 1:
		return ids, severalCauses
	}
	return ids, oneCause
}

func (f finding) headline(now time.Time) string {
	line := "Partition " + f.ids[0] + " is "
	if len(f.ids) > 1 {
		line = "Partitions " + strings.Join(f.ids, ",") + " are "
	}
	switch {
	case f.State != "unknown":
		line += f.State
	case len(f.IgnoredBy) == 0:
		return line + "in an unknown state: official processors report no trouble."
	default:
		line += "still read by " + f.Owner + ", although suspended"
	}
	if f.Event != nil {
		line += fmt.Sprintf(" at event %d", *f.Event)
	}
	if !f.Since.IsZero() {
		since := " since"
		if f.State == "unowned" {
			since = ", last owned at" // it may have been suspended for most of that time
		}
		line += fmt.Sprintf("%s %s (%s)", since, f.Since.UTC().Format(time.RFC3339), age(now, f.Since))
	}
	if f.Reason == "" {
		return line + "."
	}
	return line + ": " + f.Reason
}

func (f finding) advice(s *admin.Status, paste Paster) []string {
	command := func(verb string, args ...string) string { return paste.command(verb, f.ids, args...) }
	if len(f.IgnoredBy) > 0 {
		return []string{
			"The suspension is not obeyed by " + strings.Join(f.IgnoredBy, ", ") + ": stop or upgrade every such member.",
			"To lift it: " + command("resume"),
		}
	}
	switch f.State {
	case "held":
		return f.heldAdvice(command)
	case "failed":
		return []string{"To preview a new start: " + command("reset", "--live", "--to", "earliest")}
	case "unread":
		return []string{"Look for a stuck handler in " + f.Owner + ", or a done or Ack that is never called. If it never ends, restart that instance."}
	case "stalled":
		return []string{"Read the log of " + f.Owner + ". To start the partition afresh: " + command("suspend") + " && " + command("resume")}
	case "unsaved":
		return []string{"Events are delivered, but would repeat after a crash. Check that " + f.Owner + " can write to the store."}
	case "suspended", "suspending":
		if f.SuspendedBy != "" {
			return []string{"That ends with the running command " + f.SuspendedBy + "."}
		}
		return []string{"To read on: " + command("resume")}
	case "unowned":
		if !slices.ContainsFunc(s.Members, func(m admin.Member) bool { return m.State != admin.StateExpired }) {
			return []string{"No member is alive: start the workers."}
		}
		return []string{"That is usual for some seconds after a resume, a handoff or a crash. If it lasts, read the members' logs."}
	case "unknown":
		return nil
	}
	return []string{f.Owner + " keeps trying. If it lasts, read its log."}
}

// heldAdvice offers a skip only of an event that is itself at fault, and that a skip can pass.
func (f finding) heldAdvice(command func(verb string, args ...string) string) []string {
	switch {
	case f.Event == nil:
		return []string{"No event is at fault, so skip nothing. If OnStart fails, mend its cause. If a handler has not returned, restart " + f.Owner + "."}
	case strings.HasSuffix(f.Reason, poster.BlamesReceiver):
		return []string{"Mend the receiver, and skip nothing: the partition then goes on. To refuse a bad event, the receiver must answer 422."}
	case f.expired():
		return []string{
			"The event has expired, so it cannot be seen or skipped. " + f.Owner + " still has it, and goes on if the failure is mended.",
			"To preview giving up every expired event: " + command("reset", "--live", "--to", "earliest"),
		}
	case f.EarlierUnfinished:
		return []string{"Earlier events are still being handled, and must finish before this one can be skipped. If they never do, restart " + f.Owner + "."}
	}
	event := strconv.FormatInt(*f.Event, 10)
	advice := []string{
		"To see the event first: " + command("suspend") + " && " + command("peek", "--from", "sequence:"+event, "--max-events", "1") + "; " + command("resume"),
		skipAdvice + command("skip", "--sequence", event, "--execute"),
	}
	if posted(f.Partition) {
		advice = append(advice, "Suspending and resuming also posts it again. With --dead-letter-hub, consume sets such events aside.")
	}
	return advice
}

// expired and skippable are for a partition that is held at an event.
func (f finding) expired() bool { return f.End != nil && *f.Event <= f.End.Sequence-f.End.Retained }

func (f finding) skippable() bool { return !f.expired() && !f.EarlierUnfinished }

const skipAdvice = "To skip it, if the event is at fault and not a sink that is down: "
