// Package poster is the handler of `baton consume --post`: it sends batches of events to an HTTP
// service, and turns the reply's status into the handler's result.
//
// Its errors are safe to log and to store. They hold nothing of the URL but its host, and no
// text of a reply, which often quotes the request's path or headers.
package poster

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/cmd/baton/internal/eventjson"
	"github.com/ehbaton/baton/internal/dispatch"
	"github.com/ehbaton/baton/processor"
)

const (
	// maxRequest bounds a request's body, unless it has a single event.
	maxRequest = 1_000_000
	// maxReply and replyPatience bound the reading of a reply's body, which lets its connection be
	// used again. The status has come by then, so a body that stalls must not keep the events back.
	maxReply      = 4 << 10
	replyPatience = 250 * time.Millisecond
	// usualFields is room for what an event's JSON has besides its body.
	usualFields = 160
)

// Poster is safe for concurrent use.
type Poster struct {
	url, origin, authorization string
	timeout                    time.Duration
	// transport is used without an http.Client, which would follow redirects and quote the URL in its errors.
	transport *http.Transport
	waits     waits
}

// Origin is the URL's scheme and host, which are no secret.
func (p *Poster) Origin() string { return p.origin }

// Close closes the idle connections.
func (p *Poster) Close() { p.transport.CloseIdleConnections() }

// Handle is a [processor.BatchHandler]. It makes one request at most, and leaves the events that
// do not fit to a later call, so that each 2xx counts towards the checkpoint at once.
func (p *Poster) Handle(ctx context.Context, from processor.Partition, events []*azeventhubs.ReceivedEventData) error {
	if err := p.waits.await(ctx, from); err != nil {
		return err
	}
	body, count := encode(from.ID, events)
	if err := p.send(ctx, from, body); err != nil || count == len(events) {
		return err
	}
	return dispatch.PartlyDone(count)
}

// encode returns a JSON array of the first event and as many more as fit, and counts them.
func encode(partition string, events []*azeventhubs.ReceivedEventData) (body []byte, count int) {
	size := 0
	for _, event := range events {
		size += len(event.Body) + usualFields
	}
	body = append(make([]byte, 0, min(size, maxRequest)), '[')
	for _, event := range events {
		longer := eventjson.Append(body, partition, event)
		if count > 0 && len(longer) > maxRequest {
			break
		}
		body, count = longer, count+1
		body[len(body)-1] = ',' // in place of the newline
	}
	body[len(body)-1] = ']'
	return body, count
}

func (p *Poster) send(ctx context.Context, from processor.Partition, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return errBadURL
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"baton"},
		"Baton-Partition": {from.ID}, "Baton-Epoch": {strconv.FormatInt(from.Epoch, 10)},
	}
	if p.authorization != "" {
		request.Header.Set("Authorization", p.authorization)
	}
	reply, err := p.transport.RoundTrip(request)
	if err != nil {
		return noReply(ctx, err, p.timeout)
	}
	defer func() { _ = reply.Body.Close() }()
	var text []byte
	if reply.StatusCode >= http.StatusOK { // after a 101 the body is the bare connection, which has no timeout
		defer time.AfterFunc(replyPatience, cancel).Stop()
		text, _ = io.ReadAll(io.LimitReader(reply.Body, maxReply)) // the status counts even if the body breaks
	}
	if reply.StatusCode == http.StatusBadRequest && reply.TLS == nil && wantsTLS.Match(text) {
		return failure("the receiver expects TLS: check whether the URL should start with https://")
	}
	if err = judge(reply.StatusCode); err != nil && !processor.IsPermanent(err) {
		return p.waits.note(from, retryAfter(reply.Header, time.Now()), err)
	}
	return err
}
