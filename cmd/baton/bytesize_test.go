package main

import "testing"

func TestASizeIsReadAsPeopleWriteItOrRefused(t *testing.T) {
	for text, want := range map[string]byteSize{
		"64MiB": 64 << 20, "64Mi": 64 << 20, "500 mb": 500e6, "1.5GiB": 3 << 29, "2G": 2e9, "1048576": 1 << 20, "2048KiB": 2 << 20,
		"": 0, "0": 0, "-1MB": 0, "MB": 0, "1TB": 1e12, "1mm": 0, "NaN": 0, "inf": 0, "1e30": 0, "1,5GB": 0,
	} {
		var got byteSize
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}
