package monitoring

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
)

func TestDroppedLogLinesAreAMetric(t *testing.T) {
	server, err := Listen("127.0.0.1:0", zap.NewNop(), func() int64 { return 7 })
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	metrics := httptest.NewRecorder()
	promhttp.HandlerFor(server.registry, promhttp.HandlerOpts{}).ServeHTTP(metrics, httptest.NewRequest("GET", "/metrics", nil))
	if !strings.Contains(metrics.Body.String(), "\nbaton_log_lines_dropped_total 7\n") {
		t.Errorf("got %s", metrics.Body)
	}
}
