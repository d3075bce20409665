package broker

import "context"

// A hub of one of these names is read as if through an SDK whose habits have changed.
const (
	// Silent gives no sign of an attach.
	Silent = "silent"
	// Noisy gives the sign in every call.
	Noisy = "noisy"
)

func init() {
	usual := watch
	watch = func(ctx context.Context, r *receiver) context.Context {
		switch r.broker.target.Name {
		case Silent:
			return ctx
		case Noisy:
			usual(ctx, r).Deadline()
		}
		return usual(ctx, r)
	}
}
