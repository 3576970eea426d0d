package session

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/wire"
)

var (
	connections      = promauto.NewGauge(prometheus.GaugeOpts{Name: "pgweave_connections", Help: "Clients that are logged in."})
	rowsSent         = promauto.NewCounter(prometheus.CounterOpts{Name: "pgweave_rows_sent_total", Help: "Rows sent to clients."})
	statementSeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "pgweave_statement_duration_seconds", Help: "Time to run a statement and send its rows.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 4, 11),
	})
	errorsByCode  = promauto.NewCounterVec(prometheus.CounterOpts{Name: "pgweave_errors_total", Help: "Errors sent to clients."}, []string{"sqlstate"})
	errorsByClass = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "pgweave_errors_by_class_total", Help: "Errors sent to clients, by the first two characters of their SQLSTATE.",
	}, []string{"class"})
)

func init() {
	// Prometheus sees no increase in a series that starts at one, and these classes have alerts.
	for _, class := range []string{"08", "53", "XX"} {
		errorsByClass.WithLabelValues(class)
	}
}

func countError(err error) {
	code := wire.ClientError(err).Code
	errorsByCode.WithLabelValues(code).Inc()
	errorsByClass.WithLabelValues(code[:min(2, len(code))]).Inc()
}

// observe records a statement that has run, and logs it if it was slow.
func (s *Session) observe(st *statement, began time.Time, tag string, err error) {
	took := time.Since(began)
	statementSeconds.Observe(took.Seconds())
	if s.hub.SlowQuery == 0 || took < s.hub.SlowQuery {
		return
	}
	outcome := slog.String("tag", tag)
	if err != nil {
		outcome = slog.String("sqlstate", wire.ClientError(s.cause(err)).Code)
	}
	slog.Warn("slow query", "seconds", took.Round(time.Millisecond).Seconds(), "pid", s.conn.PID(), "user", s.login.Name,
		"application", s.settings.Get(settings.ApplicationName), outcome, "query", clip(st.shown))
}
