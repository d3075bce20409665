package monitoring

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/ehbaton/baton/processor"
)

// Probes pass while those of all their processors do. With none, the process is live and not ready.
type Probes struct {
	mu     sync.Mutex
	probed []probed
}

type probed struct {
	name     string
	instance *processor.Processor
}

// Add includes a processor. Where there are several, its name goes before its reasons.
func (p *Probes) Add(name string, instance *processor.Processor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.probed = append(p.probed, probed{name, instance})
}

// Remove leaves a processor out from now on.
func (p *Probes) Remove(instance *processor.Processor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.probed = slices.DeleteFunc(p.probed, func(each probed) bool { return each.instance == instance })
}

func (p *Probes) all() []probed {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.probed)
}

func (p *Probes) live(w http.ResponseWriter, r *http.Request) {
	answer(w, failures(r, p.all(), (*processor.Processor).Liveness))
}

func (p *Probes) ready(w http.ResponseWriter, r *http.Request) {
	if all := p.all(); len(all) > 0 {
		answer(w, failures(r, all, (*processor.Processor).Readiness))
	} else {
		answer(w, []string{"no processor is running"})
	}
}

func failures(r *http.Request, all []probed, probe func(*processor.Processor) http.Handler) (reasons []string) {
	for _, each := range all {
		got := reply{header: http.Header{}}
		if probe(each.instance).ServeHTTP(&got, r); !got.failed {
			continue
		}
		for reason := range strings.SplitSeq(strings.TrimSpace(got.String()), "\n") {
			if len(all) > 1 {
				reason = each.name + ": " + reason
			}
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

func answer(w http.ResponseWriter, reasons []string) {
	w.Header().Set("Cache-Control", "no-store")
	if len(reasons) > 0 {
		http.Error(w, strings.Join(reasons, "\n"), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok") // a caller that has left needs no answer
}

// reply keeps one processor's answer.
type reply struct {
	strings.Builder
	header http.Header
	failed bool
}

func (r *reply) Header() http.Header    { return r.header }
func (r *reply) WriteHeader(status int) { r.failed = status != http.StatusOK }
