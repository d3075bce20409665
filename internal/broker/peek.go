package broker

import "context"

// Peek returns the first event after a link's start.
func Peek(ctx context.Context, b Broker, link Link) (first Message, err error) {
	found := false
	err = b.Stream(ctx, link, func(messages []Message) (int64, bool) {
		for _, m := range messages {
			if !found && m.SequenceNumber > link.Sequence && !m.Precedes(link.Time) {
				first, found = m, true
			}
		}
		return 0, !found
	})
	if found {
		return first, nil
	}
	return first, err
}
