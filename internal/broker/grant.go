package broker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/Azure/go-amqp"
	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/internal/retry"
)

const (
	// A token is renewed renewAhead before it expires, which allows for a clock that is behind.
	// A credential may then still hand out the old one, and is asked again after renewAgain.
	renewAhead, renewAgain = 10 * time.Minute, 2 * time.Minute
	// renewAtLatest lets a key's signature, which lasts for hours, survive a clock that is far behind.
	renewAtLatest = 15 * time.Minute
	// renewAtSoonest is for a credential that hands out a token which is about to expire.
	renewAtSoonest = 100 * time.Millisecond
)

// enter begins a session. Meanwhile it puts a token for the path of the session's links, unless
// that is empty, and keeps the token fresh. leave ends both.
func (c *connection) enter(ctx context.Context, path string) (session *amqp.Session, leave func(), err error) {
	g := &grant{audience: c.client.target.audience(path)}
	var both errgroup.Group
	if path != "" {
		both.Go(func() error { return c.grants.add(ctx, g) })
	}
	both.Go(func() (err error) {
		session, err = c.beginSession()
		return err
	})
	leave = func() {
		if c.grants.remove(g); session != nil {
			c.endSession(session)
		}
	}
	if err := both.Wait(); err != nil {
		leave()
		return nil, nil, err
	}
	return session, leave, nil
}

// grant is a token that the service has taken for one link.
type grant struct {
	audience string
	// These belong to the renewer once the grant is held.
	expires, due time.Time
}

// grants renews a connection's tokens.
type grants struct {
	connection *connection
	added      retry.Signal

	mu   sync.Mutex
	held map[*grant]struct{}
}

func (s *grants) add(ctx context.Context, g *grant) error {
	s.connection.cbs.links() // they open while a credential is asked
	if err := s.put(ctx, g); err != nil || g.expires.IsZero() {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[g] = struct{}{}
	s.added.Raise()
	return nil
}

func (s *grants) remove(g *grant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, g)
}

// put gives the service a token, unless it has one that lasts as long.
func (s *grants) put(ctx context.Context, g *grant) error {
	c := s.connection
	t, err := c.client.sign(ctx, g.audience, g.expires)
	if err == nil && (g.expires.IsZero() || t.expires.After(g.expires)) {
		_, err = retryIfBroken(ctx, func() (any, error) {
			return c.cbs.ask(ctx, &amqp.Message{Value: t.text, ApplicationProperties: map[string]any{
				"operation": "put-token", "type": t.kind, "name": g.audience, "expiration": t.expiration(),
			}})
		})
	}
	if err == nil {
		g.expires, g.due = t.expires, time.Now().Add(renewIn(time.Until(t.expires)))
	}
	return err
}

// renewIn is the time until a token with so much life left is renewed.
func renewIn(left time.Duration) time.Duration {
	if left <= 0 {
		return renewAgain // the service has taken it, so this machine's clock is ahead
	}
	return min(max(left-renewAhead, min(left/2, renewAgain), renewAtSoonest), renewAtLatest)
}

// renew runs until the connection ends. It tries one token before the rest, so that a
// service which refuses them is asked once in each pause, however many links there are.
func (s *grants) renew() {
	c := s.connection
	backoff := retry.Backoff{First: 250 * time.Millisecond, Max: 30 * time.Second}
	for c.life.Err() == nil {
		due, next := s.due()
		if len(due) == 0 {
			retry.SleepOrWake(c.life, next, s.added)
			continue
		}
		err := s.put(c.life, due[0])
		if err == nil {
			var rest errgroup.Group
			for _, g := range due[1:] {
				rest.Go(func() error { return s.put(c.life, g) })
			}
			err = rest.Wait()
		}
		if err == nil || c.life.Err() != nil {
			backoff.Reset()
			continue
		}
		if c.client.Warn != nil {
			c.client.Warn(fmt.Errorf("the token that expires at %s: %w", due[0].expires.UTC().Format(time.RFC3339), err))
		}
		backoff.Wait(c.life)
	}
}

// due returns the grants to renew now, in no order, and the time until the next.
func (s *grants) due() (due []*grant, next time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next = renewAtLatest
	for g := range s.held {
		if left := time.Until(g.due); left > 0 {
			next = min(next, left)
		} else {
			due = append(due, g)
		}
	}
	return due, next
}
