package session

import (
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
)

func missingSchema(name string) error {
	return types.Errorf(pgerrcode.InvalidSchemaName, `schema "%s" does not exist`, name)
}

func (x *execution) findTable(name *pg_query.RangeVar) (*plan.Table, error) {
	table, err := x.view.Table(name.Schemaname, name.Relname)
	switch {
	case table != nil || err != nil:
		return table, err
	case name.Schemaname != "" && !isTempSchema(name.Schemaname) && !x.view.HasSchema(name.Schemaname):
		return nil, missingSchema(name.Schemaname)
	}
	return nil, types.Errorf(pgerrcode.UndefinedTable, `relation "%s" does not exist`, strings.TrimPrefix(name.Schemaname+"."+name.Relname, "."))
}

func (x *execution) findTemporary(command string, name *pg_query.RangeVar) (*plan.Table, error) {
	table, err := x.findTable(name)
	if err != nil {
		return nil, err
	}
	if table.Schema != catalog.TempSchema {
		return nil, types.Unsupported(`%s on "%s", which is not a temporary table,`, command, table.Name)
	}
	return table, nil
}

// checkUnused refuses to take a table away from under an open cursor.
func (s *Session) checkUnused(command string, table *plan.Table) (err error) {
	for _, p := range s.portals {
		if p.query == nil || p.serial < s.tx.savepoints[0].serial {
			continue
		}
		plan.Walk(p.query.Root, func(node plan.Node) {
			if scan, ok := node.(*plan.Scan); ok && scan.Table.OID == table.OID {
				err = types.Errorf(pgerrcode.ObjectInUse,
					`cannot %s "%s" because it is being used by active queries in this session`, command, table.Name)
			}
		})
	}
	return err
}

func (x *execution) truncate(stmt *pg_query.TruncateStmt) error {
	if err := x.checkWritable("TRUNCATE TABLE"); err != nil {
		return err
	}
	for _, name := range stmt.Relations {
		table, err := x.findTable(name.GetRangeVar())
		if err != nil {
			return err
		}
		if err := x.checkUnused("TRUNCATE", table); err != nil {
			return err
		}
		if table.Schema == catalog.TempSchema {
			err = x.temp.Truncate(table.OID)
		} else {
			err = x.truncateForeign(stmt, table)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropTemporary drops the temporary objects that a statement names. It returns a
// statement for the others, or nil if there are none.
func (x *execution) dropTemporary(stmt *pg_query.DropStmt) (*pg_query.Node, error) {
	rest := proto.CloneOf(stmt)
	rest.Objects = nil
	// Names are resolved first, so that one given twice does not reach the table it hides.
	before := x.temp.State()
	for _, object := range stmt.Objects {
		schema, name := "", ""
		if parts := names(object.GetList().GetItems()); len(parts) > 0 {
			schema, name = strings.Join(parts[max(len(parts)-2, 0):len(parts)-1], ""), parts[len(parts)-1]
		}
		relation := slices.Contains(relationKinds, stmt.RemoveType)
		if !relation || schema != "" && !isTempSchema(schema) || !before.Taken(name) {
			rest.Objects = append(rest.Objects, object)
		} else if x.temp.State().Taken(name) {
			if err := x.dropTemporaryObject(stmt.RemoveType, name); err != nil {
				return nil, err
			}
		}
	}
	if rest.Objects == nil {
		return nil, nil
	}
	return &pg_query.Node{Node: &pg_query.Node_DropStmt{DropStmt: rest}}, nil
}

var relationKinds = []pg_query.ObjectType{
	pg_query.ObjectType_OBJECT_TABLE, pg_query.ObjectType_OBJECT_INDEX,
	pg_query.ObjectType_OBJECT_VIEW, pg_query.ObjectType_OBJECT_FOREIGN_TABLE,
}

func (x *execution) dropTemporaryObject(kind pg_query.ObjectType, name string) error {
	tables := x.TempTables()
	i := slices.IndexFunc(tables, func(table *plan.Table) bool { return table.Name == name })
	switch {
	case kind == pg_query.ObjectType_OBJECT_INDEX && i < 0:
		return x.temp.DropIndex(name)
	case kind != pg_query.ObjectType_OBJECT_TABLE || i < 0:
		return types.Errorf(pgerrcode.WrongObjectType, `"%s" is not of the kind that the statement drops`, name)
	}
	if err := x.checkUnused("DROP TABLE", tables[i]); err != nil {
		return err
	}
	x.temp.Drop(tables[i].OID)
	return nil
}
