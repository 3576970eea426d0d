package duck

/*
void pgweave_scan_bind(void *);
void pgweave_scan_init(void *);
void pgweave_scan_next(void *, void *);
*/
import "C"

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/pgweave/pgweave/fdw/types"
)

// scan feeds batches to DuckDB as a table function.
type scan struct {
	statement *Statement
	columns   []types.Type
	rows      float64
	next      func() (arrow.RecordBatch, error)

	started atomic.Bool
	batch   arrow.RecordBatch
	offset  int
	ended   bool

	dictionaries []dictionary // by column
}

// Table writes a table function whose batches come from next, which ends with
// io.EOF. Its columns are named by FieldName. It can be read only once, and rows
// is its estimated size.
func (s *Statement) Table(columns []types.Type, rows float64, next func() (arrow.RecordBatch, error)) string {
	table := &scan{statement: s, columns: columns, rows: rows, next: next, dictionaries: make([]dictionary, len(columns))}
	s.scans = append(s.scans, table)
	return fmt.Sprintf("go_scan(%d)", s.register(table))
}

func registerScan(conn duckdb.Connection) error {
	f := duckdb.CreateTableFunction()
	defer duckdb.DestroyTableFunction(&f)
	duckdb.TableFunctionSetName(f, "go_scan")
	withLogicalType(types.Int8.Type(), func(t duckdb.LogicalType) { duckdb.TableFunctionAddParameter(f, t) })
	duckdb.TableFunctionSetBind(f, C.pgweave_scan_bind)
	duckdb.TableFunctionSetInit(f, C.pgweave_scan_init)
	duckdb.TableFunctionSetFunction(f, C.pgweave_scan_next)
	if duckdb.RegisterTableFunction(conn, f) != duckdb.StateSuccess {
		return errors.New("the engine refused the scan function")
	}
	return nil
}

//export pgweave_scan_bind
func pgweave_scan_bind(pointer unsafe.Pointer) {
	info := duckdb.BindInfo{Ptr: pointer}
	parameter := duckdb.BindGetParameter(info, 0)
	defer duckdb.DestroyValue(&parameter)
	id := duckdb.GetInt64(parameter)
	s, ok := lookup[*scan](id)
	if !ok {
		duckdb.BindSetError(info, statementClosed)
		return
	}
	columns := s.columns
	if len(columns) == 0 {
		columns = []types.Type{types.Bool.Type()} // DuckDB has no rows without columns
	}
	for i, t := range columns {
		withLogicalType(t, func(logical duckdb.LogicalType) { duckdb.BindAddResultColumn(info, FieldName(i), logical) })
	}
	duckdb.BindSetCardinality(info, duckdb.IdxT(max(1, min(s.rows, 1e15))), false)
	data, free := boxID(id)
	duckdb.BindSetBindData(info, data, free)
}

//export pgweave_scan_init
func pgweave_scan_init(pointer unsafe.Pointer) {
	info := duckdb.InitInfo{Ptr: pointer}
	s, ok := lookup[*scan](*(*int64)(duckdb.InitGetBindData(info)))
	switch {
	case !ok:
		duckdb.InitSetError(info, statementClosed)
	case s.started.Swap(true):
		// Reading on would silently give only the rows that are left.
		duckdb.InitSetError(info, s.statement.keep(errors.New("the engine read a source twice")))
	}
}

//export pgweave_scan_next
func pgweave_scan_next(pointer, output unsafe.Pointer) {
	info := duckdb.FunctionInfo{Ptr: pointer}
	s, ok := lookup[*scan](*(*int64)(duckdb.FunctionGetBindData(info)))
	if !ok {
		duckdb.FunctionSetError(info, statementClosed)
	} else if err := guarded(func() error { return s.fill(duckdb.DataChunk{Ptr: output}) }); err != nil {
		duckdb.FunctionSetError(info, s.statement.keep(err))
	}
}

func (s *scan) fill(chunk duckdb.DataChunk) error {
	for !s.ended && (s.batch == nil || s.offset == int(s.batch.NumRows())) {
		batch, err := s.next()
		if s.ended = errors.Is(err, io.EOF); err != nil && !s.ended {
			return err
		}
		s.batch, s.offset = batch, 0
	}
	if s.ended {
		duckdb.DataChunkSetSize(chunk, 0)
		return nil
	}
	count := min(int(s.batch.NumRows())-s.offset, int(duckdb.VectorSize()))
	for i, t := range s.columns {
		column, vector := s.batch.Column(i), duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i))
		if coded, ok := column.(*array.Dictionary); ok && t.Layout() == types.LayoutString {
			s.dictionaries[i].fill(vector, coded, s.offset, count)
			continue
		}
		if s.offset == 0 && !sameLayout(column.DataType(), t.Arrow()) {
			return fmt.Errorf("a source sent %s for a column of %s", column.DataType(), t)
		}
		fill(vector, column, s.offset, count)
	}
	if len(s.columns) == 0 {
		clear(cells[bool](duckdb.DataChunkGetVector(chunk, 0), count))
	}
	s.offset += count
	duckdb.DataChunkSetSize(chunk, duckdb.IdxT(count))
	return nil
}

func sameLayout(a, b arrow.DataType) bool { return a == b || arrow.TypeEqual(a, b) }
