package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/folder"
	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// tx gathers a transaction's files into one change of the root.
type tx struct {
	*source
	whole   bool
	change  folder.Change
	outputs map[string]*output // by path
}

// Begin implements fdw.Sink.
func (s *source) Begin(_ context.Context, opts fdw.TxOptions) (fdw.Tx, error) {
	return &tx{source: s, whole: !opts.Partial, change: s.root.Change(), outputs: map[string]*output{}}, nil
}

// checkWhole refuses the transaction as soon as it could not be published in one step.
func (t *tx) checkWhole() error {
	if !t.whole {
		return nil
	}
	if reason := t.change.Obstacle(); reason != "" {
		return fdw.NotAtomic(t.name, reason)
	}
	return nil
}

func (t *tx) outputOf(ctx context.Context, table *plan.Table) (*output, error) {
	if table.Options[schema.UnwindOption] != "" {
		return nil, types.Unsupported("writing to child table %q", table.Name).WithHint("Write to its parent.")
	}
	for _, known := range t.outputs {
		if known.Table == table {
			return known, nil
		}
	}
	at, err := t.locate(ctx, table.Name, table.Options)
	switch {
	case err != nil:
		return nil, err
	case at.glob:
		return nil, types.Unsupported("writing to table %q, whose path is a glob,", table.Name)
	}
	known := t.outputs[at.path]
	if known != nil {
		if at = known.location; known.started() {
			if !maps.Equal(known.Options, table.Options) || !slices.EqualFunc(known.Columns, table.Columns, sameColumn) {
				return nil, types.Unsupported("writing to %q through two definitions in one transaction", at.path)
			}
			return known, nil
		}
	}
	l, err := newLayout(table, at.files)
	if err != nil {
		return nil, err
	}
	o := newOutput(t, at, l)
	if known != nil {
		o.replaced, o.required = known.replaced, known.required
	}
	t.outputs[at.path] = o
	return o, nil
}

func sameColumn(a, b plan.TableColumn) bool {
	return a.Name == b.Name && a.Type == b.Type && maps.Equal(a.Options, b.Options)
}

// Insert implements fdw.Tx.
func (t *tx) Insert(ctx context.Context, _ *types.Env, rows fdw.Rows) (count int64, _ error) {
	o, err := t.outputOf(ctx, rows.Table)
	if err == nil {
		err = o.check(rows.Columns)
	}
	if err != nil {
		return 0, err
	}
	for {
		batch, err := rows.Reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return count, nil
		case err != nil:
			return 0, err
		case batch.NumRows() == 0:
			continue
		}
		columns := make([]arrow.Array, len(rows.Table.Columns))
		for i, column := range rows.Table.Columns {
			if at := slices.Index(rows.Columns, i); at >= 0 {
				columns[i], err = types.InLayout(batch.Column(at), column.Type)
			} else if columns[i] = array.MakeArrayOfNull(memory.DefaultAllocator, column.Type.Arrow(), int(batch.NumRows())); column.NotNull {
				err = fdw.NullViolation(rows.Table.Name, column.Name)
			}
			if err != nil {
				return 0, err
			}
		}
		if err := o.add(ctx, columns); err != nil {
			return 0, err
		}
		count += batch.NumRows()
	}
}

// Create implements fdw.Definer. The table is a new folder, unless its options name a file.
func (t *tx) Create(ctx context.Context, _ *types.Env, remoteSchema string, wanted fdw.NewTable) (made fdw.TableDescription, _ error) {
	made = fdw.TableDescription{Name: wanted.Name, Options: plan.Options{}, Columns: slices.Clone(wanted.Columns), Declared: true}
	maps.Copy(made.Options, wanted.Options)
	name := cmp.Or(made.Options[pathOption], wanted.Name)
	switch {
	case wanted.PrimaryKey != nil || len(wanted.Unique) > 0:
		return made, types.Unsupported("a primary or unique key on a table of files")
	case isGlob(name) || strings.ContainsAny(name[:1], "._") || made.Options[pathOption] == "" && strings.ContainsAny(name, "/="):
		return made, types.Errorf(pgerrcode.InvalidName, "%q cannot be the name of a table's folder or file", name).
			WithHint("Give another, as in WITH (%s = 'orders').", pathOption)
	}
	made.Options[pathOption] = path.Join(folderOf(remoteSchema), name)
	table := &plan.Table{Name: made.Name, Options: made.Options, Columns: made.Columns}
	at, err := t.locate(ctx, made.Name, made.Options)
	if err != nil {
		return made, err
	}
	entries, err := t.list(ctx, at.path)
	if earlier := t.outputs[at.path]; earlier != nil && earlier.replaced && !earlier.required { // dropped
		entries = slices.DeleteFunc(entries, func(e folder.Entry) bool {
			return slices.ContainsFunc(earlier.files, func(f format.File) bool { return f.Name == e.Name })
		})
		at.kind = cmp.Or(made.Options[formatOption], kindOf(at.path), "parquet")
		earlier.kind = at.kind
	}
	if err != nil {
		return made, err
	} else if len(entries) > 0 {
		return made, types.Errorf(pgerrcode.DuplicateTable, "server %q already has %q", t.name, at.path)
	}
	made.Options[formatOption] = at.kind
	if at.kind == "jsonl" {
		flattenOverlaps(made.Columns)
	}
	for i, column := range made.Columns {
		if isSystem(column) {
			made.Columns[i].Options = plan.Options{format.FieldOption: column.Name}
		}
	}
	complete(&made, nil)
	table.Columns = made.Columns
	o, err := t.outputOf(ctx, table)
	if err != nil {
		return made, err
	}
	o.required = true
	return made, o.check(nil)
}

// flattenOverlaps keeps a column's name whole as a key where nesting it would meet another column.
func flattenOverlaps(columns []plan.TableColumn) {
	for i, column := range columns {
		within := func(other plan.TableColumn) bool { return strings.HasPrefix(column.Name, other.Name+".") }
		if column.Name == schema.DocumentColumn || slices.ContainsFunc(columns, within) {
			columns[i].Options = plan.Options{schema.PathOption: document.Path{column.Name}.String()}
		}
	}
}

// Truncate implements fdw.Truncater. A file without rows stays, to keep the columns.
func (t *tx) Truncate(ctx context.Context, table *plan.Table) error { return t.empty(ctx, table, true) }

// Drop implements fdw.Definer.
func (t *tx) Drop(ctx context.Context, table *plan.Table) error { return t.empty(ctx, table, false) }

func (t *tx) empty(ctx context.Context, table *plan.Table, stays bool) error {
	o, err := t.outputOf(ctx, table)
	if err != nil {
		return err
	} else if o.started() {
		return types.Unsupported("emptying or dropping table %q after writing to it in the same transaction", table.Name)
	}
	o.replaced, o.required = true, stays
	for _, file := range o.files {
		if _, err := o.constants(format.Neutral, file.Name); err != nil { // it may be another table's
			return err
		}
		t.change.Remove(file.Name)
	}
	return t.checkWhole()
}

// Commit implements fdw.Tx.
func (t *tx) Commit(ctx context.Context) error {
	defer t.change.Discard()
	for _, o := range t.outputs {
		if err := o.finish(ctx); err != nil {
			return err
		}
	}
	return t.change.Commit(ctx, t.whole)
}

// Rollback implements fdw.Tx.
func (t *tx) Rollback() { t.change.Discard() }
