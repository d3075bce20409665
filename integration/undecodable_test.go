package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

// sendProperty sends an event whose one property is the given AMQP value. The Go
// SDK cannot encode these either, so the event travels as the bytes of a batch.
func (s *site) sendProperty(partition string, value []byte) {
	s.t.Helper()
	const batchFormat = 0x80013700
	event := []byte{0x00, 0x53, 0x74, 0xc1, byte(4 + len(value)), 2, 0xa1, 1, 'p'} // application properties
	event = append(event, value...)
	event = append(event, 0x00, 0x53, 0x75, 0xa0, 1, 'x') // body

	ctx := patient(s.t)
	key, err := azeventhubs.ParseConnectionString(s.hub.ConnectionString)
	testrig.Check(s.t, err)
	conn, err := amqp.Dial(ctx, "amqp://"+s.emulator.Namespace(), &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(*key.SharedAccessKeyName, *key.SharedAccessKey)})
	testrig.Check(s.t, err)
	defer func() { _ = conn.Close() }()
	session, err := conn.NewSession(ctx, nil)
	testrig.Check(s.t, err)
	sender, err := session.NewSender(ctx, s.hub.Name+"/Partitions/"+partition, nil)
	testrig.Check(s.t, err)
	testrig.Check(s.t, sender.Send(ctx, &amqp.Message{Format: batchFormat, Data: [][]byte{event}}, nil))
}

func TestAnEventThatTheSDKCannotDecodeHoldsOnlyItsPartitionAndIsNamed(t *testing.T) {
	t.Parallel()
	for name, value := range map[string][]byte{
		"char":       {0x73, 0, 0, 0, 'a'},
		"decimal128": append([]byte{0x94}, make([]byte, 16)...),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const before = 450 // more than the prefetch, and no whole number of bulk calls
			s := newSite(t, emulator.Options{Partitions: 2})
			s.sendTo("0", before)
			s.sendProperty("0", value)
			s.sendTo("0", 200)

			w := s.startWorker("a", func(c *setup) { c.Timings.Probe = time.Second })
			remedy := fmt.Sprintf("to skip event %d, run `baton skip --partition 0 --sequence %[1]d --execute`", before)
			w.awaitError("0", remedy)
			w.awaitPartition("0", "unhealthy, with all before the event saved", func(p processor.PartitionStatus) bool {
				return !p.Healthy && p.Checkpoint.SequenceNumber == before-1
			})
			s.catchUp("1")
			w.stop()
			if log := w.logText(); strings.Count(log, "to skip event") != strings.Count(log, remedy) {
				t.Error("the log names another event to skip")
			}
			held := marks{"0": before - 1}
			s.ledger.count(nil, held).wantEachOnce(t)
			s.ledger.count(held, marks{"0": s.log.LastSequence("0")}).wantNoneDelivered(t)

			_, command, _ := strings.Cut(strings.TrimSuffix(remedy, "`"), "`baton ")
			if output, err := s.baton(strings.Fields(command)...); err != nil {
				t.Fatalf("the remedy failed: %v: %s", err, output)
			}
			s.startWorker("b")
			s.ledger.count(marks{"0": before}, s.catchUp("0")).wantEachOnce(t)
		})
	}
}
