package dispatch

import "github.com/ehbaton/baton/internal/broker"

// intake receives events, finds their keys and adds them to a window.
type intake[P any] struct {
	window  *window[P]
	unkeyed []*broker.Event
	keying  int64  // the number of the event whose key was asked for last
	keyed   []slot // not yet in the window
}

// run returns when delivery has stopped, or an event's key cannot be found. That
// event cannot be ordered, nor can any after it.
func (in *intake[P]) run() {
	for err := isolate(in.untilFailure); err != nil; err = isolate(in.untilFailure) {
		in.flush()
		w, failed := in.window.worker, in.keying
		again := func() error {
			in.unkeyed[0] = w.tenure.Again(failed)
			return in.key()
		}
		if !w.settle(task{name: "Key", events: []int64{failed}, call: again}, w.judge(err)) {
			return
		}
		if len(in.keyed) == 0 { // it was dead-lettered
			in.window.pass(failed)
			in.unkeyed = in.unkeyed[1:]
		}
	}
}

func (in *intake[P]) untilFailure() error {
	for {
		for len(in.unkeyed) > 0 {
			if err := catch(in.key); err != nil {
				return err
			}
		}
		in.flush()
		w := in.window.worker
		if in.unkeyed = w.gather(w.tenure.AwaitRoom(w.Options.MaxBatchSize)); len(in.unkeyed) == 0 {
			return nil
		}
		in.keyed = make([]slot, 0, len(in.unkeyed))
	}
}

// key moves one event from unkeyed to keyed.
func (in *intake[P]) key() error {
	event := in.unkeyed[0]
	in.keying = event.SequenceNumber
	key := in.window.worker.Options.Key(event)
	in.window.worker.dispatcher.noteKey(key)
	in.keyed, in.unkeyed = append(in.keyed, slot{sequence: in.keying, event: event, key: key}), in.unkeyed[1:]
	return nil
}

func (in *intake[P]) flush() {
	in.window.add(in.keyed)
	in.keyed = nil
}
