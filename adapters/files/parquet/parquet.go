// Package parquet reads and writes Parquet files.
package parquet

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/folder"
	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// Format implements format.Format.
type Format struct{}

// typesKey names the metadata in which a file keeps its columns' SQL types. Its last part is the version.
const typesKey = "pgweave.types.1"

type sqlType struct {
	Name     string `json:"type"`
	Modifier int32  `json:"modifier"`
}

// A field is what one column of a table can read: a field of the file, or of a struct in it.
type field struct {
	*pqarrow.SchemaField
	top    int
	path   []string // within that one
	leaves []int
	shape
}

// opened is a file with its footer read.
type opened struct {
	format.File
	*pqarrow.FileReader
	fields []field
	names  []string
}

// guard turns an error, or a panic of the library over damaged data, into a client's error.
func guard(name string, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if explained, ok := errors.AsType[*types.Error](*err); ok {
		*err = explained
	} else if *err != nil && !errors.Is(*err, context.Canceled) {
		*err = types.Errorf(pgerrcode.BadCopyFileFormat, "file %q is not valid Parquet: %s", name, strings.ToValidUTF8((*err).Error(), "?"))
	}
}

func open(f format.File, data folder.File) (_ *opened, err error) {
	defer guard(f.Name, &err)
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, 1<<20
	reader, err := file.NewParquetReader(data, file.WithReadProps(properties))
	if err != nil {
		return nil, err
	}
	o := &opened{File: f}
	if o.FileReader, err = pqarrow.NewFileReader(reader, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator); err != nil {
		return nil, err
	}
	for i := range o.Manifest.Fields {
		top := &o.Manifest.Fields[i]
		o.add(field{SchemaField: top, top: i}, top.Field.Name)
	}
	return o, nil
}

func (o *opened) add(f field, name string) {
	if f.Field.Type.ID() == arrow.STRUCT {
		for i := range f.Children {
			child := &f.Children[i]
			o.add(field{SchemaField: child, top: f.top, path: append(slices.Clip(f.path), child.Field.Name)}, name+"."+child.Field.Name)
		}
		return
	}
	f.leaves = leavesOf(f.SchemaField)
	f.shape = shapeOf(f.Field.Type, o.leaf(f.leaves[0]).LogicalType())
	o.fields, o.names = append(o.fields, f), append(o.names, strings.ToValidUTF8(name, "\uFFFD"))
}

func (o *opened) leaf(i int) *schema.Column { return o.ParquetReader().MetaData().Schema.Column(i) }

func leavesOf(f *pqarrow.SchemaField) (leaves []int) {
	if len(f.Children) == 0 {
		return []int{f.ColIndex}
	}
	for i := range f.Children {
		leaves = append(leaves, leavesOf(&f.Children[i])...)
	}
	return leaves
}

func withFile(ctx context.Context, f format.File, use func(*opened)) error {
	data, err := f.Root.Open(ctx, f.Name)
	if err != nil {
		return err
	}
	defer data.Close()
	o, err := open(f, data)
	if err == nil {
		use(o)
	}
	return err
}

// Count implements format.Format.
func (Format) Count(ctx context.Context, f format.File) (rows float64, err error) {
	err = withFile(ctx, f, func(o *opened) { rows = float64(o.ParquetReader().NumRows()) })
	return rows, err
}

// Infer implements format.Format.
func (Format) Infer(ctx context.Context, sample format.Sample) ([]fdw.TableDescription, error) {
	table, names := fdw.TableDescription{Name: sample.Name, Options: sample.Options}, fdw.Names{}
	for _, f := range sample.Files {
		err := withFile(ctx, f, func(o *opened) {
			places, found := format.Match(table.Columns, o.names)
			if len(places) > 0 && (found < len(places) || found < len(o.names)) {
				table.Options[format.MissingOption] = cmp.Or(table.Options[format.MissingOption], "null")
			}
			for i, t := range o.types() {
				if column := slices.Index(places, i); column >= 0 {
					table.Columns[column].Type = wider(table.Columns[column].Type, t)
				} else {
					table.Columns = append(table.Columns, format.NewColumn(o.names[i], t, names))
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return []fdw.TableDescription{table}, nil
}

func (o *opened) types() []types.Type {
	var noted map[string]sqlType
	if text := o.ParquetReader().MetaData().KeyValueMetadata().FindValue(typesKey); text != nil {
		_ = json.Unmarshal([]byte(*text), &noted) // the file's own types hold every value too
	}
	all := make([]types.Type, len(o.fields))
	for i, f := range o.fields {
		all[i] = f.inferred
		if oid, ok := types.ByName(noted[o.names[i]].Name); ok {
			all[i] = types.Type{OID: oid, Mod: noted[o.names[i]].Modifier}
		}
	}
	return all
}

// wider holds the values of both types.
func wider(a, b types.Type) types.Type {
	isFloat := func(t types.Type) bool { return t.OID == types.Float4 || t.OID == types.Float8 }
	switch {
	case a == b:
		return a
	case a.OID == b.OID:
		return a.Bare()
	case a.OID.IsInteger() && b.OID.IsInteger():
		return types.Int8.Type()
	case isFloat(a) && isFloat(b):
		return types.Float8.Type()
	case format.IsNumber(a.OID) && format.IsNumber(b.OID):
		return types.Numeric.Type()
	}
	return types.Text.Type()
}
