package demo

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/timing"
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

// crash returns the stored sequence number of each partition that the worker was reading.
func (f *fleet) crash(ctx context.Context, name string) (map[int]int64, error) {
	w := f.worker(name)
	partitions := w.reading()
	w.crash()

	onlooker := newNetwork()
	defer onlooker.cut()
	store, err := openStore(f.hub, onlooker)
	if err != nil {
		return nil, err
	}
	path := strings.ToLower(f.hub.Namespace() + "/" + f.hub.HubName() + "/$Default")
	stored, err := records.NewGroup(store, path, timing.Default.Call()).List(ctx)
	checkpoints := map[int]int64{}
	for _, c := range stored.Checkpoints {
		if partition, _ := strconv.Atoi(c.Partition); slices.Contains(partitions, partition) {
			checkpoints[partition] = c.SequenceNumber
		}
	}
	return checkpoints, err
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
