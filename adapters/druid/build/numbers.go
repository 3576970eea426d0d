package build

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

type number interface{ int64 | float64 | float32 }

// numbers is a numeric column. A null row has the value 0.
type numbers[T number] struct {
	values []T
	nulls  []bool // empty until a batch has one
}

func (c *numbers[T]) append(values arrow.Array, rows []uint32) error {
	at, source := len(c.values), arrow.GetValues[T](values.Data(), 1)
	c.values = extend(c.values, len(rows))
	added := c.values[at:]
	for i, row := range rows {
		added[i] = source[row]
	}
	if values.NullN() > 0 || len(c.nulls) > 0 {
		c.nulls = extend(c.nulls, len(c.values)-len(c.nulls))
		for i, row := range rows {
			if values.IsNull(int(row)) {
				added[i], c.nulls[at+i] = 0, true
			}
		}
	}
	return nil
}

func (c *numbers[T]) memory() (held, scratch int) {
	return sizeOf(c.values) + cap(c.nulls), 9*len(c.values) + 6*len(c.nulls)
}

func (c *numbers[T]) write(w *writer, name string, order []uint32) {
	switch any(c.values).(type) {
	case []int64:
		w.column(name, "LONG", false, `"type":"longV2"`)
	case []float64:
		w.column(name, "DOUBLE", false, `"type":"doubleV2"`)
	default:
		w.column(name, "FLOAT", false, `"type":"floatV2"`)
	}
	w.section(func() { writeNumbers(w, arrange(c.values, order)) })
	if slices.Contains(c.nulls, true) {
		nulls := arrange(c.nulls, order)
		w.section(func() { w.bitmap(rowsWhere(len(nulls), func(row int) bool { return nulls[row] })) })
	}
}

// times is the column of each row's time, in milliseconds.
type times struct {
	numbers[int64]
	unsorted bool
}

// Millis gives a time as Druid stores it, or an error if that would change it.
func Millis(t types.Micros) (int64, error) {
	if t.Finite() && t%1000 == 0 {
		return int64(t / 1000), nil
	}
	if !t.Finite() {
		return 0, types.Errorf(pgerrcode.DatetimeFieldOverflow, "Druid cannot store an infinite time")
	}
	return 0, types.Errorf(pgerrcode.DatetimeFieldOverflow, "Druid cannot store the fraction of a millisecond in %s", types.FormatText(types.DefaultEnv(), types.TimestampTZ.Type(), t)).
		WithHint("Use date_trunc('milliseconds', ...), or cast to timestamptz(3).")
}

func (c *times) append(values arrow.Array, rows []uint32) error {
	at := len(c.values)
	_ = c.numbers.append(values, rows)
	if slices.Contains(c.nulls[min(at, len(c.nulls)):], true) {
		return types.Errorf(pgerrcode.NotNullViolation, "Druid cannot store a row without a time")
	}
	for i := at; i < len(c.values); i++ {
		var err error
		if c.values[i], err = Millis(types.Micros(c.values[i])); err != nil {
			return err
		}
	}
	c.unsorted = c.unsorted || !slices.IsSorted(c.values[max(at-1, 0):])
	return nil
}

// order lists the rows by time, with ties as they came. It is nil if they came in that order.
func (c *times) order() []uint32 {
	if !c.unsorted {
		return nil
	}
	rows := make([]keyed, len(c.values))
	for row, millis := range c.values {
		rows[row] = keyed{uint64(millis ^ math.MinInt64), uint32(row)}
	}
	sortKeyed(rows, make([]keyed, len(rows)))
	return idsOf(rows)
}

func writeNumbers[T number](w *writer, values []T) {
	perBlock := blockSize / int(unsafe.Sizeof(values[0]))
	w.bytes(2)
	w.int32(len(values))
	w.int32(perBlock)
	if longs, ok := any(values).([]int64); !ok || !writePacked(w, longs, perBlock) {
		w.bytes(lz4Blocks)
		blocks(w, values, perBlock, asStored)
	}
}

const (
	encodedLZ4 = 256 + lz4Blocks - 126 // a compression that is lowered by 126 announces an encoding
	deltaLongs = 0
	tableLongs = 1
	maxTable   = 256
)

var packedWidths = []int{1, 2, 4, 8, 12, 16, 20, 24, 32, 40, 48, 56, 64}

func packedWidth(greatest uint64) int {
	at, _ := slices.BinarySearch(packedWidths, bits.Len64(greatest))
	return packedWidths[at]
}

// writePacked writes longs as indexes into a table, or as distances from the least, if either
// is narrower. Both are smaller than plain blocks, and faster to write and to read.
func writePacked(w *writer, values []int64, perBlock int) bool {
	least := slices.Min(values)
	width := packedWidth(uint64(slices.Max(values) - least))
	if table, indexes := tabulate(values); table != nil && packedWidth(uint64(len(table)-1)) < width {
		w.bytes(encodedLZ4, tableLongs, 1)
		w.int32(len(table))
		for _, value := range table {
			w.int64(value)
		}
		width = packedWidth(uint64(len(table) - 1))
		blocks(w, indexes, perBlock, func(dst, indexes []byte) []byte { return packBits(dst, indexes, 0, width) })
		return true
	}
	if width == 64 {
		return false
	}
	w.bytes(encodedLZ4, deltaLongs, 1)
	w.int64(least)
	w.int32(width)
	blocks(w, values, perBlock, func(dst []byte, values []int64) []byte { return packBits(dst, values, least, width) })
	return true
}

// tabulate gives the distinct values and each value's index among them, or nil if there are too many.
func tabulate(values []int64) (table []int64, indexes []byte) {
	known := map[int64]byte{}
	indexes = make([]byte, len(values))
	for i, value := range values {
		index, ok := known[value]
		if !ok {
			if len(table) == maxTable {
				return nil, nil
			}
			index, table = byte(len(table)), append(table, value)
			known[value] = index
		}
		indexes[i] = index
	}
	return table, indexes
}

// packBits fills bytes from the high bit on, and adds the padding that Druid reads past the end.
func packBits[T int64 | byte](dst []byte, values []T, base T, width int) []byte {
	size := (len(values)*width+7)/8 + 4
	dst = dst[:size+8]
	var word uint64
	at, used := 0, 0
	for _, value := range values {
		used += width
		word |= uint64(value-base) << ((64 - used) & 63)
		binary.BigEndian.PutUint64(dst[at:], word)
		at, word, used = at+used/8, word<<(used&56), used&7
	}
	binary.BigEndian.PutUint64(dst[at:], word)
	return dst[:size]
}
