package consumer

import (
	"context"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/cmd/baton/internal/poster"
	"github.com/ehbaton/baton/internal/worker"
	"github.com/ehbaton/baton/processor"
)

// Posting is what --post is asked for.
type Posting struct {
	Poster                 *poster.Poster
	BatchSize, Concurrency int
	// DeadLetterHub is in the namespace that is read. Without one, a refused event holds its partition.
	DeadLetterHub string
}

// post is a worker whose handler is the poster.
func (o Options) post(stop, hurry context.Context, w *worker.Worker, j joining) error {
	defer o.Posting.Poster.Close()
	o.Processor.DescribeError = poster.Describe
	instance, err := w.NewProcessor(processor.Hub(j.Target), j.Store, o.Processor)
	if err != nil {
		return err
	}
	options := processor.ProcessOptions{MaxBatchSize: o.Posting.BatchSize, Concurrency: o.Posting.Concurrency}
	if name := o.Posting.DeadLetterHub; name != "" {
		producer, err := openDeadLetterHub(stop, j.Target, name, j.log)
		if err != nil {
			return err
		}
		defer closeProducer(hurry, producer)
		options.DeadLetter = instance.DeadLetterTo(producer)
	}
	return o.join(stop, j, instance, func() error {
		return w.Process(stop, hurry, instance, processor.BatchHandler(o.Posting.Poster.Handle), &options)
	}, zap.String("receiver", o.Posting.Poster.Origin()))
}
