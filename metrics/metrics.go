// Package metrics serves the health checks and the Prometheus metrics.
package metrics

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics is what one server counts.
type Metrics struct {
	Connections prometheus.Gauge
	Rows        prometheus.Counter
	// Ready is set while the server takes clients. It does not depend on any source,
	// since the others are served while one is down.
	Ready atomic.Bool

	registry   *prometheus.Registry
	statements prometheus.Histogram
	errors     *prometheus.CounterVec
}

// New starts every count at zero.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	return &Metrics{
		registry:    registry,
		Connections: factory.NewGauge(prometheus.GaugeOpts{Name: "pgweave_connections", Help: "Clients that are logged in."}),
		Rows:        factory.NewCounter(prometheus.CounterOpts{Name: "pgweave_rows_sent_total", Help: "Rows sent to clients."}),
		statements: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "pgweave_statement_duration_seconds", Help: "Time to run a statement and send its rows.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 11),
		}),
		errors: factory.NewCounterVec(prometheus.CounterOpts{Name: "pgweave_errors_total", Help: "Errors sent to clients."}, []string{"sqlstate"}),
	}
}

// CountStatement records a statement that has run.
func (m *Metrics) CountStatement(took time.Duration) { m.statements.Observe(took.Seconds()) }

// CountError records an error.
func (m *Metrics) CountError(sqlstate string) { m.errors.WithLabelValues(sqlstate).Inc() }

// Handler serves /metrics, /healthz and /readyz.
func (m *Metrics) Handler() http.Handler {
	healthy := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", healthy)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if !m.Ready.Load() {
			http.Error(w, "not taking clients", http.StatusServiceUnavailable)
			return
		}
		healthy(w, r)
	})
	return mux
}
