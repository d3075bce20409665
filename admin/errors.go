package admin

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ehbaton/baton/internal/broker"
)

var (
	// ErrBusy refuses a partition that another reset or skip is working on. Try again: the
	// other call ends within seconds, or within a lease if its process was killed.
	ErrBusy = errors.New("another command is working on the partition")
	// ErrBeingRead is the broker's refusal of [Group.Peek] while the partition has a
	// reader in the same consumer group. Set PeekOptions.Via, or suspend the partition.
	ErrBeingRead = errors.New("the event hub allows no second reader while an owner reads in the same consumer group")
	// ErrUnsaved is returned by [Group.Suspend] when reading has stopped, but an owner
	// released its partition with work that the checkpoint does not cover. Those events will
	// repeat. Suspend returns it until the partition is read again or reset.
	ErrUnsaved = errors.New("the last owner's work was not all saved")
)

// LiveError refuses a call that needs a stopped group. Members are those still alive.
// Stop them, or set the call's option Live.
type LiveError struct{ Members []Member }

func (e *LiveError) Error() string {
	names := listSome(e.Members, func(m Member) string { return fmt.Sprintf("%.80q (%s)", m.ID, m.Kind) })
	return fmt.Sprintf("the consumer group is live: stop %s first; if they have crashed, try again in %s", names, outlive(e.Members))
}

// IncapableError refuses to change a running group because Members would not obey. Each is
// an official processor, or has a ResumeSource and so would ignore a moved checkpoint.
// Stop or replace them first.
type IncapableError struct{ Members []Member }

func (e *IncapableError) Error() string {
	names := listSome(e.Members, func(m Member) string {
		if m.Kind == KindOfficial {
			return fmt.Sprintf("%.80q (an official processor)", m.ID)
		}
		return fmt.Sprintf("%.80q (its ResumeSource, not the checkpoint, says where it starts)", m.ID)
	})
	return fmt.Sprintf("the consumer group has members that would not obey: %s; stop or replace them first; if they have crashed, try again in %s",
		names, outlive(e.Members))
}

// NotNextError refuses to skip an event that is not the next unprocessed one.
type NotNextError struct {
	Partition string
	// Sequence is the event that was asked for. Next is the next unprocessed one as far
	// as is known, or -1.
	Sequence, Next int64

	detail string
}

func (e *NotNextError) Error() string {
	return fmt.Sprintf("event %d is not the next unprocessed event of partition %s: %s", e.Sequence, e.Partition, e.detail)
}

// noSuchGroupError stands for the hub's refusal, whose own text is a dump of a frame.
type noSuchGroupError string

func (e noSuchGroupError) Error() string {
	return fmt.Sprintf("the event hub has no consumer group %.80s", string(e))
}

func (noSuchGroupError) Unwrap() error { return broker.ErrNotFound }

// outlive returns how long until the members have surely expired, if they are dead.
func outlive(members []Member) time.Duration {
	var longest time.Duration
	for _, m := range members {
		longest = max(longest, m.life.Remaining)
	}
	return longest.Round(time.Second) + time.Second
}

// listSome names the first few items, and counts the rest.
func listSome[T any](items []T, name func(T) string) string {
	const named = 5
	var names []string
	for _, item := range items[:min(named, len(items))] {
		names = append(names, name(item))
	}
	if len(items) > named {
		names = append(names, fmt.Sprintf("and %d more", len(items)-named))
	}
	return strings.Join(names, ", ")
}
