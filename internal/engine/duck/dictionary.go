package duck

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/pgweave/pgweave/fdw/types"
)

// dictionary is DuckDB's copy of the dictionary that a text column's last batch had.
type dictionary struct {
	source arrow.ArrayData
	values duckdb.Vector
}

// fill makes vector a selection from the dictionary, so that no string is copied per row.
func (d *dictionary) fill(vector duckdb.Vector, column *array.Dictionary, from, count int) {
	if source := column.Data().Dictionary(); source != d.source {
		d.free()
		d.source = source
		withLogicalType(types.Text.Type(), func(t duckdb.LogicalType) { d.values = duckdb.CreateVector(t, duckdb.IdxT(source.Len())) })
		fill(d.values, column.Dictionary(), 0, source.Len())
	}
	selection := duckdb.CreateSelectionVector(duckdb.IdxT(count))
	defer duckdb.DestroySelectionVector(&selection)
	target := unsafe.Slice((*uint32)(unsafe.Pointer(duckdb.SelectionVectorGetDataPtr(selection))), count)
	copy(target, column.Indices().(*array.Uint32).Uint32Values()[from:])
	duckdb.VectorReferenceVector(vector, d.values)
	duckdb.SliceVector(vector, selection, duckdb.IdxT(count))
}

// free drops our share of the values. The vectors that select from them keep theirs.
func (d *dictionary) free() { duckdb.DestroyVector(&d.values) }
