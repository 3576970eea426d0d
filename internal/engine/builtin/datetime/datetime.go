// Package datetime holds the operators and functions of dates, times, timestamps
// and intervals.
//
// Functions on timestamps take the zone in which they count days, which is nil
// for a timestamp without time zone.
package datetime

import (
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// Kernels holds this package's functions by signature.
var Kernels = func() kernel.Table {
	t := kernel.Table{}
	defineArithmetic(t)
	defineIntervals(t)
	defineExtract(t)
	defineTruncation(t)
	defineZones(t)
	defineConstructors(t)
	definePeriods(t)
	defineClock(t)
	return t
}()

func overflow(format string, args ...any) error {
	return types.Errorf(pgerrcode.DatetimeFieldOverflow, format, args...)
}

func invalid(format string, args ...any) error {
	return types.Errorf(pgerrcode.InvalidParameterValue, format, args...)
}

// commutative defines an operator for both orders of two different types.
func commutative[A, B, R any](t kernel.Table, name, left, right string, f func(*kernel.Site, A, B) (R, error)) {
	t.Define(name, kernel.At2(f), left+","+right)
	t.Define(name, kernel.At2(func(site *kernel.Site, b B, a A) (R, error) { return f(site, a, b) }), right+","+left)
}

// checked adds integers, and notes an overflow in any step.
type checked struct{ overflow bool }

func (c *checked) add(a, b int64) int64 {
	c.overflow = c.overflow || a+b > a != (b > 0)
	return a + b
}

func (c *checked) sub(a, b int64) int64 {
	c.overflow = c.overflow || a-b < a != (b > 0)
	return a - b
}

func (c *checked) span(months, days, micros int64) (types.Span, error) {
	if c.overflow {
		return types.Span{}, types.ErrIntervalRange
	}
	return types.NewSpan(months, days, micros)
}
