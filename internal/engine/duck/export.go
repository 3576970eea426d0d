package duck

import (
	"bytes"
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	duckdb "github.com/duckdb/duckdb-go-bindings"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// stringCell is DuckDB's string: up to 12 bytes inline, or else a prefix and a pointer.
type stringCell struct {
	length  uint32
	prefix  [4]byte
	pointer uintptr
}

const inlineBytes = 12

func (c *stringCell) bytes() []byte {
	if c.length <= inlineBytes {
		return unsafe.Slice(&c.prefix[0], c.length)
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&c.pointer)), c.length)
}

// listCell is a list's place in its child vector.
type listCell struct{ offset, length uint64 }

func cells[T any](vector duckdb.Vector, count int) []T {
	return unsafe.Slice((*T)(duckdb.VectorGetData(vector)), count)
}

// selection is the rows of a vector that are read: the first count, or those at positions.
// The child of a list needs positions, since DuckDB's lists may overlap and leave gaps.
type selection struct {
	count     int
	positions []int
	size      int // of the vector
}

func (s selection) at(row int) int {
	if s.positions == nil {
		return row
	}
	return s.positions[row]
}

// exportChunk copies the first rows of a chunk's vectors, from first on, to the Go heap.
func exportChunk(chunk duckdb.DataChunk, first int, columns []types.Type, verify bool) ([]arrow.Array, error) {
	rows := int(duckdb.DataChunkGetSize(chunk))
	arrays := make([]arrow.Array, len(columns))
	for i, t := range columns {
		vector := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(first+i))
		if verify {
			if err := checkVector(vector, t); err != nil {
				return nil, err
			}
		}
		data, err := export(vector, t.Arrow(), selection{count: rows, size: rows}, nil)
		if err != nil {
			return nil, err
		}
		arrays[i] = array.MakeFromData(data)
	}
	return arrays, nil
}

// export reads the selected rows. Rows that are NULL in the parent record hold garbage.
func export(vector duckdb.Vector, t arrow.DataType, rows selection, parent []byte) (arrow.ArrayData, error) {
	validity := exportValidity(vector, rows, parent)
	buffers, children := [][]byte{validity}, []arrow.ArrayData(nil)
	switch t := t.(type) {
	case *arrow.BooleanType:
		bits := make([]byte, bitutil.BytesForBits(int64(rows.count)))
		values := cells[uint8](vector, rows.size)
		for row := range rows.count {
			bitutil.SetBitTo(bits, row, values[rows.at(row)] != 0)
		}
		buffers = append(buffers, bits)
	case *arrow.Decimal128Type:
		buffers = append(buffers, exportDecimals(vector, t, rows))
	case *arrow.StringType, *arrow.BinaryType:
		offsets, data, err := exportStrings(vector, rows, validity)
		if err != nil {
			return nil, err
		}
		buffers = append(buffers, offsets, data)
	case *arrow.FixedSizeBinaryType:
		buffers = append(buffers, exportSixteen(vector, rows, validity))
	case *arrow.ListType:
		offsets, elements := listRows(vector, rows, validity)
		child, err := export(duckdb.ListVectorGetChild(vector), t.Elem(), elements, nil)
		if err != nil {
			return nil, err
		}
		buffers, children = append(buffers, offsets), append(children, child)
	case *arrow.StructType:
		for i, field := range t.Fields() {
			child, err := export(duckdb.StructVectorGetChild(vector, duckdb.IdxT(i)), field.Type, rows, validity)
			if err != nil {
				return nil, err
			}
			children = append(children, child)
		}
	case arrow.FixedWidthDataType:
		buffers = append(buffers, exportFixed(vector, t.Bytes(), rows))
	}
	wrapped, nulls := make([]*memory.Buffer, len(buffers)), 0
	for i, buffer := range buffers {
		if i > 0 || buffer != nil {
			wrapped[i] = memory.NewBufferBytes(buffer)
		}
	}
	if validity != nil {
		nulls = rows.count - bitutil.CountSetBits(validity, 0, rows.count)
	}
	return array.NewData(t, rows.count, wrapped, children, nulls, 0), nil
}

func valid(validity []byte, row int) bool { return validity == nil || bitutil.BitIsSet(validity, row) }

func exportValidity(vector duckdb.Vector, rows selection, parent []byte) []byte {
	pointer := duckdb.VectorGetValidity(vector)
	if pointer == nil {
		return parent
	}
	mask := unsafe.Slice((*byte)(pointer), bitutil.BytesForBits(int64(rows.size)))
	if rows.positions == nil && parent == nil {
		return bytes.Clone(mask)
	}
	validity := make([]byte, bitutil.BytesForBits(int64(rows.count)))
	for row := range rows.count {
		bitutil.SetBitTo(validity, row, valid(parent, row) && bitutil.BitIsSet(mask, rows.at(row)))
	}
	return validity
}

func exportFixed(vector duckdb.Vector, width int, rows selection) []byte {
	source := cells[byte](vector, rows.size*width)
	if rows.positions == nil {
		return bytes.Clone(source[:rows.count*width])
	}
	data := make([]byte, 0, rows.count*width)
	for _, at := range rows.positions {
		data = append(data, source[at*width:(at+1)*width]...)
	}
	return data
}

func exportDecimals(vector duckdb.Vector, t *arrow.Decimal128Type, rows selection) []byte {
	switch decimalBytes(t.Precision) {
	case 2:
		return widen[int16](vector, rows)
	case 4:
		return widen[int32](vector, rows)
	case 8:
		return widen[int64](vector, rows)
	}
	return exportFixed(vector, 16, rows)
}

func widen[T int16 | int32 | int64](vector duckdb.Vector, rows selection) []byte {
	source, wide := cells[T](vector, rows.size), make([]decimal128.Num, rows.count)
	for row := range wide {
		wide[row] = decimal128.FromI64(int64(source[rows.at(row)]))
	}
	return arrow.GetBytes(wide)
}

func exportStrings(vector duckdb.Vector, rows selection, validity []byte) (offsets, data []byte, err error) {
	source, ends, total := cells[stringCell](vector, rows.size), make([]int32, rows.count+1), 0
	for row := range rows.count {
		if valid(validity, row) {
			total += int(source[rows.at(row)].length)
		}
		ends[row+1] = int32(total)
	}
	if total > math.MaxInt32 {
		return nil, nil, types.Errorf(pgerrcode.ProgramLimitExceeded, "%d rows of one column hold more than 2 GB", rows.count)
	}
	data = make([]byte, 0, total)
	for row := range rows.count {
		if valid(validity, row) {
			data = append(data, source[rows.at(row)].bytes()...)
		}
	}
	return arrow.GetBytes(ends), data, nil
}

// isBlob tells a uuid's vector from an interval's: Arrow has one type for both.
func isBlob(vector duckdb.Vector) bool {
	return holds(duckdb.VectorGetColumnType(vector), types.UUID.Type())
}

func exportSixteen(vector duckdb.Vector, rows selection, validity []byte) []byte {
	if !isBlob(vector) {
		return exportFixed(vector, 16, rows)
	}
	source, data := cells[stringCell](vector, rows.size), make([]byte, rows.count*16)
	for row := range rows.count {
		if valid(validity, row) {
			copy(data[row*16:], source[rows.at(row)].bytes())
		}
	}
	return data
}

func listRows(vector duckdb.Vector, rows selection, validity []byte) ([]byte, selection) {
	source, ends := cells[listCell](vector, rows.size), make([]int32, rows.count+1)
	positions, size := []int{}, 0
	for row := range rows.count {
		if cell := source[rows.at(row)]; valid(validity, row) && cell.length > 0 {
			for i := range cell.length {
				positions = append(positions, int(cell.offset+i))
			}
			size = max(size, int(cell.offset+cell.length))
		}
		ends[row+1] = int32(len(positions))
	}
	return arrow.GetBytes(ends), selection{count: len(positions), positions: positions, size: size}
}
