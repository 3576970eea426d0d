package duck

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// fill copies count rows of a column, starting at from, to the start of a vector of its type.
func fill(vector duckdb.Vector, column arrow.Array, from, count int) {
	if count == 0 {
		return
	}
	fillValidity(vector, column, from, count)
	switch c := column.(type) {
	case *array.Boolean:
		target := cells[bool](vector, count)
		for row := range target {
			target[row] = c.Value(from + row)
		}
	case *array.Decimal128:
		fillDecimals(vector, c.DataType().(*arrow.Decimal128Type), c.Values()[from:from+count])
	case *array.String:
		fillStrings(vector, buffer(c, 2), c.ValueOffsets()[from:from+count+1])
	case *array.Binary:
		fillStrings(vector, buffer(c, 2), c.ValueOffsets()[from:from+count+1])
	case *array.List:
		fillLists(vector, c, from, count)
	case *array.Struct:
		for i := range c.NumField() {
			fill(duckdb.StructVectorGetChild(vector, duckdb.IdxT(i)), c.Field(i), from, count)
		}
		if c.NumField() == 0 {
			clear(cells[bool](duckdb.StructVectorGetChild(vector, 0), count))
		}
	default:
		width := column.DataType().(arrow.FixedWidthDataType).Bytes()
		data := buffer(column, 1)[(column.Data().Offset()+from)*width:][:count*width]
		if width < 16 || !isBlob(vector) {
			copy(cells[byte](vector, len(data)), data)
			return
		}
		offsets := make([]int32, count+1)
		for i := range offsets {
			offsets[i] = int32(i * width)
		}
		fillStrings(vector, data, offsets)
	}
}

func buffer(column arrow.Array, index int) []byte {
	if b := column.Data().Buffers()[index]; b != nil {
		return b.Bytes()
	}
	return nil
}

func fillValidity(vector duckdb.Vector, column arrow.Array, from, count int) {
	// A vector that is used again may still have the mask of its last rows.
	if column.NullN() == 0 && duckdb.VectorGetValidity(vector) == nil {
		return
	}
	duckdb.VectorEnsureValidityWritable(vector)
	mask := unsafe.Slice((*byte)(duckdb.VectorGetValidity(vector)), bitutil.BytesForBits(int64(count)))
	if column.NullN() == 0 {
		bitutil.SetBitsTo(mask, 0, int64(count), true)
		return
	}
	bitutil.CopyBitmap(column.NullBitmapBytes(), column.Data().Offset()+from, count, mask, 0)
}

func fillDecimals(vector duckdb.Vector, t *arrow.Decimal128Type, values []decimal128.Num) {
	switch decimalBytes(t.Precision) {
	case 2:
		narrow[int16](vector, values)
	case 4:
		narrow[int32](vector, values)
	case 8:
		narrow[int64](vector, values)
	default:
		copy(cells[decimal128.Num](vector, len(values)), values)
	}
}

func narrow[T int16 | int32 | int64](vector duckdb.Vector, values []decimal128.Num) {
	target := cells[T](vector, len(values))
	for row, value := range values {
		target[row] = T(value.LowBits())
	}
}

// fillStrings hands DuckDB all the bytes as one string, so that the vector owns
// them, and then points the cells into that copy. A C call per value costs more
// than the rest of a scan.
func fillStrings(vector duckdb.Vector, data []byte, offsets []int32) {
	target := cells[stringCell](vector, len(offsets)-1)
	first := offsets[0]
	var owned uintptr
	for row := range target {
		value := data[offsets[row]:offsets[row+1]]
		cell := stringCell{length: uint32(len(value))}
		if len(value) <= inlineBytes {
			copy(cell.bytes(), value)
			target[row] = cell
			continue
		}
		if owned == 0 {
			first = offsets[row]
			duckdb.UnsafeVectorAssignStringElementLen(vector, duckdb.IdxT(row), data[first:offsets[len(target)]])
			owned = target[row].pointer
		}
		cell.prefix, cell.pointer = [4]byte(value), owned+uintptr(offsets[row]-first)
		target[row] = cell
	}
}

func fillLists(vector duckdb.Vector, column *array.List, from, count int) {
	target := cells[listCell](vector, count)
	first, _ := column.ValueOffsets(from)
	_, last := column.ValueOffsets(from + count - 1)
	for row := range target {
		start, end := column.ValueOffsets(from + row)
		target[row] = listCell{uint64(start - first), uint64(end - start)}
	}
	duckdb.ListVectorReserve(vector, duckdb.IdxT(last-first))
	duckdb.ListVectorSetSize(vector, duckdb.IdxT(last-first))
	fill(duckdb.ListVectorGetChild(vector), column.ListValues(), int(first), int(last-first))
}
