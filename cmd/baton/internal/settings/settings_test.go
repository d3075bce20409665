package settings

import (
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/admin"
)

// These tests build clients and make no request.

func TestStorageSettingsGiveTheContainersURL(t *testing.T) {
	const service = "https://acct.blob.core.windows.net"
	for given, want := range map[Storage]string{
		{"AccountName=acct;AccountKey=a2V5", "", "box"}:                                                                       service + "/box",
		{"\uFEFF' accountname = Acct ; ACCOUNTKEY=a2V5; '\r\n", "", ` "Box" `}:                                                service + "/box",
		{"AccountName=acct;AccountKey=a2V5;EndpointSuffix=example.test", "", "box"}:                                           "https://acct.blob.example.test/box",
		{"export STORE='AccountName=acct;AccountKey=a2V5'", "", "box"}:                                                        service + "/box",
		{"HTTP_STORE=DefaultEndpointsProtocol=https;AccountName=acct;AccountKey=a2V5", "", "box"}:                             service + "/box",
		{"`AccountName=acct;\u200BAccountKey=a2\u200BV5`", "", "\u200B`box`"}:                                                 service + "/box",
		{"STORE=SharedAccessSignature=sig=a;BlobEndpoint=" + service, "", "box"}:                                              service + "/box?sig=a",
		{"", "export CHECKPOINTSTORE_STORAGE_ENDPOINT='" + service + "?sig=a'", "CHECKPOINTSTORE_STORAGE_CONTAINER_NAME=box"}: service + "/box?sig=a",
		{"AccountName=acct;AccountKey=a2V5", service + "/", "box"}:                                                            service + "/box",
		{"BlobEndpoint=" + service + "/;SharedAccessSignature=?sv=1&sig=a%2B", "", "box"}:                                     service + "/box?sv=1&sig=a%2B",
		{"usedevelopmentstorage=TRUE;", "", "box"}:                                                                            "http://127.0.0.1:10000/devstoreaccount1/box",
		{"UseDevelopmentStorage=true;DevelopmentStorageProxyUri=http://azurite", "", "box"}:                                   "http://azurite:10000/devstoreaccount1/box",
		{"", "acct.blob.core.windows.net", "box"}:                                                                             service + "/box",
		{"", `"` + service + `/?sv=1&sig=a%2B"`, "box"}:                                                                       service + "/box?sv=1&sig=a%2B",
		{"", service + "/box?sig=a", ""}:                                                                                      service + "/box?sig=a",
		{"", "http://localhost:10000/devstoreaccount1/box?sig=a", "box"}:                                                      "http://localhost:10000/devstoreaccount1/box?sig=a",
	} {
		client, err := given.Client(Access{})
		if err != nil {
			t.Errorf("%+v: %v", given, err)
		} else if client.URL() != want {
			t.Errorf("%+v: got %s, want %s", given, client.URL(), want)
		}
	}
}

func TestBadStorageSettingsNameTheCauseAndNoSecret(t *testing.T) {
	for given, want := range map[Storage]string{
		{"", "", "box"}:       "no checkpoint store",
		{"SECRET", "", "box"}: "not of the form",
		{"DefaultEndpointsProtocol=https", "", "box"}:               "a semicolon ends the command",
		{"AccountName=a", "", "box"}:                                "needs AccountName and AccountKey",
		{"AccountName=a;AccountKey=SECRET!", "", "box"}:             "not base64",
		{"Endpoint=sb://h.test/;SharedAccessKey=SECRET", "", "box"}: "an Event Hubs one",
		{"https://h.test/?sig=SECRET", "", "box"}:                   "is a URL",
		{"UseDevelopmentStorage=true", "https://h.test", "box"}:     "set only one",
		{"UseDevelopmentStorage=true", "", "AccountKey=SECRET"}:     "3 to 63",
		{"", "AccountName=a;AccountKey=SECRET", "box"}:              "looks like a connection string",
		{"", "https://h.test/?sv=1", "box"}:                         "an ampersand ends the command",
		{"", "https://h.test/?sig=SECRET%", "box"}:                  "garbled",
		{"", "https://h.test/other?sig=SECRET", "box"}:              "names a container",
		{"", "http://h.test", "box"}:                                "needs https",
		{"", "acct", "box"}:                                         "must be a URL",
	} {
		if _, err := given.Client(Access{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(strings.ToUpper(err.Error()), "SECRET") {
			t.Errorf("%+v: got %v, want %q", given, err, want)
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
			if got, err := ParsePlace(text); err != nil || got.String() != want {
				t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
			}
		}
	}
	for text, want := range map[string]string{
		"": "nor earliest", "42": "sequence:N", "01/02/2026": "such as", "2026-02-30": "not a valid time",
		"2026-01-31T09:00:00": "no time zone", "sequence:-1": "whole number", "1969-01-01": "use earliest",
		"-1": "with a unit", "-0s": "above zero", "--1h": "not an age", "-1.5d": "not an age", "-1d-1h": "not an age", "1h": "write -1h",
	} {
		if _, err := ParsePlace(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAPlaceMayBeAnAge(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"-1h": time.Hour, "-1H 30m": 90 * time.Minute, "\u221290s": 90 * time.Second, "-2d": 48 * time.Hour, "-1d12h": 36 * time.Hour,
	} {
		if got, err := ParsePlace(text); err != nil || got != (admin.Place{Kind: admin.Ago, Age: want}) {
			t.Errorf("%q: got %v, %v; want %s ago", text, got, err, want)
		}
	}
}
