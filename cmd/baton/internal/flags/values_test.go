package flags

import (
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/settings"
)

func TestASizeIsReadAsPeopleWriteItOrRefused(t *testing.T) {
	for text, want := range map[string]int64{
		"64MiB": 64 << 20, "64Mi": 64 << 20, "500 mb": 500e6, "1.5GiB": 3 << 29, "2G": 2e9, "1048576": 1 << 20, "2048KiB": 2 << 20,
		"": 0, "0": 0, "-1MB": 0, "MB": 0, "1TB": 1e12, "1mm": 0, "NaN": 0, "inf": 0, "1e30": 0, "1,5GB": 0,
	} {
		if got, err := parseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestPlacesAsPeopleTypeThem(t *testing.T) {
	for want, spellings := range map[string][]string{
		"earliest":               {"Earliest", "\uFEFF'earliest'\r\n", "earliest;"},
		"sequence:42":            {"SEQUENCE: 42", "sequence :42"},
		"2026-01-31T00:00:00Z":   {"2026-01-31"},
		"2026-01-31T09:00:00.5Z": {"2026-01-31T09:00:00,5Z", "2026-01-31 09:00:00.5 +0000 UTC"},
		"2026-01-31T09:00:00Z": {
			"2026-01-31t09:00:00z", `"2026-01-31 09:00:00 UTC"`, "2026-01-31T11:00+02:00", "2026-01-31 04:00:00 -0500", "2026-01-31 10:00:00+01",
		},
	} {
		for _, text := range spellings {
			if got, err := parsePlace(settings.Clean("to", text)); err != nil || got.String() != want {
				t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
			}
		}
	}
	for text, want := range map[string]string{
		"": "nor earliest", "42": "sequence:N", "01/02/2026": "such as", "2026-02-30": "not a valid time",
		"2026-01-31T09:00:00": "no time zone", "sequence:-1": "whole number", "1969-01-01": "use earliest",
		"-1": "with a unit", "-0s": "above zero", "--1h": "not an age", "-1.5d": "not an age", "-1d-1h": "not an age", "1h": "write -1h",
	} {
		if _, err := parsePlace(settings.Clean("to", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAPlaceMayBeAnAge(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"-1h": time.Hour, "-1H 30m": 90 * time.Minute, "\u221290s": 90 * time.Second, "-2d": 48 * time.Hour, "-1d12h": 36 * time.Hour,
	} {
		if got, err := parsePlace(settings.Clean("to", text)); err != nil || got != (admin.Place{Kind: admin.Ago, Age: want}) {
			t.Errorf("%q: got %v, %v; want %s ago", text, got, err, want)
		}
	}
}
