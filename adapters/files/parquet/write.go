package parquet

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json/v2"
	"io"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	// groupBytes is the size of a row group before it is encoded. Until it is full it is held, encoded, in memory.
	groupBytes = 32 << 20
	// stepBytes is how much is gathered before the columns are encoded side by side.
	stepBytes = 2 << 20
	// int64Digits is the most digits of a decimal that is stored as an integer.
	int64Digits = 18
)

type writer struct {
	out     *bufio.Writer
	file    *file.Writer
	columns []*column

	group                 file.BufferedRowGroupWriter
	pending               []arrow.RecordBatch
	pendingBytes, inGroup int64
}

// NewWriter implements format.Format.
func (Format) NewWriter(_ context.Context, to io.Writer, target format.Target) (format.Writer, error) {
	if target.Extend {
		return nil, types.Unsupported("adding rows to Parquet file %q", target.File.Name).
			WithHint("TRUNCATE the table in the same transaction, or let its option path name a folder.")
	}
	w := &writer{out: bufio.NewWriterSize(to, 256<<10)}
	for _, c := range target.Columns {
		w.columns = append(w.columns, &column{name: format.FieldName(c), t: c.Type})
	}
	return w, nil
}

// start begins the file once its first rows show which columns are worth a dictionary.
func (w *writer) start() error {
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false), parquet.WithCreatedBy("pgweave"),
		parquet.WithDictionaryPageSizeLimit(256 << 10), parquet.WithBatchSize(8192),
	}
	var fields schema.FieldList
	noted := map[string]sqlType{}
	for i, c := range w.columns {
		node, err := nodeOf(c.name, c.t)
		if err != nil {
			return err
		}
		fields, noted[c.name] = append(fields, node), sqlType{c.t.OID.Name(), c.t.Mod}
		options = append(options, parquet.WithDictionaryFor(c.name, w.repeats(i)))
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1)
	if err != nil {
		return err
	}
	if w.file, err = file.NewParquetWriterWithError(w.out, root, file.WithWriterProps(parquet.NewWriterProperties(options...))); err != nil {
		return err
	}
	note, err := json.Marshal(noted, json.Deterministic(true))
	if err != nil {
		return err
	}
	return w.file.AppendKeyValueMetadata(typesKey, string(note))
}

// repeats reports whether a column is text of which at most half the pending values differ.
func (w *writer) repeats(column int) bool {
	distinct, rows := map[string]bool{}, 0
	for _, batch := range w.pending {
		texts, isText := batch.Column(column).(*array.String)
		for row := 0; isText && row < texts.Len(); row++ {
			distinct[texts.Value(row)], rows = true, rows+1
		}
	}
	return rows > 0 && 2*len(distinct) <= rows
}

// nodeOf stores a type that Parquet cannot hold exactly as its text.
func nodeOf(name string, t types.Type) (schema.Node, error) {
	logical, physical, size := schema.LogicalType(schema.StringLogicalType{}), parquet.Types.ByteArray, -1
	switch t.Layout() {
	case types.LayoutArray:
		element, err := nodeOf("element", t.Elem())
		if err != nil {
			return nil, err
		}
		list, err := schema.NewGroupNode("list", parquet.Repetitions.Repeated, schema.FieldList{element}, -1)
		if err != nil {
			return nil, err
		}
		return schema.NewGroupNodeLogical(name, parquet.Repetitions.Optional, schema.FieldList{list}, schema.NewListLogicalType(), -1)
	case types.LayoutBool:
		logical, physical = schema.NoLogicalType{}, parquet.Types.Boolean
	case types.LayoutInt16:
		logical, physical = schema.NewIntLogicalType(16, true), parquet.Types.Int32
	case types.LayoutInt32:
		logical, physical = schema.NoLogicalType{}, parquet.Types.Int32
	case types.LayoutInt64:
		logical, physical = schema.NoLogicalType{}, parquet.Types.Int64
	case types.LayoutFloat32:
		logical, physical = schema.NoLogicalType{}, parquet.Types.Float
	case types.LayoutFloat64:
		logical, physical = schema.NoLogicalType{}, parquet.Types.Double
	case types.LayoutDecimal:
		precision, scale, _ := t.Digits()
		if logical, physical = schema.NewDecimalLogicalType(int32(precision), int32(scale)), parquet.Types.Int64; precision > int64Digits {
			physical, size = parquet.Types.FixedLenByteArray, 16
		}
	case types.LayoutBytes:
		logical = schema.NoLogicalType{}
	case types.LayoutDate:
		logical, physical = schema.DateLogicalType{}, parquet.Types.Int32
	case types.LayoutTime:
		logical, physical = schema.NewTimeLogicalType(false, schema.TimeUnitMicros), parquet.Types.Int64
	case types.LayoutTimestamp:
		logical, physical = schema.NewTimestampLogicalType(t.OID == types.TimestampTZ, schema.TimeUnitMicros), parquet.Types.Int64
	case types.LayoutUUID:
		logical, physical, size = schema.UUIDLogicalType{}, parquet.Types.FixedLenByteArray, 16
	default:
		if t.OID == types.JSON || t.OID == types.JSONB {
			logical = schema.JSONLogicalType{}
		}
	}
	return schema.NewPrimitiveNodeLogical(name, parquet.Repetitions.Optional, logical, physical, size, -1)
}

// Write implements format.Writer.
func (w *writer) Write(batch arrow.RecordBatch) error {
	w.pending, w.pendingBytes = append(w.pending, batch), w.pendingBytes+types.BatchBytes(batch)
	if w.pendingBytes < stepBytes {
		return nil
	}
	return w.encode()
}

func (w *writer) encode() (err error) {
	if w.file == nil {
		err = w.start()
	}
	if err != nil || len(w.pending) == 0 {
		return err
	}
	if w.group == nil || w.inGroup >= groupBytes {
		if w.group, err = w.file.AppendBufferedRowGroupChecked(); err != nil {
			return err
		}
		w.inGroup = 0
	}
	var columns errgroup.Group
	columns.SetLimit(format.Workers())
	for i, c := range w.columns {
		columns.Go(func() error {
			to, err := w.group.Column(i)
			for n := 0; n < len(w.pending) && err == nil; n++ {
				err = c.write(to, w.pending[n].Column(i))
			}
			return err
		})
	}
	err = columns.Wait()
	w.pending, w.pendingBytes, w.inGroup = nil, 0, w.inGroup+w.pendingBytes
	return err
}

// Close implements format.Writer.
func (w *writer) Close() error {
	if err := w.encode(); err != nil {
		return err
	}
	if err := w.file.Close(); err != nil {
		return err
	}
	return w.out.Flush()
}

// column keeps its buffers from one batch to the next.
type column struct {
	name                     string
	t                        types.Type
	definitions, repetitions []int16
	rows                     []int // of the values that are not NULL
	texts                    []parquet.ByteArray
}

// levels fills in the column's levels and rows, and gives the array that the rows are of.
func (c *column) levels(values arrow.Array) (arrow.Array, types.Type) {
	c.definitions, c.repetitions, c.rows = c.definitions[:0], c.repetitions[:0], c.rows[:0]
	list, isList := values.(*array.List)
	hasNulls := values.NullN() > 0
	for row := range values.Len() {
		switch {
		case hasNulls && values.IsNull(row):
			c.definitions = append(c.definitions, 0)
		case !isList:
			c.definitions, c.rows = append(c.definitions, 1), append(c.rows, row)
		default:
			c.addList(list, row)
		}
		for repetition := int16(0); isList && len(c.repetitions) < len(c.definitions); repetition = 1 {
			c.repetitions = append(c.repetitions, repetition)
		}
	}
	if isList {
		return list.ListValues(), c.t.Elem()
	}
	return values, c.t
}

func (c *column) addList(list *array.List, row int) {
	const empty, nullElement, element = 1, 2, 3
	start, end := list.ValueOffsets(row)
	if start == end {
		c.definitions = append(c.definitions, empty)
	}
	for i := int(start); i < int(end); i++ {
		if list.ListValues().IsNull(i) {
			c.definitions = append(c.definitions, nullElement)
		} else {
			c.definitions, c.rows = append(c.definitions, element), append(c.rows, i)
		}
	}
}

func put[T any](c *column, to file.ColumnChunkWriter, values []T) error {
	_, err := to.(interface {
		WriteBatch(values []T, definitions, repetitions []int16) (int64, error)
	}).WriteBatch(values, c.definitions, c.repetitions)
	return err
}

func gather[T any](c *column, at func(row int) T) []T {
	values := make([]T, len(c.rows))
	for i, row := range c.rows {
		values[i] = at(row)
	}
	return values
}

// dense gives the values that are not NULL.
func dense[T int32 | int64 | float32 | float64](c *column, values arrow.Array) []T {
	if len(c.rows) == 0 {
		return nil
	}
	all := arrow.GetValues[T](values.Data(), 1)
	if len(c.rows) == len(all) {
		return all
	}
	return gather(c, func(row int) T { return all[row] })
}

func (c *column) write(to file.ColumnChunkWriter, batch arrow.Array) error {
	values, t := c.levels(batch)
	switch v := values.(type) {
	case *array.Boolean:
		return put(c, to, gather(c, v.Value))
	case *array.Int16:
		return put(c, to, gather(c, func(row int) int32 { return int32(v.Value(row)) }))
	case *array.Int32, *array.Date32:
		return put(c, to, dense[int32](c, v))
	case *array.Int64, *array.Time64, *array.Timestamp:
		if t.OID != types.TimeTZ {
			return put(c, to, dense[int64](c, v))
		}
	case *array.Float32:
		return put(c, to, dense[float32](c, v))
	case *array.Float64:
		return put(c, to, dense[float64](c, v))
	case *array.Decimal128:
		if to.Type() == parquet.Types.Int64 {
			return put(c, to, gather(c, func(row int) int64 { return int64(v.Value(row).LowBits()) }))
		}
		return put(c, to, gather(c, func(row int) parquet.FixedLenByteArray {
			high := binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(v.Value(row).HighBits()))
			return binary.BigEndian.AppendUint64(high, v.Value(row).LowBits())
		}))
	case *array.Binary:
		return put(c, to, gather(c, func(row int) parquet.ByteArray { return v.Value(row) }))
	case *array.String:
		c.texts = c.texts[:0]
		for _, row := range c.rows {
			text := v.Value(row)
			c.texts = append(c.texts, unsafe.Slice(unsafe.StringData(text), len(text)))
		}
		return put(c, to, c.texts)
	case *array.FixedSizeBinary:
		if t.OID == types.UUID {
			return put(c, to, gather(c, func(row int) parquet.FixedLenByteArray { return v.Value(row) }))
		}
	}
	text := types.NewEncoder(format.Neutral, t, false, values)
	return put(c, to, gather(c, func(row int) parquet.ByteArray { return text(nil, row) }))
}
