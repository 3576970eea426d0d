package accelerate

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// The states of a copy.
const (
	Starting    = "starting"
	Building    = "building"
	CatchingUp  = "catching up"
	Ready       = "ready"
	Interrupted = "interrupted" // it is whole, but its source cannot be followed
	Failed      = "failed"      // there is none, until the next attempt
)

// Status is a row of pgweave.accelerations.
type Status struct {
	Relation    uint32
	Mapping     string // the role of the user mapping, if any
	State       string
	Progress    float64 // from 0 to 1
	Rows, Bytes int64
	// CurrentAt is a time at which the copy had every write, or zero. Lag is how long it has been known to lack one.
	CurrentAt time.Time
	Lag       time.Duration
	Err       error
}

// Report adds other copies of the store to pgweave.accelerations and the metrics.
func (m *Manager) Report(list func(*model.State) []Status) {
	m.locked(func() { m.reporters = append(m.reporters, list) })
}

func (m *Manager) statuses() (state *model.State, all []Status) {
	var followers []*follower
	var reporters []func(*model.State) []Status
	m.locked(func() {
		state, reporters = m.state, m.reporters
		for _, f := range m.followers {
			followers = append(followers, f)
		}
	})
	for _, f := range followers {
		all = append(all, f.statuses()...)
	}
	for _, list := range reporters {
		all = append(all, list(state)...)
	}
	slices.SortFunc(all, func(a, b Status) int {
		return cmp.Or(cmp.Compare(a.Relation, b.Relation), cmp.Compare(a.Mapping, b.Mapping))
	})
	return state, slices.DeleteFunc(all, func(s Status) bool { return state.Table(s.Relation) == nil })
}

// statuses counts the size of a copy on its first table.
func (f *follower) statuses() (all []Status) {
	j := f.job.Load()
	f.mu.Lock()
	defer f.mu.Unlock()
	s := Status{State: f.phase, CurrentAt: f.currentAt, Err: f.failure}
	if mapping := j.state.MappingFor(j.server.OID, j.role); mapping != nil {
		s.Mapping = j.state.RoleName(mapping.Role)
	}
	switch {
	case f.copy != nil:
		s.Progress, s.Bytes = 1, f.copy.Bytes()
	case f.phase == Building:
		s.Progress, s.Rows = min(0.99, float64(f.copied)/max(1, f.expected)), f.copied
	}
	if len(f.probes) > 0 {
		s.Lag = time.Since(f.probes[0].at)
	} else if f.phase != Ready && !f.currentAt.IsZero() {
		s.Lag = time.Since(f.currentAt)
	}
	for i, table := range j.tables {
		if s.Relation = table.OID; f.copy != nil {
			s.Rows = f.copy.Rows(i)
		}
		all = append(all, s)
		s.Rows, s.Bytes = 0, 0
	}
	return all
}

// Rows gives pgweave.accelerations, for the relations that a role may read.
func (m *Manager) Rows(role uint32) (rows []catalog.Row) {
	state, all := m.statuses()
	for _, s := range all {
		if !state.Rights(role).Has(model.Get[*model.Relation](state, s.Relation), model.Select) {
			continue
		}
		table := state.Table(s.Relation)
		row := catalog.Row{
			"relid": table.OID, "schema_name": table.Schema, "table_name": table.Name, "state": s.State, "progress": s.Progress,
			"rows": s.Rows, "bytes": s.Bytes, "lag": types.Span{Micros: s.Lag.Microseconds()},
		}
		if s.Mapping != "" {
			row["user_mapping"] = s.Mapping
		}
		if !s.CurrentAt.IsZero() {
			row["current_at"] = types.Micros(s.CurrentAt.UnixMicro())
		}
		if s.Err != nil {
			row["error"] = catalog.InFull(s.Err)
		}
		rows = append(rows, row)
	}
	return rows
}

var (
	failures = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "pgweave_copy_failures_total", Help: "Times that a local copy could not be built, followed or read.",
	}, []string{"cause"})
	scans = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "pgweave_accelerated_scans_total", Help: "Scans of accelerated tables, by where they read.",
	}, []string{"from"})
	scansFromCopy, scansFromSource = scans.WithLabelValues("copy"), scans.WithLabelValues("source")

	stateGauge    = copyGauge("state", "1 for the state that a local copy is in.", "state")
	progressGauge = copyGauge("progress_ratio", "How much of a local copy is built.")
	lagGauge      = copyGauge("lag_seconds", "How long a local copy has been known to lack a write.")
	rowsGauge     = copyGauge("rows", "Rows in a local copy.")
	bytesGauge    = copyGauge("bytes", "Size of a local copy on disk.")
	limitGauge    = prometheus.NewDesc("pgweave_copy_limit_bytes", "The most that all local copies may take on disk.", nil, nil)
)

func copyGauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("pgweave_copy_"+name, help, append([]string{"schema", "table", "user_mapping"}, labels...), nil)
}

// Describe implements prometheus.Collector.
func (m *Manager) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{stateGauge, progressGauge, lagGauge, rowsGauge, bytesGauge, limitGauge} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *Manager) Collect(out chan<- prometheus.Metric) {
	out <- prometheus.MustNewConstMetric(limitGauge, prometheus.GaugeValue, float64(m.store.Limit()))
	state, all := m.statuses()
	for _, s := range all {
		table := state.Table(s.Relation)
		send := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{table.Schema, table.Name, s.Mapping}, labels...)...)
		}
		send(stateGauge, 1, s.State)
		send(progressGauge, s.Progress)
		send(lagGauge, s.Lag.Seconds())
		send(rowsGauge, float64(s.Rows))
		send(bytesGauge, float64(s.Bytes))
	}
}
