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
