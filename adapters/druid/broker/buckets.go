package broker

import (
	"fmt"
	"strings"
	"time"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Druid is never told the client's zone: its rules may be older, and it does not know
// POSIX zones. It is sent the offsets from UTC that apply to the rows.

const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// units are those of date_trunc that Druid floors to, with their periods and usual milliseconds.
var units = map[string]struct {
	period string
	length int64
}{
	"second": {"PT1S", second}, "minute": {"PT1M", minute}, "hour": {"PT1H", hour}, "day": {"P1D", day},
	"week": {"P1W", 7 * day}, "month": {"P1M", 30 * day}, "quarter": {"P3M", 91 * day}, "year": {"P1Y", 365 * day},
}

// shift is a change of a zone's offset, in milliseconds. The first of a list is its offset until the second.
type shift struct{ at, by int64 }

// Each costs Druid a comparison for each row.
const maxShifts = 64

// shiftsIn gives nil if there are too many.
func shiftsIn(zone *time.Location, span timeline.Interval) (shifts []shift) {
	for at, before := time.UnixMilli(span.Start).In(zone), 0; len(shifts) <= maxShifts; {
		_, east := at.Zone()
		shifts, before = append(shifts, shift{at.UnixMilli(), int64(east-before) * second}), east
		if _, at = at.ZoneBounds(); at.IsZero() || at.UnixMilli() >= span.End {
			return shifts
		}
	}
	return nil
}

// bucketOf finds the unit of date_trunc(unit, __time), of __time::date or of plan.SameUnit.
func (t *translation) bucketOf(e plan.Expr) (unit string, ok bool) {
	var instant plan.Expr
	switch e := e.(type) {
	case *plan.Cast:
		if e.T.OID == types.Date {
			unit, instant = "day", e.Arg
		}
	case *plan.Call:
		if e.Func == plan.SameUnit || e.Func.Sig == "date_trunc(text,timestamptz)" {
			unit, _ = constant[string](e.Args[0])
			unit, instant = strings.ToLower(unit), e.Args[1]
		}
	}
	c, _ := t.column(instant)
	_, known := units[unit]
	return unit, known && c.Kind == schema.Time
}

func (t *translation) addBucket(e plan.Expr) (*result, error) {
	unit, ok := t.bucketOf(e)
	if !ok {
		return nil, errComputed
	}
	span := timeline.Hull(t.intervals).Intersect(t.layout.span)
	shifts := shiftsIn(t.zone, span)
	inUTC := len(shifts) == 1 && shifts[0].by == 0
	call, _ := e.(*plan.Call)
	size, k := units[unit].length, key{column: long}
	onClocks := false // the key is a time on the client's clocks, not an instant
	switch offset := offsetExpression(shifts); {
	case inUTC:
		if k.expression = floor(schema.TimeColumn, units[unit].period); size >= hour {
			k.granularity = unit
		}
	case call != nil && call.Func == plan.SameUnit:
		size = commonStep(min(size, hour), shifts)
		k.expression = floor(schema.TimeColumn, fmt.Sprintf("PT%dS", size/second))
	case shifts == nil:
		return nil, fdw.Refuse("the clocks of the client's zone change too often in the rows' time")
	case size < day:
		k.expression = floor(schema.TimeColumn+" + "+offset, units[unit].period) + " - " + offset
	default:
		k.expression, onClocks = floor(schema.TimeColumn+" + "+offset, units[unit].period), true
	}
	s, zone := t.groups.addKey(k, max(length(span)/float64(size), 0)+1), t.zone
	return &result{
		rank: func(bool) []string { return []string{string(s)} },
		value: func(r row) (types.Value, error) {
			v, err := valueOf(r[s], schema.Column{Name: schema.TimeColumn, Kind: schema.Time}, schema.Time)
			switch start, ok := v.(types.Micros); {
			case !ok:
				return nil, err
			case call == nil:
				date, _ := start.Split()
				return date, nil
			case onClocks:
				return start.FromLocal(zone)
			}
			return v, nil
		},
	}, nil
}

func floor(expression, period string) string {
	return fmt.Sprintf("timestamp_floor(%s, '%s', null, 'UTC')", expression, period)
}

// offsetExpression has no branches, which Druid would compute row by row.
func offsetExpression(shifts []shift) string {
	terms := make([]string, len(shifts))
	for i, s := range shifts {
		if terms[i] = fmt.Sprint(s.by); i > 0 {
			terms[i] += fmt.Sprintf(" * (%s >= %d)", schema.TimeColumn, s.at)
		}
	}
	return "(" + strings.Join(terms, " + ") + ")"
}

// commonStep is the longest part of step such that a bucket of that length in UTC lies
// within one step of the client's clocks, and has one offset.
func commonStep(step int64, shifts []shift) int64 {
	if shifts == nil {
		return second
	}
	for i, s := range shifts {
		if step = gcd(step, s.by); i > 0 {
			step = gcd(step, s.at)
		}
	}
	return step
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}
