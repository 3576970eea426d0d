// Package metrics serves the health checks and the Prometheus metrics. Each package
// declares its own metrics, with promauto.
package metrics

import (
	"io"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves /metrics, /healthz and /readyz. Readiness does not depend on any
// source, since the others are served while one is down.
func Handler(ready *atomic.Bool) http.Handler {
	healthy := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.Handler())
	mux.HandleFunc("GET /healthz", healthy)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if !ready.Load() {
			http.Error(w, "not taking clients", http.StatusServiceUnavailable)
			return
		}
		healthy(w, r)
	})
	return mux
}
