package scan

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
)

// ordered is a column of numbers or times, seen as integers in PostgreSQL's order of its values.
type ordered interface {
	column
	// ordinals gives anything for a NULL.
	ordinals(window) []int64
}

// ordinal puts NaN last, and -0 just before 0.
func ordinal(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	bits := int64(math.Float64bits(f))
	return bits ^ bits>>63&math.MaxInt64
}

func floatOf(ordinal int64) float64 {
	return math.Float64frombits(uint64(ordinal ^ ordinal>>63&math.MaxInt64))
}

// arrayOfOrdinals is the inverse of ordered.ordinals. It keeps its argument.
func arrayOfOrdinals(kind schema.Kind, ordinals []int64, nulls flags) arrow.Array {
	switch kind {
	case schema.Double:
		return numberArray(kind, mapped(ordinals, floatOf), nulls)
	case schema.Float:
		return numberArray(kind, mapped(ordinals, func(o int64) float32 { return float32(floatOf(o)) }), nulls)
	}
	return numberArray(kind, ordinals, nulls)
}

// numberArray keeps values.
func numberArray[T segment.Number](kind schema.Kind, values []T, nulls flags) arrow.Array {
	return newArray(kind.Type().Arrow(), len(values), nulls, nil, arrow.GetBytes(values))
}

func newArray(t arrow.DataType, rows int, nulls flags, children []arrow.ArrayData, buffers ...[]byte) arrow.Array {
	all, count := []*memory.Buffer{nil}, 0
	if slices.Contains(nulls, 1) {
		valid := make([]byte, bitutil.BytesForBits(int64(rows)))
		for i, null := range nulls {
			valid[i/8] |= (1 - null) << (i % 8)
			count += int(null)
		}
		all[0] = memory.NewBufferBytes(valid)
	}
	return array.MakeFromData(array.NewData(t, rows, append(all, mapped(buffers, memory.NewBufferBytes)...), children, count, 0))
}

// numbers is a column of longs, doubles or floats.
type numbers[T segment.Number] struct {
	kind    schema.Kind
	cursor  *segment.Cursor[T]
	missing []uint64 // a bit for each null row, up to the last
	// other reads a column that the segment lacks, or stores as another type.
	other *boxed

	buffer []T
	keys   []int64
	flags  flags
}

func newNumbers[T segment.Number](c *cursors, wanted schema.Column) *numbers[T] {
	n := &numbers[T]{kind: wanted.Kind}
	stored, ok := c.segment.Column(wanted.Name).(*segment.Numbers[T])
	if !ok {
		n.other = &boxed{cursors: c, value: c.converted(wanted)}
		return n
	}
	n.cursor = closing(c, stored.Cursor())
	if nulls := stored.Nulls(); nulls != nil {
		n.missing = extend(nulls.ToDense(), c.segment.Rows()/64+1)
	}
	return n
}

// values gives 0 for a NULL.
func (n *numbers[T]) values(w window) []T {
	if n.other == nil {
		return fetch(n.cursor, w, &n.buffer)
	}
	values := sized(&n.buffer, w.len())
	for i := range values {
		switch v := n.other.value(w.row(i)).(type) {
		case int64:
			values[i] = T(v)
		case float64:
			values[i] = T(v)
		default:
			values[i] = 0
		}
	}
	return values
}

func (n *numbers[T]) nulls(w window) flags {
	switch {
	case n.other != nil:
		return n.other.nulls(w)
	case n.missing == nil:
		return nil
	}
	nulls := sized(&n.flags, w.len())
	for i := range nulls {
		nulls[i] = bitAt(n.missing, w.row(i))
	}
	return nulls
}

func bitAt(set []uint64, row int) uint8 { return uint8(set[uint(row)/64] >> (uint(row) % 64) & 1) }

func (n *numbers[T]) ordinals(w window) []int64 {
	if longs, ok := any(n).(*numbers[int64]); ok {
		return longs.values(w)
	}
	keys := sized(&n.keys, w.len())
	for i, v := range n.values(w) {
		keys[i] = ordinal(float64(v))
	}
	return keys
}

func (n *numbers[T]) array(w window) arrow.Array {
	return numberArray(n.kind, slices.Clone(n.values(w)), n.nulls(w))
}

// instants is the time column, in microseconds.
type instants struct {
	*cursors
	cursor         *segment.Cursor[int64]
	buffer, micros []int64
}

func (*instants) nulls(window) flags { return nil }

func (t *instants) ordinals(w window) []int64 {
	micros := sized(&t.micros, w.len())
	for i, millis := range fetch(t.cursor, w, &t.buffer) {
		at, err := schema.Instant(millis)
		if micros[i] = int64(at); err != nil {
			t.fail(err)
		}
	}
	return micros
}

func (t *instants) array(w window) arrow.Array {
	return numberArray(schema.Time, slices.Clone(t.ordinals(w)), nil)
}
