package demo

import (
	"fmt"
	"slices"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/retry"
)

// fleet is the workers. Only the script's goroutine uses it.
type fleet struct {
	hub     *emulator.Emulator
	deliver func(partition int, body []byte)
	workers []*worker
}

func (f *fleet) start(names ...string) error {
	for _, name := range names {
		w, err := startWorker(name, f.hub, f.deliver)
		if err != nil {
			return err
		}
		f.workers = append(f.workers, w)
	}
	return nil
}

func (f *fleet) worker(name string) *worker {
	return f.workers[slices.IndexFunc(f.workers, func(w *worker) bool { return w.name == name })]
}

func (f *fleet) retire(name string) {
	w := f.worker(name)
	w.retired = true
	w.stop()
}

// readers names the worker that reads each partition.
func (f *fleet) readers() []string {
	readers := make([]string, Partitions)
	for _, w := range f.workers {
		for _, partition := range w.reading() {
			readers[partition] = w.name
		}
	}
	return readers
}

// even reports whether the workers that stay share all partitions equally, and
// those that were retired have ended.
func (f *fleet) even() bool {
	var shares []int
	for _, w := range f.workers {
		switch {
		case w.retired && !retry.Closed(w.ended):
			return false
		case !w.retired && !w.crashed():
			shares = append(shares, len(w.reading()))
		}
	}
	return !slices.Contains(f.readers(), "") && slices.Max(shares)-slices.Min(shares) <= 1
}

// failure returns the error of a worker that ended on its own.
func (f *fleet) failure() error {
	for _, w := range f.workers {
		if !w.crashed() && retry.Closed(w.ended) && w.err != nil {
			return fmt.Errorf("worker %s failed: %w", w.name, w.err)
		}
	}
	return nil
}

// close cuts every worker off: the hub is about to go, so nothing is worth saving.
func (f *fleet) close() {
	for _, w := range f.workers {
		w.crash()
	}
	for _, w := range f.workers {
		w.wait()
	}
}
