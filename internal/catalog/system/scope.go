// Package system shows a catalog state as PostgreSQL would: through names and a
// search path, the tables of pg_catalog and information_schema, and their functions.
package system

import (
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// TempSchema is how a client names the schema of its temporary tables.
const TempSchema = "pg_temp"

// The schemas that every catalog has. Each client sees only its own temporary one.
const (
	catalogOID     = 11
	informationOID = 13318
	tempOID        = model.FirstOID - 1
	tempSchemaName = TempSchema + "_1"
)

var builtinSchemas = map[uint32]string{
	catalogOID: pgdef.CatalogSchema, informationOID: pgdef.InformationSchema, tempOID: tempSchemaName,
}

// Scope is a state as one client sees it. It is safe for concurrent use.
type Scope struct {
	State                *model.State
	Wrappers             []fdw.Wrapper
	SessionUser, Role    uint32 // Role's privileges apply
	Database, SearchPath string
	Temp                 []*plan.Table
	SessionRows          func(table string) []Row
	narrowed             bool // State holds only what Role may see
}

// schemaOID finds a schema, or returns 0.
func (s *Scope) schemaOID(name string) uint32 {
	switch name {
	case pgdef.CatalogSchema:
		return catalogOID
	case pgdef.InformationSchema:
		return informationOID
	case TempSchema, tempSchemaName:
		return tempOID
	}
	if schema := s.State.Schema(name); schema != nil {
		return schema.OID
	}
	return 0
}

// schemaName names a schema, or returns "".
func schemaName(state *model.State, oid uint32) string {
	if schema := model.Get[*model.Schema](state, oid); schema != nil {
		return schema.Name
	}
	return builtinSchemas[oid]
}

// HasSchema reports whether a schema exists.
func (s *Scope) HasSchema(name string) bool { return s.schemaOID(name) != 0 }

// namedPath lists the schemas of the search_path setting that exist, and that the role may use.
func (s *Scope) namedPath() []uint32 {
	names := splitNames(s.SearchPath, ',')
	var path []uint32
	for _, name := range names {
		if name == "$user" {
			name = s.State.RoleName(s.Role)
		}
		if oid := s.schemaOID(name); oid != 0 && !slices.Contains(path, oid) && s.CheckSchema(name, model.Usage) == nil {
			path = append(path, oid)
		}
	}
	return path
}

// Schemas lists where a relation is looked for: in the named schema, or else along the search path.
func (s *Scope) Schemas(name string) []uint32 {
	if name != "" {
		return []uint32{s.schemaOID(name)}
	}
	path := s.namedPath()
	for _, implicit := range []uint32{catalogOID, tempOID} {
		if !slices.Contains(path, implicit) {
			path = slices.Insert(path, 0, implicit)
		}
	}
	return path
}

// CurrentSchema is where an object without a schema is created, or "".
func (s *Scope) CurrentSchema() string {
	if path := s.namedPath(); len(path) > 0 {
		return schemaName(s.State, path[0])
	}
	return ""
}

// Find finds a table or a view, or returns nil. Without a schema it uses the search path.
func (s *Scope) Find(schema, name string) *plan.Table {
	for _, oid := range s.Schemas(schema) {
		if table := s.tableIn(oid, name); table != nil {
			return table
		}
	}
	if schema == ownSchema && name == accelerations {
		return builtins().byOID[accelerationsOID].table
	}
	return nil
}

func (s *Scope) tableIn(schema uint32, name string) *plan.Table {
	if schema == tempOID {
		return s.tempTable(func(t *plan.Table) bool { return t.Name == name })
	}
	if builtin := builtins().byName[qualified{schema, name}]; builtin != nil {
		return builtin.table
	}
	if r := s.State.Relation(schema, name); r != nil {
		return s.State.Table(r.OID)
	}
	return nil
}

func (s *Scope) tempTable(match func(*plan.Table) bool) *plan.Table {
	if i := slices.IndexFunc(s.Temp, match); i >= 0 {
		return s.Temp[i]
	}
	return nil
}

// tableByOID finds a table or a view, or returns nil.
func (s *Scope) tableByOID(oid uint32) *plan.Table {
	if builtin := builtins().byOID[oid]; builtin != nil {
		return builtin.table
	}
	if table := s.State.Table(oid); table != nil {
		return table
	}
	return s.tempTable(func(t *plan.Table) bool { return t.OID == oid })
}

// TablesNamedLike lists the foreign tables and views whose names equal name but for
// case, in the first schema that has any.
func (s *Scope) TablesNamedLike(schema, name string) []*plan.Table {
	var alike []*plan.Table
	for _, oid := range s.Schemas(schema) {
		for _, r := range model.Dependents[*model.Relation](s.State, oid) {
			if strings.EqualFold(r.Name, name) {
				alike = append(alike, s.State.Table(r.OID))
			}
		}
		if alike != nil {
			break
		}
	}
	return alike
}

// SplitName reads a dotted name, or returns nil.
func SplitName(text string) []string {
	return splitNames(text, '.')
}

// SplitList reads the names of a search path.
func SplitList(text string) []string { return splitNames(text, ',') }

// splitNames reads a list of SQL names, some of them quoted. It returns nil if that is malformed.
func splitNames(text string, separator byte) (names []string) {
	const space = " \t\n\r\f"
	for rest := strings.TrimLeft(text, space); rest != ""; {
		var name string
		if rest[0] == '"' {
			for strings.HasPrefix(rest, `"`) {
				var part string
				var ok bool
				if part, rest, ok = strings.Cut(rest[1:], `"`); !ok {
					return nil
				}
				name += `"` + part
			}
			name = name[1:]
		} else {
			end := strings.IndexAny(rest+" ", space+string(separator))
			if name, rest = strings.Map(lowerASCII, rest[:end]), rest[end:]; name == "" {
				return nil
			}
		}
		names = append(names, strings.ToValidUTF8(name[:min(len(name), fdw.MaxName)], ""))
		if rest = strings.TrimLeft(rest, space); rest == "" {
			break
		}
		if rest[0] != separator || strings.TrimLeft(rest[1:], space) == "" {
			return nil
		}
		rest = strings.TrimLeft(rest[1:], space)
	}
	return names
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
