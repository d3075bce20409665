package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/retry"
)

// patience only bounds a test that is failing.
const patience = 90 * time.Second

// neverSignIn stands in for the real sign-in in every test that has no fake of its own.
func neverSignIn() (azcore.TokenCredential, error) { return nil, errors.New("tests do not sign in") }

// world is an emulator, and the environment of the commands run against it.
type world struct {
	*emulator.Emulator
	t   *testing.T
	env map[string]string
}

func newWorld(t *testing.T, options emulator.Options) *world {
	t.Helper()
	w := &world{Emulator: emulator.StartForTest(t, &options), t: t, env: map[string]string{}}
	for _, pair := range w.Environment() {
		name, value, _ := strings.Cut(pair, "=")
		w.env[name] = value
	}
	return w
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// call is one run of the command, in this process.
type call struct {
	t                    *testing.T
	out, log             buffer
	signal, secondSignal context.CancelFunc
	done                 chan struct{}
	status               int
}

// start lets change, if not nil, replace parts of the process.
func (w *world) start(change func(*process), args ...string) *call {
	c := &call{t: w.t, done: make(chan struct{})}
	p := &process{
		stdin: strings.NewReader(""), stdout: &c.out, stderr: &c.log,
		getenv: func(name string) string { return w.env[name] }, signIn: neverSignIn, tls: w.TLSConfig(),
	}
	p.stop, c.signal = context.WithCancel(context.Background())
	p.hurry, c.secondSignal = context.WithCancel(context.Background())
	if change != nil {
		change(p)
	}
	go func() {
		defer close(c.done)
		c.status = p.run(args)
	}()
	w.t.Cleanup(func() {
		c.signal()
		c.secondSignal()
		c.wait()
	})
	return c
}

func (w *world) run(args ...string) *call { return w.start(nil, args...) }

func (w *world) pipe(input string, args ...string) *call {
	return w.start(func(p *process) { p.stdin = strings.NewReader(input) }, args...)
}

func (c *call) wait() {
	c.t.Helper()
	until(c.t, "the command ends", func() bool { return retry.Closed(c.done) })
}

func (c *call) succeeds() *call {
	c.t.Helper()
	if c.wait(); c.status != 0 {
		c.t.Fatalf("exit status %d:\n%s", c.status, &c.log)
	}
	return c
}

// fails expects every part in standard error.
func (c *call) fails(parts ...string) *call {
	c.t.Helper()
	if c.wait(); c.status == 0 {
		c.t.Fatalf("the command succeeded:\n%s%s", &c.out, &c.log)
	}
	contains(c.t, c.log.String(), parts...)
	return c
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type event struct {
	Partition string
	Sequence  int64
	Offset    string
	Enqueued  time.Time
	Key, Body string
}

func parseEvents(t *testing.T, output string) []event {
	t.Helper()
	var events []event
	for line := range strings.Lines(output) {
		var e event
		must(t, json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	return events
}

// consume returns the next n events of the group.
func (w *world) consume(n int, args ...string) []event {
	w.t.Helper()
	return parseEvents(w.t, w.run(append([]string{"consume", "--max-events", fmt.Sprint(n)}, args...)...).succeeds().out.String())
}

func (w *world) fill(partition string, n int) {
	w.t.Helper()
	for range n {
		must(w.t, w.Append(partition, fmt.Appendf(nil, "%s/%d", partition, w.LastSequence(partition)+1)))
	}
}

func (w *world) status(args ...string) admin.Status {
	w.t.Helper()
	var status admin.Status
	must(w.t, json.Unmarshal([]byte(w.run(append([]string{"status", "--json"}, args...)...).succeeds().out.String()), &status))
	return status
}

func (w *world) lags() []int64 {
	w.t.Helper()
	var lags []int64
	for _, p := range w.status().Partitions {
		lags = append(lags, *p.Lag)
	}
	return lags
}

func (w *world) store() checkpointstore.Store {
	w.t.Helper()
	client, err := container.NewClientFromConnectionString(w.StorageConnectionString(), w.ContainerName(), nil)
	must(w.t, err)
	store, err := checkpointstore.NewBlob(client, nil)
	must(w.t, err)
	return store
}

// blob names a record of the default group. A name that starts with a slash follows the namespace.
func (w *world) blob(name string) string {
	if strings.HasPrefix(name, "/") {
		return w.Namespace() + name
	}
	return w.Namespace() + "/" + strings.ToLower(w.HubName()) + "/$default/" + name
}

func (w *world) get(name string) checkpointstore.Record {
	w.t.Helper()
	record, _, err := w.store().Get(w.t.Context(), w.blob(name))
	must(w.t, err)
	return record
}

// put writes a record as another program would, from keys and values in turn.
func (w *world) put(name string, pairs ...string) {
	w.t.Helper()
	metadata := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		metadata[pairs[i]] = pairs[i+1]
	}
	if _, written, err := w.store().Put(w.t.Context(), w.blob(name), metadata, w.get(name).ETag); !written {
		w.t.Fatalf("%s was not written: %v", name, err)
	}
}

// writes counts the store calls that could change a blob or a container.
func (w *world) writes() int64 {
	calls := w.StoreStats().Calls
	return calls[emulator.StorePut] + calls[emulator.StoreSetMetadata] + calls[emulator.StoreDelete] + calls[emulator.StoreContainer]
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// ended is a signal that has already come.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
