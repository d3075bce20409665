// Package partitionclient lets a program read partitions in loops of its own, as it would with
// the Azure SDK's processor. A [github.com/ehbaton/baton/processor.Handler] is simpler, and
// brings retries and dead letters, so use this package only if you need that control.
//
// Call the processor's Run, take each [Client] from its NextPartitionClient, and read it in a
// goroutine of its own:
//
//	defer client.Close(context.Background())
//	for {
//		events, err := client.ReceiveEvents(client.Context(), 100)
//		if err != nil {
//			return // delivery has ended
//		}
//		if err := write(client.Context(), events); err != nil {
//			return // a new client delivers these events again
//		}
//		client.MarkProcessed(events[len(events)-1])
//	}
//
// To stop, call the processor's Drain and then its Close, and keep reading meanwhile. The
// package's example has the whole loop.
//
// A client serves one tenure, which is one instance's turn at reading one partition. It
// reconnects by itself after the last event that it had, so within a tenure each event comes
// once and in order.
//
// # What is not guaranteed
//
//   - An event may come again in a later tenure. After a crash, the next owner starts at the
//     last checkpoint.
//   - A client cannot recall an event that it has returned. If the partition is lost meanwhile,
//     two instances may work on it at once. [Client.Epoch] lets your destination refuse the
//     former owner.
//   - Nothing is retried for you, and a mark passes every event before it. A loop that goes on
//     after a failed write loses those events, so retry the write or close the client.
//
// # Finishing events
//
// The checkpoint moves only over events that you have said are finished. Choose by the order in
// which they finish:
//
//   - In order: [Client.MarkProcessed], which is saved on a timer, or
//     [Client.UpdateCheckpoint], which saves at once.
//   - In any order, as in a pool of goroutines or in callbacks: [Client.Ack], for every event.
//
// Each refuses an event that another client delivered. A handoff or a shutdown waits, within
// the drain timeout, until every event that was received is finished or the client is closed.
// That is why a deploy repeats nothing. To mark an event is to finish it with any of these
// calls, and the mark is the position up to which all are finished.
//
// # The end of delivery
//
// When a tenure ends, [Client.ReceiveEvents] fails with an error that matches
// [ErrDisconnected], whose documentation gives the reasons, and says what becomes of the events
// that you still have.
package partitionclient
