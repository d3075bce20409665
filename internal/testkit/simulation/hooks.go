package simulation

import "fmt"

// Starts records OnStart, which must follow the OnStop of the machine's earlier tenures.
func (t *Tenure) Starts() {
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, other := range l.history(t.partition).tenures {
		if other.machine == t.machine && other.started && !other.stopped {
			l.violate(Unhooked, fmt.Sprintf("%s started before the OnStop of epoch %d", t, other.epoch))
		}
	}
	t.started = true
}

// Stops records OnStop.
func (t *Tenure) Stops() {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	t.checkNotStopped("ran OnStop")
	t.stopped = true
}

func (t *Tenure) checkNotStopped(did string) {
	if t.stopped {
		t.ledger.violate(Unhooked, fmt.Sprintf("%s %s after OnStop", t, did))
	}
}
