package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/cmd/baton/internal/consumer"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/poster"
	"github.com/ehbaton/baton/internal/settings"
)

// defaultPostTimeout is under the default drain timeout, so that a handoff gets every answer.
const defaultPostTimeout = 10 * time.Second

// postFlags are --post and the flags that need it.
type postFlags struct {
	consumer.Posting
	url     string
	timeout time.Duration
}

func (f *postFlags) add(cmd *cobra.Command) {
	set := cmd.Flags()
	set.StringVar(&f.url, "post", "", "send the events to this `URL`, and not to standard output")
	set.IntVar(&f.BatchSize, "batch-size", 100, "with --post, send at most `N` events in a request")
	flags.AddDuration(cmd, &f.timeout, "post-timeout", "with --post, how long to wait for a reply (default 10s)")
	set.IntVar(&f.Concurrency, "concurrency", 1, "with --post, have up to `N` requests open for each partition; events with one key stay in order")
	set.StringVar(&f.DeadLetterHub, "dead-letter-hub", "", "with --post, send events that get 400, 413 or 422 to the hub of this `name` (default: hold the partition)")
	flags.Suggest(cmd, "post")
	flags.Suggest(cmd, "dead-letter-hub")
}

// posting checks the flags, and returns nil without --post.
func (p *process) posting(cmd *cobra.Command, f postFlags) (_ *consumer.Posting, err error) {
	given := cmd.Flags().Changed
	if !given("post") {
		for _, name := range []string{"batch-size", "post-timeout", "concurrency", "dead-letter-hub"} {
			if given(name) {
				return nil, fmt.Errorf("--%s needs --post", name)
			}
		}
		return nil, nil
	}
	switch {
	case given("max-events"):
		return nil, errors.New("--max-events does not apply with --post: it counts the lines on standard output")
	case f.BatchSize < 1:
		return nil, fmt.Errorf("--batch-size must be at least 1, but is %d", f.BatchSize)
	case f.Concurrency < 1:
		return nil, fmt.Errorf("--concurrency must be at least 1, but is %d", f.Concurrency)
	case given("dead-letter-hub") && f.DeadLetterHub == "":
		return nil, errors.New("--dead-letter-hub is empty: give a hub's name, or leave it out")
	}
	env := settings.Environment(p.getenv)
	f.Poster, err = poster.New(poster.Config{
		URL: f.url, Authorization: env.Get(poster.AuthorizationVariable), Timeout: cmp.Or(f.timeout, defaultPostTimeout), TLS: p.tls, Getenv: env.Get,
	})
	return &f.Posting, err
}
