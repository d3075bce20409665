package sender

import "testing"

func TestAKafkaKeyHashesAsInKafka(t *testing.T) {
	for key, murmur := range map[string]int32{"21": -973932308, "abc": 479470107, "foobar": -790332482, "a-little-bit-long-string": -985981536} {
		if got, want := kafkaHash([]byte(key)), uint32(murmur)&0x7FFFFFFF; got != want {
			t.Errorf("%s: got %d, want %d", key, got, want)
		}
	}
}
