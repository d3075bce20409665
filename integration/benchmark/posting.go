//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// postBatch is the number of events in a request.
const postBatch = 100

// posting compares `baton consume --post` with the same command writing to a pipe.
func (b *bench) posting(ctx context.Context) ([]table, error) {
	figures := table{
		title: "Posting over HTTP",
		setUp: fmt.Sprintf("Each process delivers a backlog of %d events, timed from its start. Requests have up to %d events and go to a receiver on loopback. "+
			"The receiver and the pipe's reader only count the events.", b.printedEvents, postBatch),
		header: []string{"Backlog", "Output", "Events a second", "Peak memory"},
	}
	targets := newVerdicts()
	for _, partitions := range []int{4, 32} {
		l := backlog{size: "100 B", partitions: partitions, timed: b.printedEvents}
		piped, posted := l.reader("A pipe", spec{Side: baton}), l.reader("--post", spec{Side: baton, Count: postBatch})
		r, err := startBacklog(site{partitions: partitions}, l.each(), func(int) []byte { return textBody })
		if err != nil {
			return nil, err
		}
		b.interleave(ctx, "post "+l.String(), b.runs, []*contender{piped, posted}, func(s spec) (trial, error) { return b.tryOutput(ctx, r, s) })
		r.stop()
		for _, c := range []*contender{piped, posted} {
			figures.add(l.String(), c.name, c.sample(trial.rate).format(whole), c.sample(trial.peak).format(megabytes))
		}
		targets.judge(l.String()+": rate of --post over a pipe's", posted.sample(trial.rate).over(piped.sample(trial.rate)), ratio, atLeast(0.5))
		targets.judge(l.String()+": peak memory of --post over a pipe's", posted.sample(trial.peak).over(piped.sample(trial.peak)), ratio, atMost(1))
	}
	return []table{figures, targets.table}, nil
}

// tryOutput runs the command until it has delivered the backlog: in requests of s.Count events, or with none to a pipe.
func (b *bench) tryOutput(ctx context.Context, r *rig, s spec) (trial, error) {
	ctx, cancel := context.WithTimeout(ctx, trialLimit)
	defer cancel()
	defer r.DropConnections() // no link of this consumer may meet the next

	cmd, err := b.printer(ctx, r, s)
	if err != nil {
		return trial{}, err
	}
	var delivered atomic.Int64
	complete := make(chan struct{})
	count := func(events int) {
		if total := int(delivered.Add(int64(events))); total >= s.Timed && total-events < s.Timed {
			close(complete)
		}
	}
	if s.Count > 0 {
		receiver := httptest.NewServer(countingReceiver(count))
		defer receiver.Close()
		cmd.args = append(cmd.args, "--post", receiver.URL, "--batch-size", fmt.Sprint(s.Count))
	}
	began := time.Now()
	consumer, err := startProcess(ctx, cmd, func([]byte) error { count(1); return nil })
	if err != nil {
		return trial{}, err
	}
	select {
	case <-complete:
	case <-consumer.exited:
		return trial{}, errors.Join(errStoppedEarly, consumer.wait())
	}
	end := reading{Events: int64(s.Timed), Elapsed: time.Since(began), PeakBytes: procBytes(fmt.Sprintf("/proc/%d/status", consumer.process.Pid), "VmHWM")}
	consumer.signal(syscall.SIGTERM)
	if err = consumer.wait(); err == nil && delivered.Load() != end.Events {
		err = fmt.Errorf("the consumer delivered %d events, not %d", delivered.Load(), s.Timed)
	}
	return trial{end: end}, err
}

// countingReceiver parses nothing, since it shares the machine with what is measured.
func countingReceiver(count func(events int)) http.HandlerFunc {
	buffers := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	return func(w http.ResponseWriter, r *http.Request) {
		body := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(body)
		body.Reset()
		if _, err := body.ReadFrom(r.Body); err != nil {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		count(bytes.Count(body.Bytes(), []byte(`{"partition":`)))
	}
}
