package preflight

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/ehbaton/baton/internal/retry"
)

type slowToken time.Duration

func (s slowToken) GetToken(ctx context.Context, _ policy.TokenRequestOptions) (azcore.AccessToken, error) {
	retry.Sleep(ctx, time.Duration(s))
	return azcore.AccessToken{}, ctx.Err()
}

func TestTheDeadlineLeavesRoomForASlowToken(t *testing.T) {
	for _, c := range []struct {
		token, ends time.Duration
		cause       error
	}{
		{0, 3500 * time.Millisecond, errSilent},
		{20 * time.Second, 23500 * time.Millisecond, errSilent},
		{time.Hour, 30 * time.Second, errSlow},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			credential := &signIn{inner: func() (azcore.TokenCredential, error) { return slowToken(c.token), nil }}
			ctx, cancel := deadline(t.Context(), credential)
			defer cancel()
			_, _ = credential.GetToken(ctx, policy.TokenRequestOptions{})
			<-ctx.Done()
			if took := time.Since(began); (took-c.ends).Abs() > tick || !errors.Is(context.Cause(ctx), c.cause) {
				t.Errorf("with a token after %s it ended after %s: %v", c.token, took, context.Cause(ctx))
			}
		})
	}
}
