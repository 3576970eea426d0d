package druid

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/build"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// widened has the kinds that hold every value of a type which Druid lacks.
var widened = map[types.OID]schema.Kind{
	types.Int2: schema.Long, types.Int4: schema.Long, types.Varchar: schema.String, types.JSON: schema.JSON,
	types.Int2.Array(): schema.LongArray, types.Int4.Array(): schema.LongArray,
	types.Float4.Array(): schema.DoubleArray, types.Varchar.Array(): schema.StringArray,
}

// Create implements fdw.Definer. Druid learns of a datasource only with its first rows, so
// the table is a declared one, which a refresh leaves alone.
func (t *tx) Create(ctx context.Context, _ *types.Env, _ string, table fdw.NewTable) (none fdw.TableDescription, _ error) {
	if table.PrimaryKey != nil || len(table.Unique) > 0 {
		return none, types.Unsupported("a key of a Druid datasource")
	}
	made := fdw.TableDescription{Name: table.Name, Options: plan.Options{schema.TableOption: table.Name}, Declared: true}
	if _, renamed := table.Options[schema.TableOption]; renamed {
		return none, types.Unsupported("the option %s in CREATE TABLE", schema.TableOption)
	}
	maps.Copy(made.Options, table.Options)
	var columns []schema.Column
	for _, column := range table.Columns {
		kind, err := kindToCreate(column)
		if err != nil {
			return none, err
		}
		made.Columns = append(made.Columns, schema.Describe(column.Name, kind))
		columns = append(columns, schema.Column{Datasource: table.Name, Name: column.Name, Kind: kind})
	}
	if !slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Kind == schema.Time }) {
		return none, types.Errorf(pgerrcode.InvalidTableDefinition, "a Druid datasource needs a column %s of type timestamptz", schema.TimeColumn)
	}
	if err := build.Check(columns); err != nil {
		return none, err
	}
	if err := t.use(ctx, &plan.Table{Name: table.Name, Options: made.Options}); err != nil {
		return none, err
	}
	view, err := t.source.tracker.Fresh(ctx, table.Name, []timeline.Interval{timeline.Eternity})
	if err != nil {
		return none, err
	}
	if view.Count() > 0 || len(view.Realtime([]timeline.Interval{timeline.Eternity})) > 0 {
		return none, types.Errorf(pgerrcode.DuplicateTable, "datasource %q already exists on server %q", table.Name, t.source.server.Name)
	}
	return made, nil
}

func kindToCreate(column plan.TableColumn) (schema.Kind, error) {
	oid := column.Type.OID
	if column.Name == schema.TimeColumn {
		if oid == types.TimestampTZ || oid == types.Timestamp || oid == types.Date {
			return schema.Time, nil
		}
		return schema.None, types.Errorf(pgerrcode.InvalidTableDefinition, "column %s of a Druid datasource must be of type timestamptz", schema.TimeColumn)
	}
	if column.NotNull {
		return schema.None, types.Unsupported("NOT NULL on column %q of a Druid datasource", column.Name)
	}
	if kind := cmp.Or(widened[oid], schema.KindFor(column.Type)); kind != schema.None && kind != schema.Time && kind != schema.Complex {
		return kind, nil
	}
	return schema.None, types.Unsupported("column %q of type %s in a Druid datasource", column.Name, oid.SQLName()).
		WithHint("Cast it to bigint, double precision, real, text, jsonb or an array. The row's time is named %s.", schema.TimeColumn)
}

// Drop implements fdw.Definer.
func (t *tx) Drop(ctx context.Context, table *plan.Table) error {
	if err := t.use(ctx, table); err != nil {
		return err
	}
	_, err := t.settled(ctx, []timeline.Interval{timeline.Eternity})
	t.dropped = err == nil
	return err
}
