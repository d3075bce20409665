package eventjson

import (
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"
)

func ordinaryEvents(tb testing.TB) map[string]*azeventhubs.ReceivedEventData {
	event := func(body string, properties map[string]any) *azeventhubs.ReceivedEventData {
		return received(tb, &amqp.Message{
			Data: [][]byte{[]byte(body)}, ApplicationProperties: properties,
			Annotations: amqp.Annotations{"x-opt-sequence-number-epoch": int32(-1), "x-opt-partition-key": "customer-7"},
		})
	}
	order := `{"id":12345,"customer":"customer-7","note":"leave it at the back door","total":12.5,"currency":"EUR"}`
	return map[string]*azeventhubs.ReceivedEventData{
		"tiny":       event("1", nil),
		"100 bytes":  event(strings.Repeat("x", 100), nil),
		"1 KB":       event(strings.Repeat("x", 1000), nil),
		"JSON":       event(order, nil),
		"Cyrillic":   event(strings.Repeat("заказ оплачен ", 10), nil),
		"properties": event(order, map[string]any{"kind": "order", "attempt": int64(1), "paid": true}),
		"typed":      event(order, map[string]any{"kind": []byte("order"), "attempt": int32(1), "paid": true}),
	}
}

func TestAnOrdinaryEventIsWrittenWithoutAllocation(t *testing.T) {
	for name, event := range ordinaryEvents(t) {
		line := make([]byte, 0, 4096)
		if n := testing.AllocsPerRun(10, func() { Append(line, "0", event) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	for name, event := range ordinaryEvents(b) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var line []byte
			for b.Loop() {
				line = Append(line[:0], "0", event)
			}
		})
	}
}
