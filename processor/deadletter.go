package processor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/amqpvalue"
	"github.com/ehbaton/baton/internal/dispatch"
)

const (
	deadLetterPrefix = "baton-dead-letter-"
	maxCauseBytes    = 1024
	passAdvice       = "keep the event with `baton peek` and pass it with `baton skip`"
)

// stamps are the annotations that a hub puts on each event that it stores.
var stamps = []string{"x-opt-sequence-number", "x-opt-sequence-number-epoch", "x-opt-offset", "x-opt-enqueued-time", "x-opt-partition-key"}

// DeadLetterTo returns a function for [ProcessOptions.DeadLetter] that copies an event to the
// producer's hub. Make the producer as for any hub, and close it after Process has returned.
//
// # The copy
//
// The copy has the body, properties and annotations that the event arrived with, except that an
// AMQP symbol becomes a string. The event's default [ProcessOptions.Key] becomes the copy's
// partition key, unless it is binary or over 128 characters. If the worker crashes before its
// checkpoint, the event is copied again.
//
// The copy gains properties that say where it came from and why. Their names are
// "baton-dead-letter-" and then namespace, hub, consumer-group, partition, sequence-number,
// offset, enqueued-time, cause (the error's text, 1 KB at most) and count. If a copy is read
// and fails in its turn, they are replaced and the count rises. A copy that would be too large
// goes without the cause, or else without all of them, and a warning in the log has what was
// left out.
//
// The Azure SDK cannot send a [partitionclient.Undecoded], a null data section, or a partition
// key that is not a string of 1 to 128 characters. The copy goes without the property,
// annotation, id or body that has one. That part's AMQP encoding goes in a property such as
// "baton-unsent-properties.price".
//
// # When no copy can be made
//
// The function fails, and so the partition is held, in these cases:
//
//   - The event alone is too large. The SDK counts all but the body twice, so 600 KB of
//     properties do not fit a limit of 1 MB.
//   - The event has a value that the SDK would change in sending it.
//   - The producer's hub is the one that p reads, where the event would come round for ever.
//
// In the first two, keep the event with `baton peek` and pass it with `baton skip`.
//
// # Replaying
//
// Once the cause is mended, run the same worker on the dead-letter hub, with the same store and
// no DeadLetter. That hub has checkpoints of its own, so the next replay starts after these
// events. A replay does not restore order: later events with the same keys have been handled by
// then. To read the copies first, use `baton peek` on that hub.
//
// Do not send the copies back to the first hub: each of its consumer groups would get them
// again, with the error's text. `baton send` refuses to.
func (p *Processor) DeadLetterTo(producer *azeventhubs.ProducerClient) func(ctx context.Context, partition Partition, event *azeventhubs.ReceivedEventData, cause error) error {
	return (&deadLetterHub{processor: p, producer: producer}).send
}

type deadLetterHub struct {
	processor *Processor
	producer  *azeventhubs.ProducerClient
	distinct  atomic.Bool // it is known not to be the source
}

func (h *deadLetterHub) send(ctx context.Context, partition Partition, event *azeventhubs.ReceivedEventData, cause error) error {
	if h.producer == nil {
		return errors.New("the producer given to DeadLetterTo is nil")
	}
	if err := h.checkDistinct(ctx, partition, event); err != nil {
		return err
	}
	raw := event.RawAMQPMessage
	if raw == nil { // a test has made the event
		raw = &azeventhubs.AMQPAnnotatedMessage{ApplicationProperties: event.Properties, Body: azeventhubs.AMQPAnnotatedMessageBody{Data: [][]byte{event.Body}}}
	}
	message, err := amqpvalue.Resendable(*raw)
	if err != nil {
		return unencodable(err)
	}
	var options azeventhubs.EventDataBatchOptions
	// A Kafka key that cannot be a partition key still travels as an annotation.
	if key := dispatch.DefaultKey(event); amqpvalue.IsPartitionKey(key) {
		options.PartitionKey = &key
	}
	batch, err := h.producer.NewEventDataBatch(ctx, &options)
	if err != nil {
		return fmt.Errorf("reaching the dead-letter hub: %w", err)
	}
	origin := h.processor.source.origin(partition, event)
	whole := maps.Clone(origin)
	whole["cause"] = boundedText(cause)
	for _, notes := range []map[string]any{whole, origin, nil} {
		if err := batch.AddAMQPAnnotatedMessage(deadLetterCopy(message, notes), nil); errors.Is(err, azeventhubs.ErrEventDataTooLarge) {
			continue
		} else if err != nil {
			return unencodable(err)
		}
		if err := h.producer.SendEventDataBatch(ctx, batch, nil); err != nil {
			return fmt.Errorf("sending to the dead-letter hub: %w", err)
		}
		if len(notes) < len(whole) {
			h.processor.log.Warn("a dead-lettered event left no room for its cause", zap.String("partition", partition.ID), zap.Int64("sequence", event.SequenceNumber),
				zap.Bool("has_origin", notes != nil), zap.String("cause", boundedText(cause)))
		}
		return nil
	}
	return fmt.Errorf("the event is too large for the dead-letter hub even with nothing added (all but its body counts twice): use a hub with a higher limit, or %s: %w", passAdvice, azeventhubs.ErrEventDataTooLarge)
}

func unencodable(err error) error {
	return fmt.Errorf("the event cannot be encoded for the dead-letter hub as it arrived: %s: %w", passAdvice, err)
}

// checkDistinct refuses the source, where a bad event would come round for ever. A
// producer does not tell its namespace, so the hub is known by its name, by when it
// was created, and by having got as far as the event.
func (h *deadLetterHub) checkDistinct(ctx context.Context, partition Partition, event *azeventhubs.ReceivedEventData) error {
	if h.distinct.Load() {
		return nil
	}
	target, err := h.producer.GetEventHubProperties(ctx, nil)
	if err != nil {
		return fmt.Errorf("reaching the dead-letter hub: %w", err)
	}
	if strings.EqualFold(target.Name, h.processor.source.hub) && slices.Contains(target.PartitionIDs, partition.ID) {
		own, ownErr := h.processor.tenures.Broker.Hub(ctx)
		end, err := h.producer.GetPartitionProperties(ctx, partition.ID, nil)
		if err := errors.Join(ownErr, err); err != nil {
			return fmt.Errorf("comparing the dead-letter hub with the source: %w", err)
		}
		if own.Created.Equal(target.CreatedOn) && end.LastEnqueuedSequenceNumber >= event.SequenceNumber {
			return fmt.Errorf("the dead-letter hub %q is the hub being read, so the event would come back for ever: give DeadLetterTo a producer for another hub", target.Name)
		}
	}
	h.distinct.Store(true)
	return nil
}

// origin says where an event is from, under names that lack deadLetterPrefix.
func (s source) origin(partition Partition, event *azeventhubs.ReceivedEventData) map[string]any {
	earlier, _ := event.Properties[deadLetterPrefix+"count"].(int64)
	origin := map[string]any{
		"namespace": s.namespace, "hub": s.hub, "consumer-group": s.group, "partition": partition.ID,
		"sequence-number": event.SequenceNumber, "offset": event.Offset, "count": earlier + 1,
	}
	if event.EnqueuedTime != nil {
		origin["enqueued-time"] = *event.EnqueuedTime
	}
	return origin
}

func boundedText(err error) string {
	text := fmt.Sprint(err)
	return strings.ToValidUTF8(text[:min(len(text), maxCauseBytes)], "")
}

// deadLetterCopy replaces the hub's stamps and any earlier notes with these notes.
func deadLetterCopy(message azeventhubs.AMQPAnnotatedMessage, notes map[string]any) *azeventhubs.AMQPAnnotatedMessage {
	message.MessageAnnotations = maps.Clone(message.MessageAnnotations)
	for _, stamp := range stamps {
		delete(message.MessageAnnotations, stamp)
	}
	properties := map[string]any{}
	for name, value := range message.ApplicationProperties {
		if !strings.HasPrefix(name, deadLetterPrefix) {
			properties[name] = value
		}
	}
	for name, value := range notes {
		properties[deadLetterPrefix+name] = value
	}
	if message.ApplicationProperties = properties; len(properties) == 0 {
		message.ApplicationProperties = nil
	}
	return &message
}
