//go:build unix

package integration

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// newForwarderSite has a receiver that puts a request's events in the ledger if accept, which
// may block, says so. It answers the others with 503.
func newForwarderSite(t *testing.T, accept func(r *http.Request) bool) exampleSite {
	t.Helper()
	s := newExampleSite(t, "forwarder", 4, "-checkpoint=300ms")
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var messages []struct {
			Partition string
			Sequence  int64
			Body      []byte
		}
		// Only once the body is read does the request's context end with its caller.
		body, err := io.ReadAll(r.Body)
		if err != nil || !accept(r) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if err := json.Unmarshal(body, &messages); err != nil {
			t.Errorf("the receiver got %q: %v", body, err)
		}
		for _, m := range messages {
			if string(m.Body) != exampleBody(m.Partition, m.Sequence) {
				t.Errorf("event %d of partition %s has the body %q", m.Sequence, m.Partition, m.Body)
			}
			s.ledger.record("receiver", m.Partition, m.Sequence)
		}
	}))
	t.Cleanup(receiver.Close)
	s.flags = append(s.flags, "-url="+receiver.URL)
	return s
}

func TestTheForwarderLosesNothingThroughFailedAcknowledgementsAndACrash(t *testing.T) {
	t.Parallel()
	// The first events need so many requests at least.
	const flaky = 16
	var requests atomic.Int64
	var holdNext atomic.Bool
	held := make(chan struct{})
	s := newForwarderSite(t, func(r *http.Request) bool {
		if holdNext.Swap(false) {
			close(held)
			<-r.Context().Done()
			return false
		}
		n := requests.Add(1)
		return n > flaky || n%2 == 0
	})
	victim := s.start("victim", victimLease)
	s.send(400)
	before := s.awaitSaved()
	s.ledger.count(nil, before).wantNoneLost(t)

	// One event gets no answer, while later ones do and checkpoints are saved.
	holdNext.Store(true)
	s.sendTo("0", 1)
	testrig.Receive(t, "the request to hold", held)
	s.sendTo("0", 100)
	testrig.Until(t, "the later events are acknowledged", func() bool { return s.ledger.count(before, s.ends()).Lost <= 1 })
	s.send(100)
	saved := s.ends()
	saved["0"] = before["0"]
	s.awaitCheckpoints(saved)
	victim.kill()

	successor := s.start("successor")
	s.send(100)
	ends := s.awaitSaved()
	successor.terminate()
	s.ledger.count(nil, ends).wantNoneLost(t)
}

func TestARollingDeployOfTheForwarderRepeatsNothing(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	s := newForwarderSite(t, func(*http.Request) bool {
		// Answers come late and out of order. A request counts even if its caller has left.
		time.Sleep(time.Duration(1+requests.Add(1)%3) * 50 * time.Millisecond)
		return true
	})
	ends := s.deploy()
	for partition := range ends {
		for _, sequence := range s.ledger.delivered(partition) {
			ends[partition] = max(ends[partition], sequence)
		}
	}
	s.ledger.count(nil, ends).wantEachOnce(t)
}
