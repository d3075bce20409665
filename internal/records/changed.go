package records

import "context"

// changedRecord is touched by whoever changes something that resting members must act
// on. It is only a hint: it has no content, and safety never depends on it.
const changedRecord = "changed"

// Changed returns the hint's ETag, which is empty until it is first touched.
func (g *Group) Changed(ctx context.Context) (string, error) {
	r, err := g.get(ctx, "", changedRecord)
	return r.ETag, err
}

// Touch gives the hint a new version. Losing the race is as good as winning it, since
// the winner also wrote after this call began.
func (g *Group) Touch(ctx context.Context) error {
	etag, err := g.Changed(ctx)
	if err == nil {
		_, _, err = g.put(ctx, "", changedRecord, nil, etag)
	}
	return err
}
