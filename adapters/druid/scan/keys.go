package scan

import (
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

// key gives each row the code of its group.
type key interface {
	codes(window) []uint32
	// size is above all the codes so far.
	size() int
	// arrays gives the values of groups, for each column of the key.
	arrays(codes []uint32) []arrow.Array
}

// keySpec is a column to group by.
type keySpec struct {
	column schema.Column
	unit   string   // for plan.SameUnit of the time
	member []string // for plan.MemberText of a jsonb
	label  string
}

// maxDirect bounds the groups that get a place before any row has them.
const maxDirect = 1 << 20

// newKey combines the columns. It may spend a place on each of direct groups.
func (c *cursors) newKey(specs []keySpec, zone *time.Location, direct int) key {
	last := specs[len(specs)-1]
	var k key
	column := c.column(last.column)
	if last.member != nil {
		column = newMember(c, last.column, last.member)
	}
	switch column := column.(type) {
	case *texts:
		if k = (idKey{column}); column.stored && k.size() > direct || !column.stored && last.member == nil {
			k = &sparseKey{of: k}
		}
	case ordered:
		if k = (&numberKey{kind: last.column.Kind, column: column}); last.unit != "" {
			k = &unitKey{cursors: c, column: column, unit: last.unit, zone: zone}
		}
	}
	if len(specs) == 1 {
		return k
	}
	pair := &pairKey{left: c.newKey(specs[:len(specs)-1], zone, direct), right: k}
	pair.direct = isFixed(pair.left) && isFixed(k) && pair.left.size()*k.size() <= direct
	return pair
}

// isFixed reports whether a key's size is known before its first row.
func isFixed(k key) bool {
	pair, _ := k.(*pairKey)
	ids, ok := k.(idKey)
	return ok && ids.stored || pair != nil && pair.direct
}

// idKey groups by the ids in a dictionary.
type idKey struct{ *texts }

func (k idKey) codes(w window) []uint32 { return k.ids(w) }
func (k idKey) size() int               { return k.dictionary.Len() }

func (k idKey) arrays(codes []uint32) []arrow.Array { return []arrow.Array{k.arrayOf(codes)} }

// sparseKey numbers those codes of another key that occur.
type sparseKey struct {
	of     key
	seen   coder
	buffer []uint32
}

func (k *sparseKey) size() int { return len(k.seen.values) }

func (k *sparseKey) codes(w window) []uint32 {
	codes := sized(&k.buffer, w.len())
	for i, code := range k.of.codes(w) {
		codes[i] = k.seen.code(uint64(code))
	}
	return codes
}

func (k *sparseKey) arrays(codes []uint32) []arrow.Array {
	return k.of.arrays(mapped(codes, func(code uint32) uint32 { return uint32(k.seen.values[code]) }))
}

// numberKey gives NULL the code 0.
type numberKey struct {
	kind   schema.Kind
	column ordered
	seen   coder
	buffer []uint32
}

func (k *numberKey) size() int { return len(k.seen.values) + 1 }

func (k *numberKey) codes(w window) []uint32 {
	codes := sized(&k.buffer, w.len())
	for i, v := range k.column.ordinals(w) {
		codes[i] = k.seen.code(uint64(v)) + 1
	}
	for i, null := range k.column.nulls(w) {
		codes[i] *= uint32(1 - null)
	}
	return codes
}

func (k *numberKey) arrays(codes []uint32) []arrow.Array {
	values := mapped(codes, func(code uint32) int64 { return int64(k.seen.values[max(code, 1)-1]) })
	return []arrow.Array{arrayOfOrdinals(k.kind, values, mapped(codes, func(code uint32) uint8 { return flag(code == 0) }))}
}

// unitKey groups by stretches of time in which the client's clocks stay within one unit and keep their offset.
type unitKey struct {
	*cursors
	column ordered
	unit   string
	zone   *time.Location

	seen   coder // the starts of the stretches
	buffer []uint32

	// The latest stretch. If the rows before endRow are known to lie in it, their times are not read.
	start, end int64
	code       uint32
	endRow     int
}

var unitLengths = map[string]int64{
	"second": types.MicrosPerSecond, "minute": types.MicrosPerMinute, "hour": types.MicrosPerHour, "day": types.MicrosPerDay,
	"month": 31 * types.MicrosPerDay,
}

func (k *unitKey) size() int { return len(k.seen.values) }

func (k *unitKey) codes(w window) []uint32 {
	codes := sized(&k.buffer, w.len())
	if w.row(w.len()-1) < k.endRow {
		fill(codes, k.code)
		return codes
	}
	for i, at := range k.column.ordinals(w) {
		if at < k.start || at >= k.end {
			k.start, k.end = k.stretch(at)
			k.code = k.seen.code(uint64(k.start))
		}
		codes[i] = k.code
	}
	if start, end := k.segment.Interval(); k.segment.SortedByTime() &&
		float64(k.segment.Rows())*float64(k.end-k.start)/1000/float64(end-start) > 2*windowRows {
		k.endRow = k.segment.SearchTime(k.end / 1000)
	}
	return codes
}

func (k *unitKey) stretch(at int64) (start, end int64) {
	clock := time.UnixMicro(at).In(k.zone)
	_, east := clock.Zone()
	length, days := unitLengths[k.unit], int64(0)
	if k.unit == "month" {
		length, days = types.MicrosPerDay, int64(clock.Day()-1)
	}
	_, into := types.FloorDiv(at+int64(east)*types.MicrosPerSecond, length)
	start = at - into - days*types.MicrosPerDay
	if k.unit == "month" {
		length *= int64(types.DaysInMonth(clock.Year(), int(clock.Month())))
	}
	// A stretch may end early, but must never reach past the range of timestamps or a change of the clocks.
	start, end = max(start, int64(types.FirstTimestamp)), min(start, math.MaxInt64-length)+length
	from, to := clock.ZoneBounds()
	if !from.IsZero() {
		start = max(start, from.UnixMicro())
	}
	if !to.IsZero() && to.UnixMicro() > at {
		end = min(end, to.UnixMicro())
	}
	return start, end
}

func (k *unitKey) arrays(codes []uint32) []arrow.Array {
	return []arrow.Array{numberArray(schema.Time, mapped(codes, func(code uint32) int64 { return int64(k.seen.values[code]) }), nil)}
}

// pairKey groups by two keys. If it is direct, each combination has its place in a table.
type pairKey struct {
	left, right key
	direct      bool
	seen        coder
	buffer      []uint32
}

func (k *pairKey) size() int {
	if k.direct {
		return k.left.size() * k.right.size()
	}
	return len(k.seen.values)
}

func (k *pairKey) codes(w window) []uint32 {
	codes := sized(&k.buffer, w.len())
	copy(codes, k.left.codes(w))
	right := k.right.codes(w)[:len(codes)]
	if width := uint32(k.right.size()); k.direct {
		for i := range codes {
			codes[i] = codes[i]*width + right[i]
		}
		return codes
	}
	for i := range codes {
		codes[i] = k.seen.code(uint64(codes[i])<<32 | uint64(right[i]))
	}
	return codes
}

func (k *pairKey) arrays(codes []uint32) []arrow.Array {
	left, right, width := make([]uint32, len(codes)), make([]uint32, len(codes)), uint32(k.right.size())
	for i, code := range codes {
		if k.direct {
			left[i], right[i] = code/width, code%width
		} else {
			left[i], right[i] = uint32(k.seen.values[code]>>32), uint32(k.seen.values[code])
		}
	}
	return append(k.left.arrays(left), k.right.arrays(right)...)
}
