package main

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgweave/pgweave/internal/session"
)

var (
	memoryUsed      = prometheus.NewDesc("pgweave_memory_used_bytes", "Memory that the engine holds, and that is reserved for buffers outside it.", []string{"by"}, nil)
	memoryLimit     = prometheus.NewDesc("pgweave_memory_limit_bytes", "The value of --memory-limit.", nil, nil)
	spillUsed       = prometheus.NewDesc("pgweave_spill_used_bytes", "The size of the temporary files of the engine, and of buffers outside it.", []string{"by"}, nil)
	spillLimit      = prometheus.NewDesc("pgweave_spill_limit_bytes", "The shares of --spill-limit.", []string{"by"}, nil)
	connectionLimit = prometheus.NewDesc("pgweave_connections_limit", "The value of --max-connections.", nil, nil)
)

// measure serves the limits and their use as metrics. The engine must stay open until stop returns.
func (l *limits) measure(config session.Config) (stop func()) {
	var scraping sync.RWMutex
	prometheus.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		if !scraping.TryRLock() {
			return
		}
		defer scraping.RUnlock()
		gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
		}
		// An engine that is out of memory must not take the other metrics with it.
		if engine, err := config.Runner.Usage(context.Background()); err == nil {
			gauge(memoryUsed, engine.Memory, "engine")
			gauge(spillUsed, engine.Spill, "engine")
		}
		gauge(memoryUsed, config.Host.Memory.Used(), "buffers")
		gauge(spillUsed, config.Host.Spill.Used(), "buffers")
		gauge(memoryLimit, l.memory)
		gauge(spillLimit, share(l.spill, engineSpillShare), "engine")
		gauge(spillLimit, config.Host.Spill.Limit(), "buffers")
		gauge(connectionLimit, int64(l.wire.Connections))
	}))
	return scraping.Lock
}
