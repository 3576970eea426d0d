package system

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// Row is a row of a system table, by column name. A column that it lacks is NULL,
// or zero if it is NOT NULL. Beyond types.Value, it may hold any integer, a byte for
// a "char", and a slice of these or of strings.
type Row = map[string]types.Value

// emit adds one row, which may come in parts.
type emit func(parts ...Row)

// contents says where a system table's rows come from. Without any, it is empty.
type contents struct {
	fixed      func(emit)
	ofState    func(*Scope, emit) // may read only State, Wrappers and Rights, since clients share the rows
	ofRelation func(*model.State, relation, emit)
	ofClient   func(*Scope, emit)
	unknown    bool // reading it is refused
}

func allContents() map[string]contents {
	all := map[string]contents{}
	for _, group := range []map[string]contents{
		clusterContents(), roleContents(), definitionContents(), relationContents(), foreignContents(), informationContents(),
	} {
		maps.Copy(all, group)
	}
	return all
}

// Tables is the source of the system tables.
func (s *Scope) Tables() fdw.Source {
	s = s.visible()
	return &fdw.Local{Label: "system table", Count: s.count, Read: s.read}
}

func (s *Scope) count(table *plan.Table) float64 {
	// A failure shows when the table is read. The one row stands for the client's own.
	shared, _ := s.sharedBatches(builtins().byOID[table.OID])
	rows := 1.0
	for _, batch := range shared {
		rows += float64(batch.NumRows())
	}
	return rows
}

func (s *Scope) read(_ context.Context, scan *plan.Scan) (fdw.Reader, error) {
	b := builtins().byOID[scan.Table.OID]
	if b.contents.unknown {
		return nil, types.Unsupported("reading %s", b.qualifiedName())
	}
	batches, err := s.sharedBatches(b)
	if err != nil {
		return nil, err
	}
	if b.contents.ofClient != nil || len(s.Temp) > 0 {
		own, err := fill(b, s, b.contents.ofClient, mapped(s.Temp, s.temporary))
		if err != nil {
			return nil, err
		}
		batches = append(batches, own)
	}
	batches = mapped(batches, func(batch arrow.RecordBatch) arrow.RecordBatch {
		return narrowed(s.withDatabase(fdw.SelectFields(batch, scan), b, scan), scan)
	})
	return fdw.Batches(slices.DeleteFunc(batches, func(batch arrow.RecordBatch) bool { return batch.NumRows() == 0 })...), nil
}

func (s *Scope) sharedBatches(b *builtin) ([]arrow.RecordBatch, error) {
	type result struct {
		batch arrow.RecordBatch
		err   error
	}
	fixed, err := b.fixed()
	if err != nil {
		return nil, err
	}
	ofState := model.Derive(s.State, b, func() (r result) {
		relations := mapped(model.All[*model.Relation](s.State), func(r *model.Relation) relation { return stored(s.State, r) })
		r.batch, r.err = fill(b, s, b.contents.ofState, relations)
		return r
	})
	if ofState.err != nil {
		return nil, ofState.err
	}
	return []arrow.RecordBatch{fixed, ofState.batch}, nil
}

func (b *builtin) fixedRows() (arrow.RecordBatch, error) {
	rows := func(_ *Scope, add emit) {
		if b.contents.fixed != nil {
			b.contents.fixed(add)
		}
	}
	return fill(b, &Scope{State: model.New()}, rows, mapped(builtins().all, func(b *builtin) relation { return b.relation }))
}

// thisDatabase stands for the client's database in information_schema, so that
// clients of different databases share the rows.
const thisDatabase = ""

func (s *Scope) withDatabase(batch arrow.RecordBatch, b *builtin, scan *plan.Scan) arrow.RecordBatch {
	columns := slices.Clone(batch.Columns())
	for i, field := range scan.Fields {
		name := b.table.Columns[field.Index].Name
		if b.Schema != informationOID || !strings.HasSuffix(name, "_catalog") && name != "catalog_name" {
			continue
		}
		filled := types.NewBuilder(types.Name.Type()).(*array.StringBuilder)
		for row := range columns[i].Len() {
			if columns[i].IsNull(row) {
				filled.AppendNull()
			} else {
				filled.Append(s.Database)
			}
		}
		columns[i] = filled.NewArray()
	}
	return types.NewBatch(columns, int(batch.NumRows()))
}

// fill makes a batch of the rows that a function gives, if set, and those of some relations.
func fill(b *builtin, s *Scope, rows func(*Scope, emit), relations []relation) (arrow.RecordBatch, error) {
	w := writer{builtin: b, row: make([]types.Value, len(b.table.Columns))}
	w.columns = mapped(b.table.Columns, func(c plan.TableColumn) array.Builder { return types.NewBuilder(c.Type) })
	if rows != nil {
		rows(s, w.add)
	}
	if b.contents.ofRelation != nil {
		for _, r := range relations {
			b.contents.ofRelation(s.State, r, w.add)
		}
	}
	if w.err != nil {
		return nil, w.err
	}
	arrays := mapped(w.columns, array.Builder.NewArray)
	return types.NewBatch(arrays, arrays[0].Len()), nil
}

type writer struct {
	*builtin
	columns []array.Builder
	row     []types.Value
	err     error
}

func (w *writer) add(parts ...Row) {
	clear(w.row)
	if i, ok := w.position[tableOIDColumn]; ok {
		w.row[i] = int64(w.OID)
	}
	for _, part := range parts {
		for name, value := range part {
			i, ok := w.position[name]
			if !ok {
				w.err = fmt.Errorf("%s has no column %s", w.Name, name)
			}
			w.row[i] = valueOf(value)
		}
	}
	for i, value := range w.row {
		switch {
		case w.err != nil:
		case value == nil && w.table.Columns[i].NotNull:
			w.columns[i].AppendEmptyValue()
		default:
			w.err = types.Append(w.columns[i], value)
		}
	}
}

// valueOf turns what a Row may hold into a types.Value. A nil slice is NULL.
func valueOf(v any) types.Value {
	switch v := v.(type) {
	case byte:
		return string(v)
	case int, int16, int32:
		return reflect.ValueOf(v).Int()
	case uint32, types.OID:
		return int64(reflect.ValueOf(v).Uint())
	case []string, []int16, []uint32, []types.OID:
		list := reflect.ValueOf(v)
		if list.IsNil() {
			return nil
		}
		values := make([]types.Value, list.Len())
		for i := range values {
			values[i] = valueOf(list.Index(i).Interface())
		}
		return values
	}
	return v
}

// orNull is NULL for a zero value.
func orNull[T comparable](v T) types.Value {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

func fixedRows(rows ...Row) contents {
	return contents{fixed: func(add emit) {
		for _, row := range rows {
			add(row)
		}
	}}
}
