package main

import (
	"fmt"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
)

func TestLinesThatStandardErrorDoesNotTakeAreCountedAndOwnedUpTo(t *testing.T) {
	t.Parallel()
	const lines = 20_000
	var out buffer
	unblocked := make(chan struct{})
	p := &process{stderr: writerFunc(func(line []byte) (int, error) {
		<-unblocked
		return out.Write(line)
	})}
	p.guardStreams(nil)
	defer p.notes.close()
	log, err := p.logger(logFlags{level: "error", format: "json"})
	must(t, err)
	server, err := listen("127.0.0.1:0", log, p.notes.droppedLines)
	must(t, err)
	defer server.close()

	for i := range lines {
		log.Error("line", zap.Int("n", i))
	}
	metrics := httptest.NewRecorder()
	promhttp.HandlerFor(server.registry, promhttp.HandlerOpts{}).ServeHTTP(metrics, httptest.NewRequest("GET", "/metrics", nil))
	close(unblocked)
	until(t, "the loss is reported", func() bool { return strings.Contains(out.String(), "dropped") })

	kept := strings.Count(out.String(), `"msg":"line"`)
	notice := fmt.Sprintf(`"n":%d}\n\{"level":"warn","ts":"[^"]+","msg":"dropped log lines[^"]*","lines":%d}\n$`, kept-1, lines-kept)
	if !regexp.MustCompile(notice).MatchString(out.String()) {
		t.Errorf("after %d of %d lines the log ends: %s", kept, lines, out.String()[len(out.String())-300:])
	}
	contains(t, metrics.Body.String(), fmt.Sprintf("\nbaton_log_lines_dropped_total %d\n", lines-kept))
}
