package main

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
	"github.com/ehbaton/baton/internal/clean"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/processor"
)

// monitoring serves an instance's health and metrics.
type monitoring struct {
	listener net.Listener
	registry *prometheus.Registry
	meters   *metric.MeterProvider
	server   http.Server
	log      *zap.Logger
}

// listen takes the address at once, so that a wrong one fails before the group is joined.
func listen(address string, log *zap.Logger, droppedLines func() int64) (*monitoring, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(prometheus.NewCounterFunc(
		prometheus.CounterOpts{Name: "baton_log_lines_dropped_total", Help: "Log lines that standard error did not take."},
		func() float64 { return float64(droppedLines()) }))
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, fmt.Errorf("creating the metrics: %w", err)
	}
	address = clean.Value(address)
	if _, err := strconv.Atoi(address); err == nil {
		return nil, fmt.Errorf("--listen needs an address: use :%s for every interface, or 127.0.0.1:%[1]s", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return &monitoring{listener: listener, registry: registry, meters: metric.NewMeterProvider(metric.WithReader(reader)), log: log}, nil
}

// instruments are the processor's, so that a write is timed as a handler's call.
func (m *monitoring) instruments(target broker.Target) (*telemetry.Instruments, error) {
	return telemetry.New(m.meters.Meter("github.com/ehbaton/baton"), attribute.String("hub", target.Name), attribute.String("consumer_group", target.ConsumerGroup))
}

func (m *monitoring) serve(instance *processor.Processor) {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", instance.Liveness())
	mux.Handle("GET /livez", instance.Liveness())
	mux.Handle("GET /readyz", instance.Readiness())
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	m.server.Handler, m.server.ReadHeaderTimeout = mux, 10*time.Second
	m.log.Info("serving health and metrics", zap.Stringer("address", m.listener.Addr()))
	go func() {
		if err := m.server.Serve(m.listener); !errors.Is(err, http.ErrServerClosed) {
			m.log.Error("health and metrics are no longer served", zap.Error(err))
		}
	}()
}

// close has nothing to report: the process is ending, and no data is buffered.
func (m *monitoring) close() {
	_ = m.server.Close()
	_ = m.listener.Close()
	_ = m.meters.Shutdown(context.Background())
}
