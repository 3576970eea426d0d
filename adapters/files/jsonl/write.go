package jsonl

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// A field is a column, or an object of other fields.
type field struct {
	name   string
	column int
	fields []*field
}

// NewWriter implements format.Format. Dotted columns make nested objects.
func (Format) NewWriter(ctx context.Context, to io.Writer, target format.Target) (format.Writer, error) {
	table, err := Paths(target.Table)
	if err != nil {
		return nil, err
	}
	root := &field{column: -1}
	for i, column := range table.Columns {
		at := root
		for _, name := range column.Path {
			if at.column >= 0 {
				break
			}
			next := slices.IndexFunc(at.fields, func(f *field) bool { return f.name == name })
			if next < 0 {
				next, at.fields = len(at.fields), append(at.fields, &field{name: name, column: -1})
			}
			at = at.fields[next]
		}
		if at == root || at.column >= 0 || at.fields != nil {
			return nil, types.Unsupported("writing a table whose column %q overlaps another in its documents", column.Name)
		}
		at.column = i
	}
	out, err := format.NewLineWriter(to, target, func(dst []byte, batch arrow.RecordBatch) ([]byte, error) {
		if err := checkElements(target.Table, batch); err != nil {
			return nil, err
		}
		encode := root.encoder(target.Table, batch)
		for row := range int(batch.NumRows()) {
			dst = append(encode(dst, row), '\n')
		}
		return dst, nil
	})
	if err == nil && target.Extend {
		err = format.CopyText(ctx, out.Out, target, "\n")
	}
	return out, err
}

// checkElements refuses JSON's null in an array, where it would be read back as NULL.
func checkElements(table format.Table, batch arrow.RecordBatch) error {
	for i, column := range table.Columns {
		if !isJSON(column.Type.OID.Elem()) {
			continue
		}
		for row := range int(batch.NumRows()) {
			elements, _ := types.ValueAt(batch.Column(i), column.Type, row).([]types.Value)
			if slices.ContainsFunc(elements, func(e types.Value) bool { return e != nil && strings.TrimSpace(e.(string)) == "null" }) {
				return types.Errorf(pgerrcode.DataException, "JSON Lines cannot tell JSON's null from NULL in the array of column %q", column.Name)
			}
		}
	}
	return nil
}

func (f *field) encoder(table format.Table, batch arrow.RecordBatch) format.Encoder {
	if f.column >= 0 {
		return format.NewJSONEncoder(table.Columns[f.column].Type, batch.Column(f.column))
	}
	type member struct {
		key    []byte
		encode format.Encoder
		sparse arrow.Array // left out where it is NULL, since null is one of its values
	}
	members := make([]member, len(f.fields))
	for i, child := range f.fields {
		members[i] = member{key: append(jsonb.AppendString([]byte{','}, child.name), ':'), encode: child.encoder(table, batch)}
		if child.column >= 0 && isJSON(table.Columns[child.column].Type.OID) {
			members[i].sparse = batch.Column(child.column)
		}
	}
	return func(dst []byte, row int) []byte {
		start := len(dst)
		for i := range members {
			if m := &members[i]; m.sparse == nil || m.sparse.IsValid(row) {
				dst = m.encode(append(dst, m.key...), row)
			}
		}
		if len(dst) == start {
			return append(dst, "{}"...)
		}
		dst[start] = '{'
		return append(dst, '}')
	}
}
