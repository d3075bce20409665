// Package dispatch calls an application's handler and hooks for the events of each tenure: in
// batches, again after a failure, and concurrently within a window.
//
// The type parameter P is how the application is told of a partition. It is only passed on, and
// lets package processor declare the public types.
//
// # Workers
//
// [Dispatcher.Start] gives each tenure a worker, which reads it in one of four ways. worker.serve
// calls the handler with one batch after another. runWindow runs several such sequences at once.
// runAsync takes each event's result later, and runSink writes events to a [Sink] that is flushed
// now and then.
//
// Events come in order within a tenure, or in order for each key in a window. A call that is
// running cannot be stopped, so the worker waits for it even after its timeout. If it outlasts the
// timeout by 15 s, at the default timings, liveness fails. For the same reason, a tenure waits for
// the calls of the last one in its process.
//
// An event may have waited in a batch or a window since it was received, so the lease is checked
// again before each handler call, retries included.
//
// # Failures
//
// An event is finished only when its handler has succeeded or DeadLetter has taken it. Any other
// outcome leaves it unfinished, so the checkpoint cannot pass it. A call that fails is repeated
// with backoff (worker.repeat), and a batch that keeps failing is halved until the event at fault
// is alone (worker.overcome). If that event cannot be dead-lettered, the partition is held, and
// worker.insist goes on trying unless the error is permanent.
//
// Every error of the application goes through [Describer.Blame], so that its text reaches neither
// the store nor a probe's reply.
//
// # Stopping
//
// Once delivery has stopped, a worker finishes the calls that are running and leaves other events
// to the next owner. The exception is an event that later ones have overtaken. Leaving it would
// keep the checkpoint behind those, and a deploy would repeat them, so overtaken events are still
// handled.
//
// # Sinks
//
// A sink's events are finished only by a flush that succeeds. After a failure they are read again
// from the hub, into a new sink. Nobody knows what the failed sink still has, and the worker keeps
// no copies, because a file may be larger than the memory.
//
// A sink is flushed again only once its last flush is saved (writer.awaitSaved). A crash then
// repeats one flush at most, from the same event.
package dispatch
