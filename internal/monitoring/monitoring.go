// Package monitoring serves the health and the metrics of a process's processors over HTTP.
package monitoring

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/clean"
)

// Server answers /healthz, /livez, /readyz and /metrics.
type Server struct {
	http.Handler
	Meters *metric.MeterProvider

	server   http.Server
	listener net.Listener
}

// New returns a server that does not listen yet.
func New(probes *Probes, droppedLines func() int64) (*Server, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(prometheus.NewCounterFunc(
		prometheus.CounterOpts{Name: "baton_log_lines_dropped_total", Help: "Log lines that standard error did not take."},
		func() float64 { return float64(droppedLines()) }))
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, fmt.Errorf("creating the metrics: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", probes.live)
	mux.HandleFunc("GET /livez", probes.live)
	mux.HandleFunc("GET /readyz", probes.ready)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return &Server{Handler: mux, Meters: metric.NewMeterProvider(metric.WithReader(reader))}, nil
}

// Listen takes the address, and answers requests in the background.
func (s *Server) Listen(address string, log *zap.Logger) (err error) {
	if err := checkAddress(address); err != nil {
		return err
	}
	if s.listener, err = net.Listen("tcp", address); err != nil {
		return fmt.Errorf("BATON_LISTEN: %w; each process needs a port of its own, and port 0 picks a free one", err)
	}
	s.server.Handler, s.server.ReadHeaderTimeout = s.Handler, 10*time.Second
	log.Info("serving health and metrics", zap.Stringer("address", s.listener.Addr()))
	go func() {
		if err := s.server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("health and metrics are no longer served", zap.Error(err))
		}
	}()
	return nil
}

// checkAddress keeps a misplaced secret from package net, whose errors quote it.
func checkAddress(address string) error {
	if _, err := strconv.Atoi(address); err == nil {
		return fmt.Errorf("BATON_LISTEN needs an address: use :%s for every interface, or 127.0.0.1:%[1]s", address)
	}
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil || host != "" && !clean.IsHost(host) {
		return errors.New("BATON_LISTEN must be HOST:PORT or :PORT, such as :8080")
	}
	return nil
}

// Close has nothing to report: the worker is ending, and no data is buffered.
func (s *Server) Close() {
	_ = s.server.Close()
	if s.listener != nil {
		_ = s.listener.Close() // the server may not have begun to serve it
	}
	_ = s.Meters.Shutdown(context.Background())
}
