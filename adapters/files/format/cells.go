package format

import (
	"bytes"
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/fdw/types"
)

// Cell is the place of a value's text.
type Cell struct{ Start, End int32 }

// Null is the cell of NULL.
var Null = Cell{-1, -1}

// Grid is the text of some rows, by column.
type Grid struct {
	Data  []byte
	Cells [][]Cell
	Lines []int64
	// Misfits holds the errors of cells that the format itself refuses, by column and row.
	Misfits map[[2]int]error
}

// NewGrid has room for some rows.
func NewGrid(data []byte, columns, rows int) *Grid {
	g := &Grid{Data: data, Cells: make([][]Cell, columns), Lines: make([]int64, 0, rows)}
	all := make([]Cell, columns*rows)
	for i := range g.Cells {
		g.Cells[i] = all[i*rows : i*rows : (i+1)*rows]
	}
	return g
}

// Text is a cell's text, which shares the grid's memory.
func (g *Grid) Text(c Cell) string {
	if c.End <= c.Start {
		return ""
	}
	return unsafe.String(&g.Data[c.Start], c.End-c.Start)
}

// Parse reads a grid of the needed columns, each in its style.
func (s *Scan) Parse(file File, grid *Grid, needed []int, styles []Style) (Rows, error) {
	valid := len(needed) == 0 || document.ValidText(grid.Data)
	for {
		rows, skip, err := s.Decode(Fault{File: file.Name}, needed, grid.Lines, func(i int, misfit Misfit) arrow.Array {
			for at, cause := range grid.Misfits {
				if at[0] == i {
					misfit(at[1], cause)
				}
			}
			return column{grid, grid.Cells[i], s.Columns[needed[i]].Type, styles[i], misfit}.parse(valid)
		})
		if skip == nil {
			return rows, err
		}
		grid.drop(skip)
	}
}

func (g *Grid) drop(lines map[int64]bool) {
	kept := 0
	for row, line := range g.Lines {
		if !lines[line] {
			for _, cells := range g.Cells {
				cells[kept] = cells[row]
			}
			g.Lines[kept] = line
			kept++
		}
	}
	for i := range g.Cells {
		g.Cells[i] = g.Cells[i][:kept]
	}
	g.Lines, g.Misfits = g.Lines[:kept], nil
}

// column turns cells into an array. The common spellings are read here without boxing, and all others by its style.
type column struct {
	*Grid
	cells  []Cell
	t      types.Type
	style  Style
	misfit Misfit
}

func (c column) parse(validText bool) arrow.Array {
	switch oid := c.t.OID; {
	case validText && (oid == types.Text || oid == types.Varchar && c.t.Mod == types.NoMod):
		return c.texts()
	case oid == types.Int2:
		return fixed(c, plainInteger[int16], func(v types.Value) int16 { return int16(v.(int64)) })
	case oid == types.Int4:
		return fixed(c, plainInteger[int32], func(v types.Value) int32 { return int32(v.(int64)) })
	case oid == types.Int8:
		return fixed(c, plainInteger[int64], func(v types.Value) int64 { return v.(int64) })
	case oid == types.Float8:
		return fixed(c, c.style.plainFloat, func(v types.Value) float64 { return v.(float64) })
	case oid == types.Date:
		return fixed(c, types.PlainDate[[]byte], func(v types.Value) int32 { return int32(v.(types.Days)) })
	case (oid == types.Timestamp || oid == types.TimestampTZ) && c.t.Mod == types.NoMod:
		zoned, inUTC := oid == types.TimestampTZ, c.style.Env.InUTC()
		return fixed(c, func(text []byte) (int64, bool) {
			micros, hasZone, ok := types.PlainTimestamp(text)
			return micros, ok && (hasZone == zoned || zoned && inUTC)
		}, func(v types.Value) int64 { return int64(v.(types.Micros)) })
	}
	return c.built()
}

// validity is an Arrow bitmap, made at the first NULL.
type validity struct {
	bits  []byte
	nulls int
}

func (v *validity) setNull(row, rows int) {
	if v.bits == nil {
		v.bits = bytes.Repeat([]byte{0xff}, (rows+7)/8)
	}
	v.bits[row/8] &^= 1 << (row % 8)
	v.nulls++
}

func (v *validity) array(t types.Type, rows int, buffers ...[]byte) arrow.Array {
	all := make([]*memory.Buffer, 1, 3)
	if v.bits != nil {
		all[0] = memory.NewBufferBytes(v.bits)
	}
	for _, buffer := range buffers {
		all = append(all, memory.NewBufferBytes(buffer))
	}
	return array.MakeFromData(array.NewData(t.Arrow(), rows, all, nil, v.nulls, 0))
}

func (c column) texts() arrow.Array {
	size := int32(0)
	offsets := make([]int32, len(c.cells)+1)
	for row, cell := range c.cells {
		size += cell.End - cell.Start
		offsets[row+1] = size
	}
	// A short value is moved as one block of fixed size, whose excess the next value overwrites.
	const block = 16
	var valid validity
	values, data := make([]byte, size+block), c.Data
	for row, cell := range c.cells {
		switch {
		case cell.Start < 0:
			valid.setNull(row, len(c.cells))
		case cell.End-cell.Start <= block && int(cell.Start)+block <= len(data):
			*(*[block]byte)(values[offsets[row]:]) = *(*[block]byte)(data[cell.Start:])
		default:
			copy(values[offsets[row]:], data[cell.Start:cell.End])
		}
	}
	return valid.array(c.t, len(c.cells), arrow.GetBytes(offsets), values[:size])
}

// value reads a cell by the style. After a misfit it is NULL, and more tells whether to go on.
func (c column) value(row int) (_ types.Value, more bool) {
	if c.cells[row].Start < 0 {
		return nil, true
	}
	v, err := c.style.Parse(c.t, c.Text(c.cells[row]))
	if err != nil {
		return nil, c.misfit(row, err)
	}
	return v, true
}

func fixed[T int16 | int32 | int64 | float64](c column, plain func([]byte) (T, bool), unbox func(types.Value) T) arrow.Array {
	var valid validity
	values := make([]T, len(c.cells))
	for row, cell := range c.cells {
		ok := false
		if cell.End > cell.Start {
			if values[row], ok = plain(c.Data[cell.Start:cell.End]); ok {
				continue
			}
		}
		v, more := c.value(row)
		if v != nil {
			values[row] = unbox(v)
		} else if valid.setNull(row, len(values)); !more {
			break
		}
	}
	return valid.array(c.t, len(values), arrow.GetBytes(values))
}

func (c column) built() arrow.Array {
	builder := types.NewBuilder(c.t)
	builder.Reserve(len(c.cells))
	plain := c.plainNumeric(builder)
	for row, cell := range c.cells {
		if plain != nil && cell.End > cell.Start && plain(c.Data[cell.Start:cell.End]) {
			continue
		}
		v, more := c.value(row)
		if err := types.Append(builder, v); err != nil {
			builder.AppendNull()
			more = c.misfit(row, err)
		}
		if !more {
			break
		}
	}
	return builder.NewArray()
}

func (c column) plainNumeric(builder array.Builder) func([]byte) bool {
	precision, scale, _ := c.t.Digits()
	if packed, ok := builder.(*array.Decimal128Builder); ok {
		return func(text []byte) bool {
			n, digits, decimals, ok := c.style.plainNumber(text)
			if ok = ok && decimals <= scale && digits-decimals+scale <= min(precision, 18); ok {
				packed.Append(decimal128.FromI64(n * int64(math.Pow10(scale-decimals))))
			}
			return ok
		}
	}
	if c.t != types.Numeric.Type() || c.style.Decimal == ',' {
		return nil
	}
	return func(text []byte) bool {
		_, _, _, ok := c.style.plainNumber(text)
		if ok {
			builder.(*array.StringBuilder).BinaryBuilder.Append(text)
		}
		return ok
	}
}
