package system

import (
	"cmp"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// Rights gives those of the current role.
func (s *Scope) Rights() *model.Rights { return s.State.Rights(s.Role) }

// Kind names an object's kind in messages about privileges.
func Kind(object model.Named) string {
	switch o := object.(type) {
	case *model.Relation:
		return o.Kind()
	case *model.Schema:
		return "schema"
	case *model.Server:
		return "foreign server"
	}
	return "database"
}

// Denied is the error for a privilege that is missing.
func (s *Scope) Denied(object model.Named) *types.Error {
	name := cmp.Or(object.Head().Name, s.Database)
	return types.Errorf(pgerrcode.InsufficientPrivilege, "permission denied for %s %s", Kind(object), name)
}

// Check demands a privilege on a whole object.
func (s *Scope) Check(object model.Named, privilege model.Privilege) error {
	if !s.Rights().Has(object, privilege) {
		return s.Denied(object)
	}
	return nil
}

// CheckOwner demands the privileges of an object's owner.
func (s *Scope) CheckOwner(object model.Named) error {
	if head := object.Head(); !s.Rights().ActsAs(head.Owner) {
		return types.Errorf(pgerrcode.InsufficientPrivilege, "must be owner of %s %s", Kind(object), head.Name)
	}
	return nil
}

// CheckSchema demands a privilege on a schema, if users can create in it.
func (s *Scope) CheckSchema(name string, privilege model.Privilege) error {
	if schema := s.State.Schema(name); schema != nil {
		return s.Check(schema, privilege)
	}
	return nil
}

// CheckTable demands a privilege on a table, or else on each of some columns, which are
// indexes into its Columns. Without any, a privilege on one column is enough.
func (s *Scope) CheckTable(table *plan.Table, privilege model.Privilege, columns ...int) error {
	return s.checkTable(s.Rights(), table, privilege, columns)
}

// secretTables are the system tables that only superusers read.
var secretTables = []string{"pg_authid", "pg_shadow", "pg_user_mapping", "pg_statistic", "pg_largeobject", "pg_config", "pg_hba_file_rules"}

func (s *Scope) checkTable(rights *model.Rights, table *plan.Table, privilege model.Privilege, columns []int) error {
	if rights.Superuser || table.Schema == TempSchema {
		return nil
	}
	r, exists := s.relation(table.OID)
	if !exists {
		_, err := found(0, pgerrcode.UndefinedTable, "relation", table.Name)
		return err
	}
	held, _ := rights.On(r.Relation)
	if held&privilege != 0 {
		return nil
	}
	held, _ = rights.OnAnyColumn(r.Relation)
	for _, i := range columns {
		own, _ := rights.OnColumn(r.Relation, table.Columns[i].Number)
		held &= own
	}
	if held&privilege == 0 {
		return s.Denied(r.Relation)
	}
	return nil
}

// CheckReads demands SELECT on all that a query reads. What a view reads, its owner must be allowed to.
func (s *Scope) CheckReads(query *plan.Query) error {
	for _, read := range query.Reads {
		rights := s.State.Rights(s.readerOf(read.View))
		if rights.Superuser {
			continue
		}
		var columns []int
		for i, used := range read.Used {
			if used {
				columns = append(columns, i)
			}
		}
		if read.Target && columns == nil {
			continue
		}
		if err := s.checkTable(rights, read.Table, model.Select, columns); err != nil {
			return err
		}
	}
	return nil
}

// ReadsInPart reports whether a query reads a table of which the current role may not see everything.
func (s *Scope) ReadsInPart(query *plan.Query) bool {
	rights := s.Rights()
	return !rights.Superuser && (query.Concealed != "" || slices.ContainsFunc(query.Reads, func(read *plan.Read) bool {
		r := model.Get[*model.Relation](s.State, read.Table.OID)
		return r != nil && !rights.Has(r, model.Select)
	}))
}

// readerOf gives the role with whose privileges and user mappings a view, or else the statement, reads.
func (s *Scope) readerOf(view *plan.Table) uint32 {
	if view == nil || view.View != nil && view.View.Invoker {
		return s.Role
	}
	if r := model.Get[*model.Relation](s.State, view.OID); r != nil {
		return r.Owner
	}
	return model.Public
}

type tableAs struct{ table, role uint32 }

// TableOfView finds a relation that a view names, or returns nil.
func (s *Scope) TableOfView(view *plan.Table, oid uint32) *plan.Table {
	table := s.tableByOID(oid)
	reader := s.readerOf(view)
	if table == nil || table.Server == "" {
		return table
	}
	if server := s.State.Server(table.Server).OID; s.State.MappingFor(server, reader) == s.State.MappingFor(server, s.Role) &&
		(s.State.MappingFor(server, reader) != nil || len(model.Dependents[*model.Mapping](s.State, server)) == 0) {
		return table
	}
	return model.Derive(s.State, tableAs{oid, reader}, func() *plan.Table {
		own := *table
		own.Reader = reader
		return &own
	})
}

// Conceals reports whether a view reads rows that the current role could not read without it.
func (s *Scope) Conceals(view *plan.Table) bool {
	rights := s.Rights()
	return !rights.ActsAs(s.readerOf(view)) && slices.ContainsFunc(view.View.Relations, func(used plan.ViewRelation) bool {
		r, _ := s.relation(used.OID)
		if r.Relation == nil || !rights.Has(r.Relation, model.Select) || s.CheckSchema(r.schema, model.Usage) != nil {
			return true
		}
		return s.TableOfView(view, used.OID).Reader != 0
	})
}

// ReaderOf gives the role whose user mapping reads a foreign table.
func (s *Scope) ReaderOf(table *plan.Table) uint32 { return cmp.Or(table.Reader, s.Role) }

// MappingOf gives the OID of the user mapping that a foreign table is read with, or 0 for none.
func (s *Scope) MappingOf(table *plan.Table) uint32 {
	if server := s.State.Server(table.Server); server != nil {
		return cmp.Or(s.State.MappingFor(server.OID, s.ReaderOf(table)), &model.Mapping{}).OID
	}
	return 0
}
