package session

import (
	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/ddl"
)

// createAtSource makes a table that is not temporary. It gives nil if the name is taken and the statement allows that.
func (x *execution) createAtSource(table *plan.Table, keys []keyIndex, onCommit pg_query.OnCommitAction, wanted ddl.NewTable) (*plan.Table, error) {
	if onCommit != pg_query.OnCommitAction_ONCOMMIT_NOOP {
		return nil, types.Errorf(pgerrcode.InvalidTableDefinition, "ON COMMIT can only be used on temporary tables")
	}
	wanted.Name, wanted.Columns = table.Name, table.Columns
	for _, index := range keys {
		if index.NullsNotDistinct {
			return nil, types.Unsupported("NULLS NOT DISTINCT in a table of a source")
		}
		key := fdw.Key{Name: index.Name}
		for _, i := range index.Columns {
			key.Columns = append(key.Columns, table.Columns[i].Name)
		}
		if index.suffix == "pkey" {
			wanted.PrimaryKey = &key
		} else {
			wanted.Unique = append(wanted.Unique, key)
		}
	}
	made, err := ddl.CreateTable(x.ctx, x.catalog, ddl.Request{Statement: x.statement.Statement, Env: x.env, Definer: x.definer("CREATE TABLE")}, wanted)
	if made != nil {
		x.view = x.catalog.View(x.ctx)
	}
	return made, err
}

func (x *execution) definer(command string) func(*plan.Table) (fdw.Definer, fdw.Source, error) {
	return func(table *plan.Table) (fdw.Definer, fdw.Source, error) {
		if err := x.checkUnused(command, table); err != nil {
			return nil, nil, err
		}
		w, err := x.writer(command, table)
		if err != nil {
			return nil, nil, err
		}
		definer, err := ability[fdw.Definer](w, command)
		return definer, w.source, err
	}
}
