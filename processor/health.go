package processor

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ehbaton/baton/internal/tenure"
)

var errAside = errors.New("the instance could read none of its partitions, and stands aside")

// Liveness answers 200 unless restarting the process could help: it answers 503
// if Run has failed, its loop or its logger is stuck, or a call ignores
// [ProcessOptions.HandlerTimeout]. An outage of the store or the event hub does not fail it.
func (p *Processor) Liveness() http.Handler { return check(p.live) }

// Readiness answers 200 while the instance has a valid lease, can do its part in
// the group and has only healthy partitions, as it does on a standby with none. Otherwise it answers 503 with
// the reasons, one to a line. It shows the application's errors as [Options.DescribeError] does.
func (p *Processor) Readiness() http.Handler { return check(p.ready) }

type check func() error

func (c check) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if err := c(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprintln(w, "ok") // a caller that has left needs no answer
}

func (p *Processor) live() error {
	n := p.board.read()
	if n.runErr != nil {
		return public(n.runErr)
	}
	if blocked := p.logWatch.blockedFor(); blocked > p.timings.Lease {
		return fmt.Errorf("the logger has been blocked for %s", blocked.Round(time.Second))
	}
	if silent := time.Since(n.looped); !n.began.IsZero() && p.life.Err() == nil && silent > n.rest+p.timings.Stuck() {
		return fmt.Errorf("the processor's loop has been stuck for %s", silent.Round(time.Second))
	}
	return p.overruns.Err()
}

func (p *Processor) ready() error {
	problems, n, status := []error{p.live()}, p.board.read(), p.Status()
	if time.Since(n.troubleSince) >= p.timings.Call() {
		problems = append(problems, public(n.trouble))
	}
	if status.Lease != LeaseHeld {
		problems = append(problems, fmt.Errorf("the lease is %s", status.Lease))
	}
	if status.Leaving {
		problems = append(problems, errors.New("the instance is leaving"))
	}
	if status.Impaired {
		problems = append(problems, errors.New("the event hub is unreachable"))
	}
	if n.aside.stands(time.Now()) {
		problems = append(problems, errAside)
	}
	for _, partition := range status.Partitions {
		if !partition.Healthy {
			line := fmt.Sprintf("partition %s is unhealthy (%s)", partition.ID, partition.State)
			if partition.LastError != nil {
				line += ": " + publicLine(partition.LastError)
			}
			problems = append(problems, errors.New(line))
		}
	}
	return errors.Join(problems...)
}

// public leaves out the application's text, which a hook of its store can have put in err.
func public(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(tenure.Public(err))
}
