package processor

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

var errAside = errors.New("the instance could read none of its partitions, and stands aside")

// Liveness answers 200 unless restarting the process could help: it answers 503
// if Run has failed, or its loop or its logger is stuck. An outage of the store or the event hub
// does not fail it.
func (p *Processor) Liveness() http.Handler { return probe(p.live) }

// Readiness answers 200 while the instance holds its lease, can do its part in
// the group and has only healthy partitions, as it does on a standby with none. Otherwise it answers 503 with
// the reasons, one to a line.
func (p *Processor) Readiness() http.Handler { return probe(p.ready) }

type probe func() error

func (check probe) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if err := check(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprintln(w, "ok") // a prober that has left needs no answer
}

func (p *Processor) live() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.runErr != nil {
		return p.runErr
	}
	if blocked := p.logWatch.blockedFor(); blocked > p.timings.Lease {
		return fmt.Errorf("the logger has been blocked for %s", blocked.Round(time.Second))
	}
	// Every call in a turn has a deadline. The longest honest turn is at start,
	// when the event hub may take its time twice.
	limit := 2*p.timings.Lease + 30*time.Second
	if silent := time.Since(p.looped); p.started && p.life.Err() == nil && silent > limit {
		return fmt.Errorf("the processor's loop has been stuck for %s", silent.Round(time.Second))
	}
	return nil
}

func (p *Processor) ready() error {
	problems := []error{p.live(), p.lastingTrouble()}
	status := p.Status()
	if status.Lease != LeaseHeld {
		problems = append(problems, fmt.Errorf("the lease is %s", status.Lease))
	}
	if status.Leaving {
		problems = append(problems, errors.New("the instance is leaving"))
	}
	if status.Impaired {
		problems = append(problems, errors.New("the event hub is unreachable"))
	}
	if p.standsAside() {
		problems = append(problems, errAside)
	}
	for _, partition := range status.Partitions {
		if !partition.Healthy {
			line := fmt.Sprintf("partition %s is unhealthy (%s)", partition.ID, partition.State)
			if partition.LastError != nil {
				cause, _, _ := strings.Cut(partition.LastError.Error(), "\n") // a panic's has its stack
				line += ": " + cause
			}
			problems = append(problems, errors.New(line))
		}
	}
	return errors.Join(problems...)
}

// lastingTrouble returns what has kept the loop from its work for too long to be a blip.
func (p *Processor) lastingTrouble() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.failingSince) < p.timings.Call() {
		return nil
	}
	return p.lastErr
}
