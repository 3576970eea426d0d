package session

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/ddl"
	"github.com/pgweave/pgweave/internal/temp"
	"github.com/pgweave/pgweave/sqlfront"
)

const (
	maxTableColumns = 1600
	maxNameBytes    = 63
)

var commitActions = map[pg_query.OnCommitAction]temp.OnCommit{
	pg_query.OnCommitAction_ONCOMMIT_DELETE_ROWS: temp.DeleteRows,
	pg_query.OnCommitAction_ONCOMMIT_DROP:        temp.Drop,
}

// intoClause looks in the first SELECT, where INTO is written even in a UNION.
func intoClause(stmt *pg_query.SelectStmt) *pg_query.IntoClause {
	for stmt.Larg != nil {
		stmt = stmt.Larg
	}
	return stmt.IntoClause
}

func isTempSchema(name string) bool { return name == "pg_temp" || name == catalog.TempSchema }

// newTable starts a table's definition, with a schema only if it is temporary. It gives
// nil if the name is taken and the statement allows that.
func (x *execution) newTable(command string, name *pg_query.RangeVar, ifNotExists bool) (*plan.Table, error) {
	if err := x.checkWritable(command); err != nil {
		return nil, err
	}
	switch {
	case name.Relpersistence != "t" && !isTempSchema(name.Schemaname):
		return &plan.Table{Name: name.Relname}, nil
	case name.Schemaname == "" || isTempSchema(name.Schemaname):
	case !x.view.HasSchema(name.Schemaname):
		return nil, missingSchema(name.Schemaname)
	default:
		return nil, types.Errorf(pgerrcode.InvalidTableDefinition, "cannot create temporary relation in non-temporary schema")
	}
	if err := x.view.Check(x.view.State.Database(), model.Temporary); err != nil {
		return nil, err
	}
	if x.temp.State().Taken(name.Relname) {
		return nil, x.refuseTaken(name.Relname, ifNotExists)
	}
	return &plan.Table{OID: x.hub.Catalog.NewOID(), Schema: catalog.TempSchema, Name: name.Relname}, nil
}

func (s *Session) refuseTaken(name string, ifNotExists bool) error {
	if !ifNotExists {
		return temp.Exists(name)
	}
	s.notify(types.Errorf(pgerrcode.DuplicateTable, `relation "%s" already exists, skipping`, name))
	return nil
}

func addColumn(table *plan.Table, name string, t types.Type) error {
	switch {
	case len(table.Columns) == maxTableColumns:
		return types.Errorf(pgerrcode.TooManyColumns, "tables can have at most %d columns", maxTableColumns)
	case slices.ContainsFunc(table.Columns, func(c plan.TableColumn) bool { return c.Name == name }):
		return repeatedColumn(name)
	case slices.Contains([]string{"tableoid", "ctid", "xmin", "xmax", "cmin", "cmax"}, name):
		return types.Errorf(pgerrcode.DuplicateColumn, `column name "%s" conflicts with a system column name`, name)
	case slices.Contains([]types.OID{types.Record, types.Record.Array(), types.Void, types.Unknown}, t.OID):
		return types.Errorf(pgerrcode.InvalidTableDefinition, `column "%s" has pseudo-type %s`, name, t.OID.SQLName())
	}
	table.Columns = append(table.Columns, plan.TableColumn{Name: name, Number: int16(len(table.Columns) + 1), Type: t})
	return nil
}

func (x *execution) createTableAs(command string, into *pg_query.IntoClause, ifNotExists bool) (tag string, err error) {
	table, err := x.newTable(command, into.Rel, ifNotExists)
	if table == nil {
		return command, err
	}
	bound, given := x.statement.bound.query, names(into.ColNames)
	if len(given) > len(bound.Results) {
		return "", types.Errorf(pgerrcode.SyntaxError, "too many column names were specified")
	}
	for i, column := range bound.Results {
		if i < len(given) {
			column.Name = given[i]
		}
		if err := addColumn(table, column.Name, column.Type); err != nil {
			return "", err
		}
	}
	if table.Schema == catalog.TempSchema {
		err = x.temp.Create(table, commitActions[into.OnCommit])
	} else {
		table, err = x.createAtSource(table, nil, into.OnCommit, ddl.NewTable{Relation: into.Rel, IfNotExists: ifNotExists, With: into.Options})
	}
	if err != nil || table == nil || into.SkipData {
		return command, err
	}
	rows, err := x.insertRows(sqlfront.Into(table, bound))
	return countedTag("SELECT", rows), err
}

// constraint is a table's or a column's constraint, with the columns that it covers.
type constraint struct {
	*pg_query.Constraint
	columns []string
}

func (x *execution) createTable(stmt *pg_query.CreateStmt) error {
	table, err := x.newTable("CREATE TABLE", stmt.Relation, stmt.IfNotExists)
	if table == nil {
		return err
	}
	if stmt.InhRelations != nil || stmt.Partspec != nil || stmt.OfTypename != nil {
		return types.Unsupported("an inherited, partitioned or typed table")
	}
	var constraints []constraint
	for _, element := range stmt.TableElts {
		switch e := element.Node.(type) {
		case *pg_query.Node_ColumnDef:
			if err := x.defineColumn(table, e.ColumnDef); err != nil {
				return err
			}
			for _, node := range e.ColumnDef.Constraints {
				constraints = append(constraints, constraint{node.GetConstraint(), []string{e.ColumnDef.Colname}})
			}
		case *pg_query.Node_Constraint:
			constraints = append(constraints, constraint{e.Constraint, names(e.Constraint.Keys)})
		default:
			return types.Unsupported("LIKE in CREATE TABLE")
		}
	}
	indexes, err := constrain(table, constraints)
	if err != nil {
		return err
	}
	if table.Schema != catalog.TempSchema {
		_, err := x.createAtSource(table, indexes, stmt.Oncommit, ddl.NewTable{Relation: stmt.Relation, IfNotExists: stmt.IfNotExists, With: stmt.Options})
		return err
	}
	if err := x.temp.Create(table, commitActions[stmt.Oncommit]); err != nil {
		return err
	}
	for _, index := range indexes {
		if err := x.addIndex(table, index.Index, index.suffix); err != nil {
			return err
		}
	}
	return nil
}

func (x *execution) defineColumn(table *plan.Table, column *pg_query.ColumnDef) error {
	typeName := strings.Join(names(column.TypeName.Names), ".")
	if slices.Contains([]string{"serial", "bigserial", "smallserial", "serial2", "serial4", "serial8"}, typeName) {
		return types.Unsupported("a %s column", typeName)
	}
	if column.CollClause != nil {
		return types.Unsupported("COLLATE on a table's column")
	}
	t, err := sqlfront.BindType(x.binder(), column.TypeName)
	if err != nil {
		return err
	}
	return addColumn(table, column.Colname, t)
}

type keyIndex struct {
	temp.Index
	suffix string // of its name, if it has none
}

// constrain marks the columns that may not be NULL, and lists the indexes for the keys.
func constrain(table *plan.Table, constraints []constraint) (indexes []keyIndex, err error) {
	for _, c := range constraints {
		columns, err := distinctColumns(table, c.columns)
		if err != nil {
			return nil, err
		}
		index := temp.Index{Name: c.Conname, Columns: columns, Unique: true, NullsNotDistinct: c.NullsNotDistinct, Constraint: true}
		switch kind := c.Contype; {
		case c.Deferrable || c.Including != nil:
			return nil, types.Unsupported("a key with DEFERRABLE or INCLUDE")
		case kind == pg_query.ConstrType_CONSTR_NULL:
		case kind == pg_query.ConstrType_CONSTR_NOTNULL:
			table.Columns[columns[0]].NotNull = true
		case kind == pg_query.ConstrType_CONSTR_UNIQUE:
			indexes = append(indexes, keyIndex{index, "key"})
		case kind != pg_query.ConstrType_CONSTR_PRIMARY:
			return nil, types.Unsupported("%s in CREATE TABLE", strings.TrimPrefix(strings.TrimPrefix(kind.String(), "CONSTR_"), "ATTR_"))
		case table.PrimaryKey != nil:
			return nil, types.Errorf(pgerrcode.InvalidTableDefinition, `multiple primary keys for table "%s" are not allowed`, table.Name)
		default:
			table.PrimaryKey, indexes = columns, append(indexes, keyIndex{index, "pkey"})
			for _, i := range columns {
				table.Columns[i].NotNull = true
			}
		}
	}
	return indexes, nil
}

func (x *execution) createIndex(stmt *pg_query.IndexStmt) error {
	if err := x.checkWritable("CREATE INDEX"); err != nil {
		return err
	}
	table, err := x.findTemporary("CREATE INDEX", stmt.Relation)
	if err != nil {
		return err
	}
	if stmt.WhereClause != nil || stmt.AccessMethod != "btree" && (stmt.AccessMethod != "hash" || stmt.Unique) {
		return types.Unsupported("a partial index, or one that is not a B-tree,")
	}
	index := temp.Index{Name: stmt.Idxname, Unique: stmt.Unique, NullsNotDistinct: stmt.NullsNotDistinct}
	for _, node := range slices.Concat(stmt.IndexParams, stmt.IndexIncludingParams) {
		element := node.GetIndexElem()
		if element.Expr != nil || element.Opclass != nil || element.Collation != nil {
			return types.Unsupported("an expression, operator class or collation in an index")
		}
		i, err := findColumn(table, element.Name)
		if err != nil {
			return err
		}
		index.Columns = append(index.Columns, i)
	}
	index.Columns = index.Columns[:len(stmt.IndexParams)]
	if x.temp.State().Taken(index.Name) {
		return x.refuseTaken(index.Name, stmt.IfNotExists)
	}
	return x.addIndex(table, index, "idx")
}

func (x *execution) addIndex(table *plan.Table, index temp.Index, suffix string) error {
	stem := table.Name
	for _, i := range index.Columns {
		column := table.Columns[i]
		if column.Type.OID == types.JSON {
			return types.Errorf(pgerrcode.UndefinedObject, `data type json has no default operator class for access method "btree"`)
		}
		if suffix != "pkey" {
			stem += "_" + column.Name
		}
	}
	index.Name = cmp.Or(index.Name, x.freeName(stem, suffix))
	return x.temp.CreateIndex(table.OID, index)
}

func (x *execution) freeName(stem, suffix string) string {
	for n, ending := 1, "_"+suffix; ; n++ {
		name := strings.ToValidUTF8(stem[:min(len(stem), maxNameBytes-len(ending))], "") + ending
		if !x.temp.State().Taken(name) {
			return name
		}
		ending = "_" + suffix + strconv.Itoa(n)
	}
}
