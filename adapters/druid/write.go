package druid

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/api"
	"github.com/pgweave/pgweave/adapters/druid/publish"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/storage"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// tx writes to one datasource, since a commit in Druid is for one.
type tx struct {
	source  *source
	target  publish.Target
	before  *timeline.Timeline
	write   *publish.Write
	dropped bool
	// lists has the stored kind of each text[] column that was written.
	lists map[string]schema.Kind
}

// Begin implements fdw.Sink.
func (s *source) Begin(context.Context, fdw.TxOptions) (fdw.Tx, error) {
	if s.broker == nil {
		return nil, types.Unsupported("writing to server %q, which has a list of segments and no cluster,", s.server.Name)
	}
	if s.cluster.Overlord == nil || !s.hasFiles {
		return nil, s.lacks(api.CoordinatorOption, "http://coordinator:8081")
	}
	return &tx{source: s, lists: map[string]schema.Kind{}}, nil
}

func (s *source) lacks(option, example string) error {
	return types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, "writing to server %q needs its option %s", s.server.Name, option).
		WithHint("Add it as in ALTER SERVER ... OPTIONS (ADD %s '%s').", option, example)
}

// use starts the write at the transaction's first statement.
func (t *tx) use(ctx context.Context, table *plan.Table) (err error) {
	datasource := schema.Datasource(table)
	switch {
	case t.dropped:
		return types.Unsupported("a write to Druid after DROP TABLE in the same transaction")
	case t.write != nil && datasource != t.target.Datasource:
		return types.Unsupported("a write to a second Druid datasource in one transaction")
	case t.write != nil:
		return nil
	}
	if err := publish.CheckDatasource(datasource); err != nil {
		return err
	}
	t.target = publish.Target{
		Datasource: datasource, Granularity: table.Options[publish.GranularityOption],
		Overlord: t.source.cluster.Overlord, Store: t.source.store, Host: t.source.server.Host,
	}
	if t.before, err = t.target.Timeline(ctx); err == nil {
		t.target.Sweep(ctx)
		t.write = publish.Begin(t.target, t.before)
	}
	return err
}

// Insert implements fdw.Tx.
func (t *tx) Insert(ctx context.Context, _ *types.Env, rows fdw.Rows) (int64, error) {
	if t.source.server.Options[storage.RootOption] == "" {
		return 0, t.source.lacks(storage.RootOption, "s3://bucket/druid")
	}
	if err := t.use(ctx, rows.Table); err != nil {
		return 0, err
	}
	columns := make([]schema.Column, len(rows.Table.Columns))
	for i := range columns {
		columns[i] = schema.ColumnOf(rows.Table, i)
		if columns[i].Kind == schema.StringArray {
			var err error
			if columns[i].Kind, err = t.listKind(ctx, columns[i].Name); err != nil {
				return 0, err
			}
		}
	}
	return t.write.Insert(ctx, columns, rows.Columns, rows.Reader)
}

// listKind keeps a multi-value dimension as one: as an array, it would change its type for Druid's other clients.
func (t *tx) listKind(ctx context.Context, column string) (schema.Kind, error) {
	if t.lists[column] == schema.None && t.before.Count() > 0 {
		stored, err := t.source.broker.Stored(ctx, t.target.Datasource, column)
		if err != nil {
			return schema.None, err
		}
		t.lists[column] = schema.StringArray
		if !slices.Contains(stored, schema.StringArray) && (slices.Contains(stored, schema.MultiString) || slices.Contains(stored, schema.String)) {
			t.lists[column] = schema.MultiString
		}
	}
	return cmp.Or(t.lists[column], schema.StringArray), nil
}

// Commit implements fdw.Tx.
func (t *tx) Commit(ctx context.Context) error {
	if t.dropped {
		t.Rollback()
		return relational.CommitFailure(t.source.server.Name, t.target.Drop(ctx))
	}
	if t.write == nil {
		return nil
	}
	return t.write.Commit(ctx)
}

// Rollback implements fdw.Tx.
func (t *tx) Rollback() {
	if t.write != nil {
		t.write.Abort()
	}
}
