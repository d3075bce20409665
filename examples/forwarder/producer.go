package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	connections   = 8
	linger        = 5 * time.Millisecond
	batchMessages = 100
	batchBytes    = 1 << 20
)

type message struct {
	Partition string `json:"partition"`
	Sequence  int64  `json:"sequence"`
	Body      []byte `json:"body"` // in base64
}

type queued struct {
	message
	done func(error)
}

// producer stands in for a Kafka or Pub/Sub client. It gathers messages for a moment, and POSTs
// several batches at once, so their results come in any order.
type producer struct {
	url    string
	client *http.Client
	queue  chan queued
	// gathering lets one batch fill at a time.
	gathering sync.Mutex
	stop      context.CancelFunc
	senders   sync.WaitGroup
}

func startProducer(url string) *producer {
	ctx, stop := context.WithCancel(context.Background())
	p := &producer{url: url, queue: make(chan queued), stop: stop, client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: connections},
		Timeout:   10 * time.Second, // within Baton's drain timeout
		// A redirect could turn the POST into a GET, whose success would lose the batch.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for range connections {
		p.senders.Go(func() {
			for batch := p.gather(ctx); len(batch) > 0; batch = p.gather(ctx) {
				err := p.post(ctx, batch)
				for _, q := range batch {
					q.done(err)
				}
			}
		})
	}
	return p
}

// send calls done with the message's result, later. It blocks while every connection is busy.
func (p *producer) send(ctx context.Context, m message, done func(error)) {
	select {
	case p.queue <- queued{m, done}:
	case <-ctx.Done():
		done(ctx.Err())
	}
}

// close fails the messages that have no result yet.
func (p *producer) close() {
	p.stop()
	p.senders.Wait()
	p.client.CloseIdleConnections()
}

// gather returns an empty batch only once the producer is closed.
func (p *producer) gather(ctx context.Context) (batch []queued) {
	p.gathering.Lock()
	defer p.gathering.Unlock()
	var due <-chan time.Time
	for size := 0; len(batch) < batchMessages && size < batchBytes; {
		select {
		case q := <-p.queue:
			if batch, size = append(batch, q), size+len(q.Body); due == nil {
				due = time.After(linger)
			}
		case <-due:
			return batch
		case <-ctx.Done():
			return batch
		}
	}
	return batch
}

func (p *producer) post(ctx context.Context, batch []queued) error {
	body, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.Copy(io.Discard, response.Body) // so that the connection is used again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %s", response.Status)
	}
	return nil
}
