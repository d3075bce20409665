// Package monitoring serves an instance's health and metrics over HTTP.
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
	"go.opentelemetry.io/otel/attribute"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/processor"
)

// Server is the listener of --listen.
type Server struct {
	listener net.Listener
	registry *prometheus.Registry
	Meters   *metric.MeterProvider
	server   http.Server
	log      *zap.Logger
}

// Listen takes the address at once, so that a wrong one fails before the group is joined.
func Listen(address string, log *zap.Logger, droppedLines func() int64) (*Server, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(prometheus.NewCounterFunc(
		prometheus.CounterOpts{Name: "baton_log_lines_dropped_total", Help: "Log lines that standard error did not take."},
		func() float64 { return float64(droppedLines()) }))
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, fmt.Errorf("creating the metrics: %w", err)
	}
	if _, err := strconv.Atoi(address); err == nil {
		return nil, fmt.Errorf("--listen needs an address: use :%s for every interface, or 127.0.0.1:%[1]s", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return &Server{listener: listener, registry: registry, Meters: metric.NewMeterProvider(metric.WithReader(reader)), log: log}, nil
}

// Instruments are the processor's, so that a write is timed as a handler's call.
func (s *Server) Instruments(target broker.Target) (*telemetry.Instruments, error) {
	return telemetry.New(s.Meters.Meter("github.com/ehbaton/baton"), attribute.String("hub", target.Name), attribute.String("consumer_group", target.ConsumerGroup))
}

// Serve answers requests in the background.
func (s *Server) Serve(instance *processor.Processor) {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", instance.Liveness())
	mux.Handle("GET /livez", instance.Liveness())
	mux.Handle("GET /readyz", instance.Readiness())
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}))
	s.server.Handler, s.server.ReadHeaderTimeout = mux, 10*time.Second
	s.log.Info("serving health and metrics", zap.Stringer("address", s.listener.Addr()))
	go func() {
		if err := s.server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("health and metrics are no longer served", zap.Error(err))
		}
	}()
}

// Close has nothing to report: the process is ending, and no data is buffered.
func (s *Server) Close() {
	_ = s.server.Close()
	_ = s.listener.Close()
	_ = s.Meters.Shutdown(context.Background())
}
