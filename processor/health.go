package processor

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/ownership"
)

// Liveness returns the handler of a liveness probe. It answers 200 unless restarting the
// process could help, and 503 with the reason in these cases:
//
//   - Run or Process has failed.
//   - The processor's loop has been stuck for two leases and 30 s.
//   - The logger has been blocked for a lease.
//   - A call has outlasted [ProcessOptions.HandlerTimeout] by the drain timeout.
//
// An outage of the store or the hub does not fail it, since a restart would not mend that.
func (p *Processor) Liveness() http.Handler { return p.probe(p.live) }

// Readiness returns the handler of a readiness probe. It answers 200 while the instance does
// its part in the group, and 503 in these cases, with the reasons one to a line:
//
//   - Liveness fails.
//   - The lease is not valid.
//   - One of the instance's partitions is unhealthy. See [PartitionState].
//   - The instance is leaving, or is impaired. See [Status].
//   - For 5 s it has been unable to list the group's records or to expel a dead member.
//
// It passes on a standby, which owns no partition, and while some partition has no owner. It
// shows the errors of your code as [Options.DescribeError] does.
//
// A held partition also holds up a rolling update that waits for readiness, if the new version
// fails on the same event.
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
