package engine

import (
	"math"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// moments holds a count, sums, and sums of products of deviations, kept by the
// Youngs-Cramer method. PostgreSQL uses it too, so the last digits agree. The
// float64 conversions stop the compiler from fusing a multiply with an add.
type moments struct {
	n, sx, sy, sxx, syy, sxy float64
	overflow                 bool
}

func finite(x float64) bool { return !math.IsInf(x, 0) && !math.IsNaN(x) }

// spoil marks the sums that an infinite or NaN input makes meaningless.
func (m *moments) spoil(before *moments, x, y float64) {
	if !finite(m.sx) || !finite(m.sxx) {
		m.overflow = m.overflow || finite(before.sx) && finite(x)
		m.sxx, m.sxy = math.NaN(), math.NaN()
	}
	if !finite(m.sy) || !finite(m.syy) {
		m.overflow = m.overflow || finite(before.sy) && finite(y)
		m.syy, m.sxy = math.NaN(), math.NaN()
	}
}

func (m *moments) addOne(args []kernel.Vector, row int) {
	before, x := *m, args[0].(kernel.Typed[float64]).At(row)
	m.n, m.sx = m.n+1, m.sx+x
	if before.n > 0 {
		dx := float64(x*m.n) - m.sx
		m.sxx += dx * dx / (m.n * before.n)
	}
	m.spoil(&before, x, 0)
}

func (m *moments) addPair(args []kernel.Vector, row int) {
	before, y, x := *m, args[0].(kernel.Typed[float64]).At(row), args[1].(kernel.Typed[float64]).At(row)
	m.n, m.sx, m.sy = m.n+1, m.sx+x, m.sy+y
	if before.n > 0 {
		dx, dy, scale := float64(x*m.n)-m.sx, float64(y*m.n)-m.sy, 1/(m.n*before.n)
		m.sxx += float64(dx * dx * scale)
		m.syy += float64(dy * dy * scale)
		m.sxy += float64(dx * dy * scale)
	}
	m.spoil(&before, x, y)
}

func (m *moments) merge(other *moments) {
	if m.n == 0 {
		*m = *other
		return
	}
	if other.n == 0 {
		return
	}
	before := *m
	dx, dy, n := m.sx/m.n-other.sx/other.n, m.sy/m.n-other.sy/other.n, m.n+other.n
	weight := m.n * other.n
	*m = moments{
		n: n, sx: m.sx + other.sx, sy: m.sy + other.sy,
		sxx:      m.sxx + other.sxx + weight*dx*dx/n,
		syy:      m.syy + other.syy + weight*dy*dy/n,
		sxy:      m.sxy + other.sxy + weight*dx*dy/n,
		overflow: m.overflow || other.overflow,
	}
	m.spoil(&before, other.sx, other.sy)
}

var (
	float8     = types.Float8.Type()
	variance   = inline("variance_moments", []types.Type{float8}, (*moments).addOne, (*moments).merge)
	regression = inline("regression_moments", []types.Type{float8, float8}, (*moments).addPair, (*moments).merge)
)

// statistic finishes moments of at least so many rows. Its formula may give nil.
func statistic(rows float64, formula func(m *moments) types.Value) kernel.Kernel {
	return finishing(func(_ *kernel.Site, m *moments) (types.Value, error) {
		if m.overflow {
			return nil, errFloatOverflow
		}
		if m.n < rows {
			return nil, nil
		}
		return formula(m), nil
	})
}

func spread(sample, root bool) kernel.Kernel {
	lost := 0.0
	if sample {
		lost = 1
	}
	return statistic(1+lost, func(m *moments) types.Value {
		if root {
			return math.Sqrt(m.sxx / (m.n - lost))
		}
		return m.sxx / (m.n - lost)
	})
}

// unless is NULL where a formula is undefined.
func unless(undefined bool, value float64) types.Value {
	if undefined {
		return nil
	}
	return value
}

var regressions = map[string]kernel.Kernel{
	"regr_sxx":   statistic(1, func(m *moments) types.Value { return m.sxx }),
	"regr_syy":   statistic(1, func(m *moments) types.Value { return m.syy }),
	"regr_sxy":   statistic(1, func(m *moments) types.Value { return m.sxy }),
	"regr_avgx":  statistic(1, func(m *moments) types.Value { return m.sx / m.n }),
	"regr_avgy":  statistic(1, func(m *moments) types.Value { return m.sy / m.n }),
	"covar_pop":  statistic(1, func(m *moments) types.Value { return m.sxy / m.n }),
	"covar_samp": statistic(2, func(m *moments) types.Value { return m.sxy / (m.n - 1) }),
	"regr_slope": statistic(1, func(m *moments) types.Value { return unless(m.sxx == 0, m.sxy/m.sxx) }),
	"corr": statistic(1, func(m *moments) types.Value {
		return unless(m.sxx == 0 || m.syy == 0, m.sxy/math.Sqrt(m.sxx*m.syy))
	}),
	"regr_intercept": statistic(1, func(m *moments) types.Value {
		return unless(m.sxx == 0, (m.sy-m.sx*m.sxy/m.sxx)/m.n)
	}),
	"regr_r2": statistic(1, func(m *moments) types.Value {
		if m.syy == 0 {
			return unless(m.sxx == 0, 1)
		}
		return unless(m.sxx == 0, m.sxy*m.sxy/(m.sxx*m.syy))
	}),
}
