package ddl

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/sqlfront"
)

const maxColumns = 1600

func (c *command) createTable(s *pg_query.CreateForeignTableStmt) error {
	base := s.BaseStmt
	schema, err := c.place(base.Relation)
	if err != nil {
		return err
	}
	old := c.state.Relation(schema.OID, base.Relation.Relname)
	if old != nil && (!c.redefine || base.IfNotExists || old.View != nil) {
		return c.skipIf(base.IfNotExists, duplicate(pgerrcode.DuplicateTable, "relation", old.Name))
	}
	if len(base.InhRelations) > 0 {
		return types.Unsupported("inheritance or partitioning of a foreign table")
	}
	server, err := c.usableServer(s.Servername)
	if err != nil {
		return err
	}
	r := &model.Relation{Entry: c.newEntry(base.Relation.Relname, schema), Schema: schema.OID, Server: server.OID, Customized: true}
	if r.Options, err = c.options(server, fdw.TableObject, nil, s.Options); err != nil {
		return err
	}
	for _, element := range base.TableElts {
		if element.GetColumnDef() == nil {
			return types.Unsupported("a table constraint or LIKE in a foreign table")
		}
		if err := c.addColumn(r, element.GetColumnDef()); err != nil {
			return err
		}
	}
	if len(r.Columns) == 0 {
		if r, err = c.store.Infer(c.ctx, c.state, r); err != nil {
			return err
		}
	}
	if old != nil {
		if err := c.succeed(old, r); err != nil {
			return err
		}
	}
	return c.putTable(r)
}

// succeed makes a new definition of a table take the place of the old one, for the views on it too.
func (c *command) succeed(old, r *model.Relation) error {
	r.Entry, r.LastNumber, r.Commented, r.ColumnACL = old.Entry, old.LastNumber, old.Commented, old.ColumnACL
	columns := r.Columns
	r.Columns, r.PrimaryKey = nil, nil
	for _, column := range columns {
		if i := old.ColumnNamed(column.Name); i >= 0 {
			column.Number, column.Comment = old.Columns[i].Number, old.Columns[i].Comment
			r.Columns = append(r.Columns, column)
		} else {
			r.AddColumn(column)
		}
	}
	for _, column := range old.Columns {
		if r.ColumnNamed(column.Name) < 0 {
			if err := c.dropReaders(old, column, pg_query.DropBehavior_DROP_RESTRICT); err != nil {
				return err
			}
		}
	}
	c.state = retypeViews(c.state.With(r))
	return nil
}

// putTable stores a foreign table if its source could read it.
func (c *command) putTable(r *model.Relation) error {
	source, err := c.store.Source(c.ctx, c.state, model.Get[*model.Server](c.state, r.Server))
	if err != nil {
		return err
	}
	r = r.Copy()
	r.Untidy = catalog.Untidy(source, r.Options)
	if checker, ok := source.(fdw.TableChecker); ok {
		if err := checker.CheckTable(c.state.TableOf(r)); err != nil {
			return err
		}
	}
	if fdw.Accelerated(r.Options) {
		if err := c.checkAccelerated(source, c.state.TableOf(r)); err != nil {
			return err
		}
	}
	c.put(r)
	return nil
}

// checkAccelerated refuses only what can never work. Of a source that is down, pgweave.accelerations tells.
func (c *command) checkAccelerated(source fdw.Source, table *plan.Table) error {
	followable, err := fdw.AsFollowable(source, table.Server)
	if err == nil {
		err = followable.CheckFollow(c.ctx, table)
	}
	if report, ok := errors.AsType[*types.Error](err); ok && report.Code == pgerrcode.FeatureNotSupported {
		return err
	}
	return context.Cause(c.ctx)
}

func (c *command) columnType(name string, parsed *pg_query.TypeName) (types.Type, error) {
	t, err := sqlfront.BindType(sqlfront.Context{Catalog: offline{c.scope()}, Env: c.Env, Source: c.Statement.Source}, parsed)
	if err != nil {
		return t, err
	}
	return t, checkColumnType(name, t)
}

func checkColumnType(name string, t types.Type) error {
	if pgdef.TypeByOID(t.OID).Kind == 'p' {
		return types.Errorf(pgerrcode.InvalidTableDefinition, `column "%s" has pseudo-type %s`, name, t.OID.SQLName())
	}
	return nil
}

func (c *command) addColumn(r *model.Relation, def *pg_query.ColumnDef) (err error) {
	if err := checkNewColumn(r, def.Colname); err != nil {
		return err
	}
	added := plan.TableColumn{Name: def.Colname}
	if added.Type, err = c.columnType(def.Colname, def.TypeName); err != nil {
		return err
	}
	if def.CollClause != nil {
		return types.Unsupported("COLLATE on a column of a foreign table")
	}
	for _, node := range def.Constraints {
		switch kind := node.GetConstraint().Contype; kind {
		case pg_query.ConstrType_CONSTR_NOTNULL:
			added.NotNull = true
		case pg_query.ConstrType_CONSTR_NULL:
		default:
			return types.Unsupported("%s on a column of a foreign table", enumWords(kind, "CONSTR_"))
		}
	}
	added.Options, err = c.options(model.Get[*model.Server](c.state, r.Server), fdw.ColumnObject, nil, def.Fdwoptions)
	r.AddColumn(added)
	r.Declared = true
	return err
}

func checkNewColumn(r *model.Relation, name string) error {
	switch {
	case r.ColumnNamed(name) >= 0:
		return types.Errorf(pgerrcode.DuplicateColumn, `column "%s" of relation "%s" already exists`, name, r.Name)
	case r.LastNumber >= maxColumns:
		return types.Errorf(pgerrcode.TooManyColumns, "tables can have at most %d columns", maxColumns)
	}
	return nil
}

func (c *command) alterTable(s *pg_query.AlterTableStmt) error {
	r, err := c.relation(s.Objtype, nameOf(s.Relation))
	if err != nil {
		return c.skipIf(s.MissingOk, err)
	}
	r = r.Copy()
	for _, node := range s.Cmds {
		if err := c.alter(r, node.GetAlterTableCmd()); err != nil {
			return err
		}
	}
	if r.View != nil {
		c.put(r)
		return nil
	}
	return c.putTable(r)
}

var columnActions = []pg_query.AlterTableType{
	pg_query.AlterTableType_AT_DropColumn, pg_query.AlterTableType_AT_AlterColumnType, pg_query.AlterTableType_AT_SetNotNull,
	pg_query.AlterTableType_AT_DropNotNull, pg_query.AlterTableType_AT_AlterColumnGenericOptions,
}

func (c *command) alter(r *model.Relation, cmd *pg_query.AlterTableCmd) (err error) {
	action := cmd.Subtype
	onColumn := slices.Contains(columnActions, action)
	switch {
	case action == pg_query.AlterTableType_AT_ChangeOwner:
		owner, err := c.role(cmd.Newowner)
		if err != nil {
			return err
		}
		moved, err := c.handOver(r, owner)
		*r = *moved.(*model.Relation)
		return err
	case r.Materialized != nil && (action == pg_query.AlterTableType_AT_SetRelOptions || action == pg_query.AlterTableType_AT_ResetRelOptions):
		return setSchedule(r, cmd.Def.GetList().GetItems(), action == pg_query.AlterTableType_AT_ResetRelOptions)
	case r.View != nil && (action == pg_query.AlterTableType_AT_SetRelOptions || action == pg_query.AlterTableType_AT_ResetRelOptions):
		r.View = new(*r.View)
		return setViewOptions(r.View, cmd.Def.GetList().GetItems(), action == pg_query.AlterTableType_AT_ResetRelOptions)
	case !onColumn && action != pg_query.AlterTableType_AT_AddColumn && action != pg_query.AlterTableType_AT_GenericOptions:
		return types.Unsupported("the action %s of ALTER TABLE", enumWords(action, "AT_"))
	case r.View != nil:
		return wrongKind(r.Name, foreignTableKind)
	case onColumn:
		return c.alterColumn(r, cmd)
	case action == pg_query.AlterTableType_AT_GenericOptions:
		r.Customized = true
		r.Options, err = c.options(model.Get[*model.Server](c.state, r.Server), fdw.TableObject, r.Options, cmd.Def.GetList().Items)
		return err
	}
	def := cmd.Def.GetColumnDef()
	if err := checkNewColumn(r, def.Colname); err != nil {
		return c.skipIf(cmd.MissingOk, err)
	}
	return c.addColumn(r, def)
}

func (c *command) alterColumn(r *model.Relation, cmd *pg_query.AlterTableCmd) error {
	i, err := column(r, cmd.Name)
	if err != nil {
		return c.skipIf(cmd.MissingOk, err)
	}
	r.Declared = true
	changed := &r.Columns[i]
	switch cmd.Subtype {
	case pg_query.AlterTableType_AT_DropColumn:
		if r.PrimaryKey != nil && slices.Contains(r.PrimaryKey.Columns, changed.Number) {
			r.PrimaryKey = nil
		}
		err = c.dropReaders(r, *changed, cmd.Behavior)
		r.Columns = slices.Delete(r.Columns, i, i+1)
	case pg_query.AlterTableType_AT_AlterColumnType:
		def := cmd.Def.GetColumnDef()
		if def.RawDefault != nil {
			return wrongKind(r.Name, tableKind).WithDetail("USING needs stored rows.")
		}
		if readers := c.readers(r, *changed); len(readers) > 0 {
			return types.Errorf(pgerrcode.FeatureNotSupported, "cannot alter type of a column used by a view or rule").
				WithDetail(`%s depends on column "%s"`, c.describe(readers[0]), changed.Name)
		}
		changed.Type, err = c.columnType(changed.Name, def.TypeName)
	case pg_query.AlterTableType_AT_AlterColumnGenericOptions:
		changed.Options, err = c.options(model.Get[*model.Server](c.state, r.Server), fdw.ColumnObject, changed.Options, cmd.Def.GetList().Items)
	default:
		changed.NotNull = cmd.Subtype == pg_query.AlterTableType_AT_SetNotNull
	}
	return err
}

func (c *command) renameColumn(s *pg_query.RenameStmt) error {
	r, err := c.relation(tableKind, nameOf(s.Relation))
	if err != nil {
		return c.skipIf(s.MissingOk, err)
	}
	i, err := column(r, s.Subname)
	if err != nil {
		return err
	}
	if err := checkNewColumn(r, s.Newname); err != nil {
		return err
	}
	r = r.Copy()
	r.Columns[i].Name = s.Newname
	if r.View != nil {
		c.put(r)
		return nil
	}
	r.Declared = true
	return c.putTable(r)
}
