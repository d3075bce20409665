package sender

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	// attemptTimeout lets a whole round cross a slow network.
	attemptTimeout = time.Minute
	// A fault is retried maxRetries times, in about 11 s, or once if attempts time out.
	maxRetries                = 5
	firstBackoff, lastBackoff = 400 * time.Millisecond, 5 * time.Second
	// busyPatience is how long a hub may stay too busy for one round.
	busyPatience = 10 * time.Minute
	// usualWait is what Azure asks of a sender that it throttles.
	usualWait    = 4 * time.Second
	noteSpacing  = 30 * time.Second
	closeTimeout = time.Second
)

// persist calls attempt until it succeeds. It waits while the hub is busy, and retries a
// fault a few times, each on a new connection. Closing s.stop ends a wait.
func (s *Sender) persist(ctx context.Context, attempt func(context.Context, *connection) error) error {
	backoff := retry.Backoff{First: firstBackoff, Max: lastBackoff}
	began, retries := time.Now(), 0
	for {
		tried := time.Now()
		err := Classify(s.try(ctx, attempt))
		var wait time.Duration
		switch busy := errors.Is(err, broker.ErrBusy); {
		case err == nil, ctx.Err() != nil:
			return err
		case busy && time.Since(began) > busyPatience:
			return fmt.Errorf("the event hub has been busy for %s, so give it more throughput or send later: %w", busyPatience, err)
		case busy:
			if wait = askedWait(err); s.notes.Due("busy") {
				s.options.Notify(fmt.Sprintf("the event hub is busy: trying again every %s until it takes the events", wait))
			}
		case isRefusal(err), broker.IsSetup(err), retries == maxRetries, retries > 0 && time.Since(tried) >= attemptTimeout:
			return err
		default:
			wait, retries = backoff.Next(), retries+1
		}
		select {
		case <-time.After(wait):
			continue
		case <-s.stop:
		case <-ctx.Done():
		}
		return fmt.Errorf("interrupted while waiting to try again: %w", err)
	}
}

// try makes one attempt, and gives up a connection that has failed.
func (s *Sender) try(ctx context.Context, attempt func(context.Context, *connection) error) error {
	if s.connection == nil {
		c, err := connect(s.target)
		if err != nil {
			return err
		}
		s.connection = c
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	err := attempt(ctx, s.connection)
	if err != nil && !isRefusal(err) {
		s.connection.tally.cut()
		s.Close()
	}
	return err
}

// Close closes the connection.
func (s *Sender) Close() {
	if s.connection == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = s.connection.producer.Close(ctx) // every batch is already acknowledged or reported
	s.connection = nil
}

// waitRequest is in the description of a refusal, which has no field for it.
var waitRequest = regexp.MustCompile(`(?i)wait ([1-9]\d?) seconds?`)

// askedWait returns how long a busy hub wants a sender to wait.
func askedWait(err error) time.Duration {
	match := waitRequest.FindStringSubmatch(err.Error())
	if match == nil {
		return usualWait
	}
	seconds, _ := strconv.Atoi(match[1])
	return time.Duration(seconds) * time.Second
}

// failures tells the SDK's errors apart. It hides the hub's own from errors.As, so only the text has it.
var failures = []struct {
	text *regexp.Regexp
	kind error
}{
	{regexp.MustCompile(`(?i)amqp:not-found.*messaging entity|status.code:? 404`), broker.ErrNotFound},
	{regexp.MustCompile(`amqp:unauthorized-access|status code 401`), broker.ErrUnauthorized},
	{regexp.MustCompile(`com\.microsoft:server-busy|rpc: failed, status code`), broker.ErrBusy},
}

// Classify marks an error of the SDK with its kind from package broker, if it has one.
func Classify(err error) error {
	for _, failure := range failures {
		if err != nil && failure.text.MatchString(err.Error()) {
			return fmt.Errorf("%w: %w", failure.kind, err)
		}
	}
	return err
}
