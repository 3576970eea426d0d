package system

import (
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// privilegeCheck is one of has_table_privilege and its kin, which take an optional
// role, an object, perhaps a column, and privileges. The one role is a superuser, so
// it holds every privilege on whatever exists.
type privilegeCheck struct {
	privileges string
	ofColumn   bool
	find       func(*Scope, types.Value) (exists bool, err error)
}

const columnPrivileges = "SELECT INSERT UPDATE REFERENCES"

var privilegeChecks = map[string]privilegeCheck{
	"has_table_privilege":      {columnPrivileges + " DELETE TRUNCATE TRIGGER MAINTAIN", false, objectOfKind(types.RegClass)},
	"has_any_column_privilege": {columnPrivileges, false, objectOfKind(types.RegClass)},
	"has_column_privilege":     {columnPrivileges, true, objectOfKind(types.RegClass)},
	"has_type_privilege":       {"USAGE", false, objectOfKind(types.RegType)},
	"has_function_privilege":   {"EXECUTE", false, objectOfKind(types.RegProcedure)},
	"has_schema_privilege":     {"CREATE USAGE", false, plainlyNamed(types.RegNamespace)},
	"pg_has_role":              {"MEMBER USAGE SET", false, plainlyNamed(types.RegRole)},
	"has_database_privilege":   {"CREATE CONNECT TEMPORARY TEMP", false, known("database", func(*Scope, string) bool { return true })},
	"has_server_privilege":     {"USAGE", false, known("server", func(s *Scope, name string) bool { return s.State.Server(name) != nil })},
	"has_language_privilege":   {"USAGE", false, known("language", func(_ *Scope, name string) bool { return name == "internal" })},
	"has_tablespace_privilege": {"CREATE", false, known("tablespace", func(_ *Scope, name string) bool {
		return name == "pg_default" || name == "pg_global"
	})},
	"has_foreign_data_wrapper_privilege": {"USAGE", false, known("foreign-data wrapper", func(s *Scope, name string) bool {
		return slices.ContainsFunc(s.Wrappers, func(w fdw.Wrapper) bool { return w.Name == name })
	})},
}

// known checks a name, and takes any OID, as PostgreSQL does for a superuser.
func known(kind string, exists func(s *Scope, name string) bool) func(*Scope, types.Value) (bool, error) {
	return func(s *Scope, arg types.Value) (bool, error) {
		if name, ok := arg.(string); ok && !exists(s, name) {
			return false, types.Errorf(pgerrcode.UndefinedObject, `%s "%s" does not exist`, kind, name)
		}
		return true, nil
	}
}

func objectOfKind(kind types.OID) func(*Scope, types.Value) (bool, error) {
	return func(s *Scope, arg types.Value) (bool, error) {
		oid, err := s.objectArgument(kind, arg)
		// For a superuser PostgreSQL checks an OID only if it is a table's.
		_, isRelation := s.relation(oid)
		return err == nil && (kind != types.RegClass || isRelation), err
	}
}

// plainlyNamed is objectOfKind for names that are given as they are, without quotes.
func plainlyNamed(kind types.OID) func(*Scope, types.Value) (bool, error) {
	return func(s *Scope, arg types.Value) (bool, error) {
		if name, ok := arg.(string); ok {
			arg = pgdef.QuoteIdent(name)
		}
		return objectOfKind(kind)(s, arg)
	}
}

func (c privilegeCheck) call(s *Scope, a arguments) (any, error) {
	asked, a := a.text(len(a)-1), a[:len(a)-1]
	var column types.Value
	if c.ofColumn {
		column, a = a[len(a)-1], a[:len(a)-1]
	}
	isSuperuser := true
	if len(a) == 2 {
		if _, err := plainlyNamed(types.RegRole)(s, a[0]); err != nil && a[0] != "public" {
			return nil, err
		}
		isSuperuser = a[0] == model.Administrator || a[0] == int64(owner)
	}
	object := a[len(a)-1]
	exists, err := c.find(s, object)
	if err != nil {
		return nil, err
	}
	for privilege := range strings.SplitSeq(asked, ",") {
		name := strings.ToUpper(strings.TrimSpace(privilege))
		name = strings.TrimSuffix(strings.TrimSuffix(name, " WITH GRANT OPTION"), " WITH ADMIN OPTION")
		if !slices.Contains(strings.Fields(c.privileges), name) {
			return nil, types.Errorf(pgerrcode.InvalidParameterValue, `unrecognized privilege type: "%s"`, strings.TrimSpace(privilege))
		}
	}
	if exists && c.ofColumn {
		exists, err = s.hasColumn(object, column)
	}
	if !exists {
		return nil, err
	}
	return isSuperuser, nil
}

func (s *Scope) hasColumn(table, column types.Value) (bool, error) {
	oid, _ := s.objectArgument(types.RegClass, table)
	r, _ := s.relation(oid)
	if name, ok := column.(string); ok {
		err := r.checkColumn(name)
		return err == nil, err
	}
	return r.Indexes([]int16{int16(column.(int64))}) != nil, nil
}
