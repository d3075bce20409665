package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// split gives the records of an event, which are the words of its body.
func split(body []byte) [][]byte { return bytes.Fields(body) }

// pipeline is what a ported loop writes to: a database, a producer or a buffering writer.
// A record whose name ends in "slow" is not stored until the test says so.
type pipeline struct {
	*portSite
	// given counts the records that it has been handed.
	given atomic.Int64

	mu                 sync.Mutex
	unacked, unflushed []func()
	caughtUp, crashed  bool
}

// Insert stores a batch before it returns.
func (p *pipeline) Insert(events []*azeventhubs.ReceivedEventData) {
	for _, event := range events {
		p.keep(event.Body)
		p.given.Add(1)
	}
}

// Send calls acked once the record is stored.
func (p *pipeline) Send(record []byte, acked func()) {
	defer p.given.Add(1)
	finish := func() { p.keep(record); acked() }
	p.mu.Lock()
	waits := bytes.HasSuffix(record, []byte("slow")) && !p.caughtUp
	if waits {
		p.unacked = append(p.unacked, finish)
	}
	p.mu.Unlock()
	if !waits {
		finish()
	}
}

// Add buffers a batch. Flush stores it, and then calls commit.
func (p *pipeline) Add(events []*azeventhubs.ReceivedEventData, commit func()) {
	defer p.given.Add(int64(len(events)))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unflushed = append(p.unflushed, func() {
		for _, event := range events {
			p.keep(event.Body)
		}
		commit()
	})
}

func (p *pipeline) Flush() { p.finish(&p.unflushed) }

// catchUp stores and acknowledges the slow records, and ends their slowness.
func (p *pipeline) catchUp() {
	p.mu.Lock()
	p.caughtUp = true
	p.mu.Unlock()
	p.finish(&p.unacked)
}

func (p *pipeline) finish(work *[]func()) {
	p.mu.Lock()
	waiting, crashed := *work, p.crashed
	*work = nil
	p.mu.Unlock()
	for _, finish := range waiting {
		if !crashed {
			finish()
		}
	}
}

func (p *pipeline) awaitGiven(records int) {
	p.t.Helper()
	testrig.Until(p.t, fmt.Sprintf("the pipeline has %d records", records), func() bool { return p.given.Load() >= int64(records) })
}

// portSite is a hub of one partition, 40 ms away, that counts how often each record is stored.
type portSite struct {
	*site
	// writes counts the store's calls that write a checkpoint at an event.
	writes atomic.Int64
	// cutOff fails every call of the store.
	cutOff atomic.Bool

	mu     sync.Mutex
	stores map[string]int
}

// newPortSite takes no slot: its caller holds one for all its subtests, which mostly wait.
func newPortSite(t *testing.T) *portSite {
	t.Helper()
	const roundTrip = 40 * time.Millisecond
	s := &portSite{site: emulatedSite(t, emulator.Options{Partitions: 1, BrokerRoundTrip: roundTrip, StoreRoundTrip: roundTrip}), stores: map[string]int{}}
	s.emulator.InterceptStore(func(call emulator.StoreCall) emulator.StoreFault {
		if s.cutOff.Load() {
			return emulator.StoreFault{Status: http.StatusForbidden}
		}
		if sequence := call.Metadata["sequencenumber"]; sequence != "" && sequence != "-1" {
			s.writes.Add(1)
		}
		return emulator.StoreFault{}
	})
	return s
}

// sendBodies sends an event for each body, and returns how many records they have.
func (s *portSite) sendBodies(bodies ...string) (records int) {
	s.t.Helper()
	var events [][]byte
	s.mu.Lock()
	for _, body := range bodies {
		events = append(events, []byte(body))
		for _, record := range split([]byte(body)) {
			s.stores[string(record)] = 0
			records++
		}
	}
	s.mu.Unlock()
	testrig.Check(s.t, s.emulator.Append("0", events...))
	return records
}

func (s *portSite) keep(record []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stores[string(record)]++
}

// want checks which records were never stored, and which more than once.
func (s *portSite) want(lost, repeated []string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	var never, again []string
	for record, times := range s.stores {
		if times == 0 {
			never = append(never, record)
		} else if times > 1 {
			again = append(again, record)
		}
	}
	slices.Sort(never)
	slices.Sort(again)
	if !slices.Equal(never, lost) || !slices.Equal(again, repeated) {
		s.t.Errorf("%q were lost and %q repeated; want %q and %q", never, again, lost, repeated)
	}
}

// port is an instance of a ported program. Its producer acknowledges the slow records only
// once the loop has ended, and its writer is flushed as the program exits.
type port struct {
	*worker
	pipeline *pipeline
	loops    sync.WaitGroup
}

// startPort has a drain timeout that outlasts a test's patience, so a port that waits for it fails.
func (s *portSite) startPort(name string, loop batonLoop, options ...option) *port {
	s.t.Helper()
	longDrain := func(c *setup) { c.Timings.DrainTimeout = 2 * testrig.Patience }
	p := &port{worker: s.startRun(name, append([]option{longDrain}, options...)...), pipeline: &pipeline{portSite: s}}
	p.loops.Go(func() {
		for {
			client, err := p.NextPartitionClient(context.Background())
			if err != nil {
				return
			}
			p.loops.Go(func() {
				loop(context.Background(), client, p.pipeline)
				p.pipeline.catchUp()
			})
		}
	})
	return p
}

// exit shuts the instance down in good order.
func (p *port) exit() {
	p.t.Helper()
	waiting := patient(p.t)
	testrig.Check(p.t, errors.Join(p.Close(waiting), waiting.Err()))
	p.loops.Wait()
	p.pipeline.Flush()
}

// An ending takes the partition from an instance, and returns the successor that start has made.
type ending func(s *portSite, first *port, start func() *port) *port

func byHandoff(s *portSite, first *port, start func() *port) *port {
	next := start()
	s.awaitStored(func(now stored) error {
		if len(now.members) < 2 {
			return errors.New("the successor has not joined")
		}
		return nil
	})
	testrig.Check(s.t, first.Drain(patient(s.t)))
	first.exit()
	return next
}

func byShutdown(_ *portSite, first *port, start func() *port) *port {
	first.exit()
	return start()
}

// byCrash lets the instance store and save nothing more.
func byCrash(s *portSite, first *port, start func() *port) *port {
	first.pipeline.mu.Lock()
	first.pipeline.crashed = true
	first.pipeline.mu.Unlock()
	s.cutOff.Store(true)
	ended, cancel := context.WithCancel(s.t.Context())
	cancel()
	_ = first.Close(ended) // it reports what it could not save
	first.loops.Wait()
	s.cutOff.Store(false)
	// A peer would do this once the lease was over.
	for _, member := range s.stored().members {
		_, err := s.store.Delete(s.t.Context(), member.Name, member.ETag)
		testrig.Check(s.t, err)
	}
	return start()
}

// replace ends an instance, and lets a successor with the same loop read to the partition's end.
func (s *portSite) replace(first *port, end ending, loop batonLoop, options ...option) {
	s.t.Helper()
	next := end(s, first, func() *port { return s.startPort("next", loop, options...) })
	next.pipeline.catchUp()
	s.sendBodies("last")
	testrig.Until(s.t, "the last record is stored", func() bool {
		next.pipeline.Flush()
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.stores["last"] > 0
	})
	next.exit()
}
