package tenure

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"
	"weak"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

const (
	// maxRecent is how many of the latest deliveries are always remembered in full.
	maxRecent = 4096
	// maxSkipped is how many events that marks have passed over are remembered in full, and how many runs before those.
	maxSkipped = 1024
	// ackWindow is how far delivery to a client that acknowledges may run ahead of the lowest unfinished event.
	ackWindow = 1 << 18

	unknownAddress = 0
)

var addressSeed = maphash.MakeSeed()

// ledger records which delivered events are finished. They may finish in any order, and the
// mark is the end of the run of finished ones that the ledger begins with. So a checkpoint
// never passes an unfinished event. Its methods take no lock, and their mean cost for an event does
// not depend on how many are unfinished.
type ledger struct {
	// open has the deliveries after the mark.
	open queue[entry]
	// Deliveries are counted, since sequence numbers can have gaps. passed is the count at the mark.
	delivered, passed int64
	// oneByOne says that each event gets a finish of its own, so none may be forgotten. A window bounds them.
	oneByOne  bool
	compactAt int

	// skipped has the deliveries up to the mark, from the first that a client's mark only passed
	// over. solid and solidCount are the mark before that, and saved is the last that was stored.
	skipped    queue[entry]
	solid      mark
	solidCount int64
	saved      int64
}

// entry is one delivery, or a run of finished ones under the last of them. Where the counts of
// two entries do not meet, the deliveries between are unfinished, and their entries forgotten.
type entry struct {
	mark
	// It stands for the deliveries after number from, through number to.
	from, to int64
	finished bool
	// Sequence numbers, offsets and times can all be equal between partitions. So that another
	// partition's event is never taken for this one, a client's event is known by its address, and
	// a copy by the address of its EnqueuedTime. That is held weakly once the entry is old.
	address uint64
	time    *time.Time
	oldTime weak.Pointer[time.Time]
}

func (e entry) sequence() int64 { return e.SequenceNumber }

// follows reports whether every sequence number after an earlier entry, up to this one, was delivered.
func (e entry) follows(earlier entry) bool {
	return e.SequenceNumber-earlier.SequenceNumber == e.to-earlier.to
}

// unfinished counts the deliveries from the lowest unfinished one on.
func (l *ledger) unfinished() int64 { return l.delivered - l.passed }

// add takes events as they are delivered. A handler finishes them by number, and needs no addresses.
func (l *ledger) add(events []*broker.Event, toHandler bool) {
	for _, event := range events {
		e := entry{mark: markAt(event), from: l.delivered, to: l.delivered + 1}
		if l.delivered++; !toHandler {
			e.address, e.time = maphash.Comparable(addressSeed, event), event.EnqueuedTime
		}
		l.open.push(e)
		if open := l.open.items(); len(open) > maxRecent && !l.oneByOne {
			if old := &open[len(open)-maxRecent-1]; old.time != nil {
				old.time, old.oldTime = nil, weak.Make(old.time)
			}
		}
	}
	if !l.oneByOne && len(l.open.items()) > max(l.compactAt, 2*maxRecent) {
		l.compact()
	}
}

// compact bounds the ledger of an application that seldom marks, and that of a sink. It forgets
// the old events that only a later one can finish: those that the application no longer has.
func (l *ledger) compact() {
	open := l.open.items()
	old := slices.DeleteFunc(open[1:len(open)-maxRecent], func(e entry) bool { return e.oldTime.Value() == nil })
	l.open = queue[entry]{slots: slices.Concat(open[:1], old, open[len(open)-maxRecent:])}
	l.compactAt = 2 * len(l.open.items())
}

// takeOneByOne begins to expect a finish for each event after the mark at. It puts back the
// forgotten entries, with only their numbers, unless those are in doubt or too many.
func (l *ledger) takeOneByOne(at mark) {
	if l.oneByOne = true; l.unfinished() > ackWindow {
		return
	}
	var open queue[entry]
	last := entry{mark: at, to: l.passed}
	for _, e := range l.open.items() {
		for n := last.to; n < e.from && e.follows(last); n++ {
			open.push(entry{mark: mark{Position: records.Position{SequenceNumber: e.SequenceNumber - (e.to - n - 1)}}, from: n, to: n + 1})
		}
		open.push(e)
		last = e
	}
	l.open = open
}

// join adds an entry, in the place of the last if both are finished.
func join(to *queue[entry], e entry) {
	if items := to.items(); len(items) > 0 && e.finished && items[len(items)-1].finished && items[len(items)-1].to == e.from {
		e.from = items[len(items)-1].from
		items[len(items)-1] = e
	} else {
		to.push(e)
	}
}

// find returns the mark at a client's event, or false if it is no delivery after the mark.
func (l *ledger) find(event *broker.Event) (mark, bool) {
	// One that the application built from a position has only that to be judged by.
	rebuilt := event.RawAMQPMessage == nil || event.EnqueuedTime == nil
	open := l.open.items()
	i, found := search(open, event.SequenceNumber)
	switch {
	case i == len(open):
		return noMark, false
	case !found && open[i].to-open[i].from > 1: // it is in a run of finished ones
		return mark{Position: records.Position{SequenceNumber: event.SequenceNumber}}, true
	case !found: // it may be forgotten
		return markAt(event), rebuilt && !l.oneByOne && (i == 0 && l.passed < open[0].from || i > 0 && open[i-1].to < open[i].from)
	}
	e := &open[i]
	if e.Offset == "" { // it was forgotten
		e.mark = markAt(event)
	}
	same := rebuilt || e.finished || e.address == unknownAddress || cmp.Or(e.time, e.oldTime.Value()) == event.EnqueuedTime || e.address == maphash.Comparable(addressSeed, event)
	return e.mark, same && (event.Offset == "" || event.Offset == e.Offset)
}

// finish takes one event as finished, and returns the new mark, or noMark if that stays.
func (l *ledger) finish(sequence int64) mark {
	for _, entries := range [][]entry{l.open.items(), l.skipped.items()} {
		if i, found := search(entries, sequence); found {
			entries[i].finished, entries[i].time = true, nil
			break
		}
	}
	return l.advance(noMark)
}

// finishThrough takes an event and all before it as finished, and returns the new mark.
func (l *ledger) finishThrough(m mark) mark {
	open := l.open.items()
	i, found := search(open, m.SequenceNumber)
	if found {
		m, l.passed, i = open[i].mark, open[i].to, i+1
	} else if i < len(open) {
		l.passed = max(l.passed, open[i].to-(open[i].SequenceNumber-m.SequenceNumber))
	}
	l.open.drop(i)
	l.skipped.drop(len(l.skipped.items()))
	return l.advance(m)
}

// advance moves the mark on from m over the finished entries that follow it.
func (l *ledger) advance(m mark) mark {
	for open := l.open.items(); len(open) > 0 && open[0].finished && open[0].from <= l.passed; open = l.open.items() {
		if m, l.passed = open[0].mark, open[0].to; len(l.skipped.items()) > 0 {
			join(&l.skipped, open[0])
		}
		l.open.drop(1)
	}
	if len(l.open.items()) == 0 {
		l.compactAt = 0
	}
	return m
}

// skipTo is finishThrough for a client's mark, which moves on from the mark was. It
// remembers the events that it only passes over, in case the client comes back to one.
func (l *ledger) skipTo(m, was mark) mark {
	open := l.open.items()
	i, found := search(open, m.SequenceNumber)
	if !found {
		return l.finishThrough(m)
	}
	if len(l.skipped.items()) == 0 {
		if i == 0 {
			return l.finishThrough(m)
		}
		l.solid, l.solidCount = was, l.passed
	}
	if len(l.skipped.items()) > 3*maxSkipped {
		l.compactSkipped()
	}
	open[i].finished = true
	for _, e := range open[:i+1] {
		e.time = nil
		join(&l.skipped, e)
	}
	l.passed = open[i].to
	l.open.drop(i + 1)
	return l.advance(m)
}

// compactSkipped forgets the old entries that takeOneByOne can put back. If too many are left,
// the oldest can no longer be taken back: the client has since marked in order for a long time.
func (l *ledger) compactSkipped() {
	skipped := l.skipped.items()
	old := skipped[:1]
	for i := 1; i < len(skipped)-maxSkipped; i++ {
		if e := skipped[i]; e.finished || !e.follows(old[len(old)-1]) || !skipped[i+1].follows(e) {
			old = append(old, e)
		}
	}
	l.skipped = queue[entry]{slots: slices.Concat(old, skipped[len(skipped)-maxSkipped:])}
	l.solidify(len(old) - maxSkipped)
}

// solidify gives up the first n skipped entries, if there are so many.
func (l *ledger) solidify(n int) {
	if n > 0 {
		last := l.skipped.items()[n-1]
		l.solid, l.solidCount = last.mark, last.to
		l.skipped.drop(n)
	}
}

// skips reports whether a mark has passed over an event that had none of its own.
func (l *ledger) skips(event *broker.Event) bool {
	skipped := l.skipped.items()
	i, found := search(skipped, event.SequenceNumber)
	if !found { // its entry may be forgotten
		return i > 0 && i < len(skipped) && event.SequenceNumber-skipped[i-1].SequenceNumber <= skipped[i].from-skipped[i-1].to
	}
	given := markAt(event)
	return !skipped[i].finished && (given.Offset == "" || given.Offset == skipped[i].Offset) && (given.enqueued.IsZero() || given.enqueued.Equal(skipped[i].enqueued))
}

// reopen takes back the marks that passed over events, and returns the mark that is left of
// the present one. What a stored checkpoint has passed cannot be taken back.
func (l *ledger) reopen(present mark) mark {
	if len(l.skipped.items()) == 0 {
		l.takeOneByOne(present)
		return present
	}
	saved, _ := search(l.skipped.items(), l.saved+1)
	l.solidify(saved)
	skipped := l.skipped.items()
	for i := range skipped {
		skipped[i].address = unknownAddress // so they are told by their positions alone
	}
	l.open, l.skipped, l.passed = queue[entry]{slots: slices.Concat(skipped, l.open.items())}, queue[entry]{}, l.solidCount
	l.takeOneByOne(l.solid)
	for i, open := 0, l.open.items(); i < len(open) && open[i].SequenceNumber <= l.saved; i++ {
		open[i].finished = true
	}
	return l.advance(l.solid)
}

// forget drops the deliveries after the mark, which are to be made again.
func (l *ledger) forget() {
	l.open, l.delivered = queue[entry]{}, l.passed
}

// mark is an event that the application is done with, together with all before it.
type mark struct {
	records.Position
	enqueued time.Time // zero if unknown
}

// noMark is before every other.
var noMark = mark{Position: records.Beginning}

func markAt(event *broker.Event) mark {
	m := mark{Position: positionOf(event)}
	if event.EnqueuedTime != nil {
		m.enqueued = *event.EnqueuedTime
	}
	return m
}
