package main

import (
	"errors"
	"io"
	"math"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func eachOnce(t *testing.T, events []event, want int) {
	t.Helper()
	bodies := map[string]bool{}
	for _, e := range events {
		bodies[e.Body] = true
	}
	if len(events) != want || len(bodies) != want {
		t.Errorf("got %d lines of %d events, want %d of each", len(events), len(bodies), want)
	}
}

func TestMaxEventsWritesAndCheckpointsExactlyThatMany(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 3})
	for _, id := range []string{"0", "1", "2"} {
		w.fill(id, 100)
	}
	var all []event
	for _, n := range []int{1, 150, 149} { // the last run ends on the last event there is
		all = append(all, w.consume(n)...)
		if lags := w.lags(); lags[0]+lags[1]+lags[2] != int64(300-len(all)) {
			t.Errorf("after %d lines the lags are %v", len(all), lags)
		}
	}
	eachOnce(t, all, 300)
}

func TestAFailedWriteStopsBeforeItsEvent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.fill("0", 20)
	w.fill("1", 20)
	disk := &testrig.FullDisk{Room: 7}
	w.start(func(p *process) { p.stdout = disk }, "consume").fails("no space left")
	eachOnce(t, append(parseEvents(t, disk.String()), w.consume(33)...), 40)
}

func TestStoppingHandsOverWithoutARepeat(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	args := []string{"consume", "--heartbeat", "100ms", "--checkpoint-interval", "1h"}
	first, second := w.run(args...), w.run(args...)
	sent := 0
	traffic := func(done func() bool) func() bool {
		return func() bool {
			w.fill("0", 1)
			w.fill("1", 1)
			sent += 2
			return done()
		}
	}
	until(t, "both write", traffic(func() bool { return first.out.String() != "" && second.out.String() != "" }))
	first.signal()
	until(t, "the first has stopped", traffic(func() bool { return strings.Contains(first.log.String(), "\tstopped\t") }))
	until(t, "all is written", func() bool { return strings.Count(first.out.String()+second.out.String(), "\n") >= sent })
	second.signal()
	eachOnce(t, parseEvents(t, first.succeeds().out.String()+second.succeeds().out.String()), sent)
}

func TestStartLatestSkipsWhatIsThere(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 3)
	c := w.run("consume", "--start", " LATEST ", "--max-events", "1", "--owner-level", "0")
	var links []emulator.Link // the first only looks for another reader, and has no owner level
	until(t, "a link attaches", func() bool { links = w.Links(); return len(links) == 1 && links[0].Epoch != nil })
	if level := *links[0].Epoch; level != 0 {
		t.Errorf("the owner level is not pinned at 0: %v", level)
	}
	w.fill("0", 1)
	contains(t, c.succeeds().out.String(), `"body":"0/3"`)
}

func TestNoContentStopsTheStream(t *testing.T) {
	t.Parallel()
	type message = azeventhubs.AMQPAnnotatedMessage
	type body = azeventhubs.AMQPAnnotatedMessageBody
	cases := []struct {
		message message
		want    string
	}{
		{message{Body: body{Data: [][]byte{{}}}}, `"body":""`},
		{message{Body: body{Data: [][]byte{{0xFF, 0}}}}, `"body_base64":"/wA="`},
		{message{Body: body{Data: [][]byte{[]byte("a\n"), []byte("\x1b\u009b")}}}, `"body":"a\n\u001b\u009b"`},
		{message{Body: body{Value: "text"}}, `"body":"text"`},
		{message{Body: body{Value: []byte{0x80}}}, `"body_base64":"gA=="`},
		{message{Body: body{Value: map[any]any{int64(1): math.Inf(-1), "b": []int32{1, 2}}}}, `"body":"{\"1\":\"-Infinity\",\"b\":[1,2]}"`},
		{message{Body: body{Sequence: [][]any{{true, nil}, {"x"}}}}, `"body":"[[true,null],[\"x\"]]"`},
		{message{
			Body: body{Data: [][]byte{[]byte("b")}},
			ApplicationProperties: map[string]any{
				"at": time.Date(10_000, 1, 2, 0, 0, 0, 0, time.UTC), "bin": []byte{1}, "id": amqp.UUID{15: 1},
				"n": uint64(math.MaxUint64), "nan": math.NaN(), "tenth": float32(0.1),
			},
		}, `"properties":{"at":"10000-01-02T00:00:00Z","bin":"AQ==","id":"00000000-0000-0000-0000-000000000001","n":18446744073709551615,"nan":"NaN","tenth":0.1},"body":"b"`},
	}
	w := newWorld(t, emulator.Options{Partitions: 1})
	producer, err := azeventhubs.NewProducerClientFromConnectionString(w.ConnectionString(), w.HubName(), nil)
	must(t, err)
	defer func() { must(t, producer.Close(t.Context())) }()
	batch, err := producer.NewEventDataBatch(t.Context(), nil)
	must(t, err)
	var want, got []string
	for _, c := range cases {
		must(t, batch.AddAMQPAnnotatedMessage(&c.message, nil))
		want = append(want, c.want+"}\n")
	}
	must(t, producer.SendEventDataBatch(t.Context(), batch, nil))

	output := w.run("consume", "--max-events", "8").succeeds().out.String()
	parseEvents(t, output)
	for line := range strings.Lines(output) {
		got = append(got, regexp.MustCompile(`^.*"message_id":"[^"]*",|"(amqp_body|types)":.*\},`).ReplaceAllString(line, ""))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestConsumeCreatesAContainerOnlyIfItIsMissing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 1)
	w.run("consume", "--container", "fresh", "--hub", "mistyped").fails("does not exist")
	if w.writes() != 0 {
		t.Error("a container was created although the hub is wrong")
	}
	eachOnce(t, w.consume(1, "--container", "fresh"), 1)

	w.InterceptStore(func(call emulator.StoreCall) (fault emulator.StoreFault) {
		if call.Operation == emulator.StoreContainer {
			fault.Status = http.StatusForbidden
		}
		return fault
	})
	eachOnce(t, w.consume(1), 1)
	w.run("consume", "--container", "other").fails("could not be created", "403")
}

func TestConsumeWaitsOutAStoreThatIsBusyAtStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 1)
	w.InterceptStore(func(emulator.StoreCall) emulator.StoreFault {
		return emulator.StoreFault{Status: http.StatusServiceUnavailable}
	})
	c := w.run("consume", "--max-events", "1")
	until(t, "the processor meets the outage", func() bool { return strings.Contains(c.log.String(), "retrying") })
	w.InterceptStore(nil)
	eachOnce(t, parseEvents(t, c.succeeds().out.String()), 1)
}

func TestListenServesHealthAndMetrics(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	c := w.run("consume", "--listen", "127.0.0.1:0", "--heartbeat", "200ms", "--lease", "2s")
	var address []string
	until(t, "the address is logged", func() bool {
		address = regexp.MustCompile(`"address": "(.+)"`).FindStringSubmatch(c.log.String())
		return address != nil
	})
	get := func(path string) (int, string) {
		reply, err := http.Get("http://" + address[1] + path)
		must(t, err)
		body, err := io.ReadAll(reply.Body)
		must(t, errors.Join(err, reply.Body.Close()))
		return reply.StatusCode, string(body)
	}
	until(t, "it is ready and owns both partitions", func() bool {
		status, _ := get("/readyz")
		_, metrics := get("/metrics")
		return status == http.StatusOK && regexp.MustCompile(`(?m)^baton_partitions_owned\{.*\} 2$`).MatchString(metrics)
	})
	w.fill("0", 1)
	until(t, "the write is timed", func() bool {
		_, metrics := get("/metrics")
		return regexp.MustCompile(`(?m)^baton_handler_duration_seconds_count\{.*hub="events".*\} 1$`).MatchString(metrics)
	})
	w.run("consume", "--listen", address[1]).fails("--listen")

	w.InterceptStore(func(emulator.StoreCall) emulator.StoreFault { return emulator.StoreFault{Hang: true} })
	defer w.InterceptStore(nil)
	until(t, "an outage fails readiness", func() bool {
		status, _ := get("/readyz")
		return status == http.StatusServiceUnavailable
	})
	for _, path := range []string{"/healthz", "/livez"} {
		if status, body := get(path); status != http.StatusOK {
			t.Errorf("%s in an outage: %d %s", path, status, body)
		}
	}
}

// writeLog keeps each write apart.
type writeLog struct {
	mu     sync.Mutex
	writes []string
}

func (l *writeLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes = append(l.writes, string(p))
	return len(p), nil
}

func TestABacklogIsWrittenInFewWritesOfWholeLines(t *testing.T) {
	t.Parallel()
	const backlog = 4000
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.fill("0", backlog/2)
	w.fill("1", backlog/2)
	var out writeLog
	// A slow reader lets events pile up, however the machine schedules the link.
	slow := writerFunc(func(p []byte) (int, error) {
		time.Sleep(5 * time.Millisecond)
		return out.Write(p)
	})
	w.start(func(p *process) { p.stdout = slow }, "consume", "--max-events", "3999").succeeds()
	eachOnce(t, parseEvents(t, strings.Join(out.writes, "")), backlog-1)
	if len(out.writes) > backlog/2 {
		t.Errorf("%d events took %d writes", backlog, len(out.writes))
	}
	for _, write := range out.writes {
		if !strings.HasSuffix(write, "\n") || len(write) > 4096 {
			t.Fatalf("a pipe could tear this write of %d bytes: %s", len(write), write)
		}
	}
	if lags := w.lags(); lags[0]+lags[1] != 1 {
		t.Errorf("the lags are %v", lags)
	}
}
