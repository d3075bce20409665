package consumer

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync/atomic"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/cmd/baton/internal/stream"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// stopPoll is how often a partition that can write no more checks whether it is to be given up.
const stopPoll = 20 * time.Millisecond

var errNotTaken = errors.New("the last lines were not taken from standard output, so they are not checkpointed and the next run repeats them: " +
	"read the output while the command runs, or give a slow reader a longer --drain-timeout")

// relay gives an instance's events to a printer. It reads the partition clients
// itself, because a handler finishes a batch whole or not at all, and a write
// that fails or meets --max-events finishes a part.
type relay struct {
	instance     *processor.Processor
	out          *printer
	metrics      *telemetry.Instruments
	drainTimeout time.Duration
	hasEnd       bool // by --until
}

// run returns once the partitions are released. After stop has ended it hands them
// to peers first, unless hurry ends too. It does not wait for a write that is stuck.
func (r relay) run(stop, hurry context.Context) error {
	output := r.out.stream
	// Nothing is gained by waiting for lines that cannot become safe.
	patience, giveUp := context.WithCancel(hurry)
	defer giveUp()
	defer context.AfterFunc(output.Broken(), giveUp)()

	// The last call of Shutdown reports what these would.
	shutdown := func() { _ = r.instance.Shutdown(patience) }
	defer context.AfterFunc(patience, shutdown)()
	defer context.AfterFunc(stop, func() {
		_ = r.instance.Drain(patience) // it fails only with patience
		shutdown()
	})()
	var notTaken atomic.Bool
	defer context.AfterFunc(r.out.closed, func() {
		// Unlike a signal, the limit sets no deadline, so a reader that moves may take its time.
		if !output.Flush(stop, r.drainTimeout) && stop.Err() == nil {
			notTaken.Store(true)
			giveUp()
		}
		shutdown()
	})()
	go func() {
		for {
			client, err := r.instance.NextPartitionClient(context.Background())
			if err != nil {
				return // Run has the reason
			}
			go r.read(partition{client})
		}
	}()
	runErr := r.instance.Run(context.Background())
	unsaved := r.instance.Shutdown(patience)

	closed, broken := context.Cause(r.out.closed), context.Cause(output.Broken())
	enough := errors.Is(closed, errEnough)
	if enough || closed != nil && errors.Is(broken, closed) {
		closed = nil
	}
	finished := r.hasEnd && runErr == nil
	switch {
	case errors.Is(broken, stream.ErrReaderGone):
		if (enough || finished || stop.Err() != nil) && output.Settled() && unsaved == nil {
			return runErr // it left after the last checkpoint
		}
		return errors.Join(runErr, fmt.Errorf("%w\nNothing more was saved, and the next run repeats the events after the last checkpoint. "+
			"Lines that the reader took before that count as processed: if it crashed with some unfinished, replay them with `baton reset`. "+
			"To read only some, use `baton peek`, or --max-events with a reader that reads to the end", broken))
	case broken == nil && (notTaken.Load() || errors.Is(runErr, processor.ErrUnfinished) && !output.Settled()):
		broken = errNotTaken
	}
	return errors.Join(closed, broken, runErr, unsaved)
}

// read closes the client once its lines are safe, or can no longer be saved.
func (r relay) read(client partition) {
	ctx := client.Context()
	r.out.stream.Await(ctx, r.write(client))
	// Closing a client that still delivers would make the processor issue a new one, again and again.
	for client.stopped() == nil && retry.Sleep(ctx, stopPoll) {
		continue
	}
	// The stop path waits for this. It reports a save that fails, and tries again.
	_ = client.Close(ctx)
}

// write takes about one write's worth of events at a time, until delivery stops or the
// printer closes, and returns the position of its last line. Events that are not yet
// written then are left to the next owner, so that a handoff has little to wait for
// however slowly the output is read.
func (r relay) write(client partition) (position int64) {
	for want := 1; ; {
		events, err := client.ReceiveEvents(context.Background(), want)
		if err != nil {
			return position
		}
		for len(events) > 0 {
			began := r.metrics.Now()
			done := r.out.print(client.Context(), client, events)
			if done.events == 0 {
				return position
			}
			r.metrics.Handled(began, nil)
			if events, want, position = events[done.events:], done.fit, done.position; len(events) > 0 && !client.delivering() {
				return position
			}
		}
	}
}

// partition is a client as a printer's source.
type partition struct{ *partitionclient.Client }

// delivering stays true at the run's end, where no next owner would write the events in hand.
func (p partition) delivering() bool {
	err := p.stopped()
	return err == nil || errors.Is(err, tenure.ErrAtCutoff)
}

// stopped returns why delivery has stopped, if it has. It has to try a receive, since the client's
// context outlives the start of a handoff. One whose context has ended takes no event.
func (p partition) stopped() error {
	ended, end := context.WithCancel(context.Background())
	end()
	if _, err := p.ReceiveEvents(ended, 1); errors.Is(err, partitionclient.ErrDisconnected) {
		return err
	}
	return nil
}

// whileRead is a store that saves no checkpoint once the output's reader has gone. A
// reader takes lines in bulk, so one that crashed may not have got to the last that
// were marked, and a mark cannot be taken back.
type whileRead struct {
	checkpointstore.Store
	output *stream.Stream
}

func (s whileRead) Put(ctx context.Context, name string, metadata map[string]string, etag string) (checkpointstore.Record, bool, error) {
	if path.Base(path.Dir(name)) == "checkpoint" && errors.Is(s.output.Err(), stream.ErrReaderGone) {
		// A client does not announce a retry after ErrDisconnected.
		return checkpointstore.Record{}, false, fmt.Errorf("%w: %w", partitionclient.ErrDisconnected, stream.ErrReaderGone)
	}
	return s.Store.Put(ctx, name, metadata, etag)
}
