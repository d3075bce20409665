package broker

import "context"

// Dialer returns a broker for a resolved target. It makes no request.
type Dialer func(Target) Broker

type dialerKey struct{}

// WithDialer makes package admin reach the hub through dial. It is a context value so
// that the command and the simulation can choose a broker with no public name for it.
func WithDialer(ctx context.Context, dial Dialer) context.Context {
	return context.WithValue(ctx, dialerKey{}, dial)
}

// DialerFrom returns the context's dialer, or else [New].
func DialerFrom(ctx context.Context) Dialer {
	if dial, ok := ctx.Value(dialerKey{}).(Dialer); ok {
		return dial
	}
	return func(target Target) Broker { return New(target) }
}
