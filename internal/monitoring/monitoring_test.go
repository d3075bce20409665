package monitoring

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestDroppedLogLinesAreAMetric(t *testing.T) {
	server, err := New(&Probes{}, func() int64 { return 7 })
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	metrics := httptest.NewRecorder()
	server.ServeHTTP(metrics, httptest.NewRequest("GET", "/metrics", nil))
	if !strings.Contains(metrics.Body.String(), "\nbaton_log_lines_dropped_total 7\n") {
		t.Errorf("got %s", metrics.Body)
	}
}

func TestAnAddressIsRefusedByItsFormWithoutBeingQuoted(t *testing.T) {
	for _, address := range []string{"AccountKey=SECRET:80", "me@SECRET:80", "a/SECRET+b:80", "Bearer SECRET:80", "[me:SECRET]:80", "[::1%Key=SECRET]:80"} {
		if err := checkAddress(address); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s gave %v", address, err)
		}
	}
	for _, address := range []string{":0", "localhost:80", "my_pod-1.local.:80", "0.0.0.0:80", "[::]:80", "[fe80::1%eth0]:80"} {
		if err := checkAddress(address); err != nil {
			t.Errorf("%s gave %v", address, err)
		}
	}
}
