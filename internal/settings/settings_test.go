package settings

import (
	"strings"
	"testing"
)

// These tests build clients and make no request.

func TestStorageSettingsGiveTheContainersURL(t *testing.T) {
	const service = "https://acct.blob.core.windows.net"
	for given, want := range map[Storage]string{
		{"AccountName=acct;AccountKey=a2V5", "", "box"}:                                     service + "/box",
		{"AccountName=acct;AccountKey=a2V5;EndpointSuffix=example.test", "", "box"}:         "https://acct.blob.example.test/box",
		{"AccountName=acct;AccountKey=a2V5", service + "/", "box"}:                          service + "/box",
		{"BlobEndpoint=" + service + "/;SharedAccessSignature=?sv=1&sig=a%2B", "", "box"}:   service + "/box?sv=1&sig=a%2B",
		{"usedevelopmentstorage=TRUE;", "", "box"}:                                          "http://127.0.0.1:10000/devstoreaccount1/box",
		{"UseDevelopmentStorage=true;DevelopmentStorageProxyUri=http://azurite", "", "box"}: "http://azurite:10000/devstoreaccount1/box",
		{"AccountName=acct", "", "box"}:                                                     service + "/box",
		{"", "acct.blob.core.windows.net", "box"}:                                           service + "/box",
		{"", service + "/box?sig=a", ""}:                                                    service + "/box?sig=a",
		{"", "http://localhost:10000/devstoreaccount1/box?sig=a", "box"}:                    "http://localhost:10000/devstoreaccount1/box?sig=a",
	} {
		client, err := given.Client(Access{Getenv: func(string) string { return "" }})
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
		{"BlobEndpoint=http://h.test", "", "box"}:                   "needs AccountName and AccountKey",
		{"AccountName=a;AccountKey=", "", "box"}:                    "needs AccountName and AccountKey",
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
		if _, err := given.Client(Access{Getenv: func(string) string { return "" }}); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "CHECKPOINTSTORE_") || strings.Contains(strings.ToUpper(err.Error()), "SECRET") {
			t.Errorf("%+v: got %v, want %q", given, err, want)
		}
	}
}
