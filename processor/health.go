package processor

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/ownership"
)

// Liveness answers 200 unless restarting the process could help: it answers 503
// if Run has failed, its loop or its logger is stuck, or a call ignores
// [ProcessOptions.HandlerTimeout]. An outage of the store or the event hub does not fail it.
func (p *Processor) Liveness() http.Handler { return p.probe(p.live) }

// Readiness answers 200 while the instance has a valid lease, can do its part in
// the group and has only healthy partitions, as it does on a standby with none. Otherwise it answers 503 with
// the reasons, one to a line. It shows the application's errors as [Options.DescribeError] does.
func (p *Processor) Readiness() http.Handler { return p.probe(p.ready) }

func (p *Processor) probe(check func(ownership.Status) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if err := check(p.instance.Status()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = fmt.Fprintln(w, "ok") // a caller that has left needs no answer
	})
}

func (p *Processor) live(s ownership.Status) error {
	if err := p.failure(); err != nil {
		return public(err)
	}
	if blocked := p.logWatch.BlockedFor(); blocked > p.timings.Lease {
		return fmt.Errorf("the logger has been blocked for %s", blocked.Round(time.Second))
	}
	if s.Stuck > 0 && p.life.Err() == nil {
		return fmt.Errorf("the processor's loop has been stuck for %s", s.Stuck.Round(time.Second))
	}
	return p.overruns.Err()
}

func (p *Processor) ready(s ownership.Status) error {
	problems, status := []error{p.live(s), public(s.Lasting), s.Impaired}, p.describe(s)
	if status.Lease != LeaseHeld {
		problems = append(problems, fmt.Errorf("the lease is %s", status.Lease))
	}
	if status.Leaving {
		problems = append(problems, errors.New("the instance is leaving"))
	}
	for _, partition := range status.Partitions {
		if !partition.Healthy {
			line := fmt.Sprintf("partition %s is unhealthy (%s)", partition.ID, partition.State)
			if partition.LastError != nil {
				line += ": " + tenure.PublicLine(partition.LastError)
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
