package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ehbaton/baton/internal/dispatch"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/tenure"
)

// Process runs the processor, gives every event to handler, and checkpoints what the handler
// has finished. It takes the place of [Processor.Run] and [Processor.NextPartitionClient]. Nil
// options mean the defaults.
//
// When ctx ends, Process hands its partitions to its peers with [Processor.Drain], and then
// calls [Processor.Shutdown]. The handler still gets events meanwhile, so keep whatever it
// writes to open until Process has returned. The handler's context has the values of ctx, but
// does not end with it. To stop without a drain, call Shutdown yourself.
//
// Process returns nil after a clean stop. It fails at the start if the options are wrong, or
// for the reasons that Run gives. Later it fails if the handler returns an error that wraps
// [ErrStop], or if a final checkpoint could not be saved. An ordinary failure of the handler
// does not end it, but is retried as [Handler] describes.
//
// With [Options.Until], Process also ends by itself. It then returns nil only if the group got
// there. See [ErrUnfinished].
func (p *Processor) Process(ctx context.Context, handler Handler, options *ProcessOptions) error {
	options = cmp.Or(options, &ProcessOptions{})
	resolved, err := options.resolve(handler)
	if err != nil {
		return err
	}
	committer, commits := handler.(tenure.Committer)
	if commits {
		if err := p.admit(committer, resolved); err != nil {
			return err
		}
	}
	if run, err := p.begin(); !run {
		return p.result(ctx, err)
	}
	p.tenures.Committer = committer
	config := dispatch.Config[Partition]{
		Options: dispatch.Options[Partition](resolved), FitWindow: options.Window == 0, Commits: commits,
		Permanent: IsPermanent, Describe: p.options.DescribeError, Timings: p.timings, Log: p.log, Metrics: p.tenures.Metrics, Overruns: &p.overruns,
		Tracer:  telemetry.NewTracer(p.options.TracerProvider, p.source.namespace, p.source.hub, p.source.group),
		Spacing: p.tenures.Spacing,
		Stop:    func() { p.stop(nil) },
	}
	handler.configure(&config)
	d := dispatch.New(config)

	var own sync.WaitGroup
	own.Go(func() {
		select {
		case <-ctx.Done():
			_ = p.Drain(p.life) // it only fails if the processor stops meanwhile
			p.stop(nil)
		case <-p.life.Done():
		}
	})
	own.Go(func() {
		for next, err := p.next(context.Background()); err == nil; next, err = p.next(context.Background()) {
			d.Start(ctx, Partition{ID: next.Partition(), Epoch: next.Epoch()}, next)
		}
	})
	runErr := p.result(ctx, p.run())
	own.Wait()
	d.Wait()
	return errors.Join(runErr, d.Err(), p.Shutdown(context.WithoutCancel(ctx)))
}

// admit refuses whatever would part a handler's writes from the checkpoint.
func (p *Processor) admit(handler tenure.Committer, options ProcessOptions) error {
	const subject = "a handler that commits with the checkpoint"
	var errs []error
	if handler.CommitsTo() != p.store {
		errs = append(errs, errors.New(subject+" must come from the very store that processor.New was given"))
	}
	if options.Concurrency > 1 {
		errs = append(errs, fmt.Errorf("%s cannot have a Concurrency of %d, since one position cannot say which events are done: use larger batches or more partitions", subject, options.Concurrency))
	}
	if p.options.ResumeSource != nil {
		errs = append(errs, errors.New(subject+" cannot have a ResumeSource, since only the checkpoint says which events are done"))
	}
	return errors.Join(errs...)
}
