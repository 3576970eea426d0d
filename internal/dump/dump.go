// Package dump writes a catalog as the SQL that makes it again.
package dump

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

type writer struct {
	strings.Builder
	state *model.State
	made  map[uint32]bool // the views that have been written
	// populated lists the materialized views that have rows, each after those that it reads.
	populated []*model.Relation
}

// SQL gives one transaction, to be run by a superuser on a new catalog.
func SQL(state *model.State) (string, error) {
	w := &writer{state: state, made: map[uint32]bool{}}
	w.WriteString("-- A pgweave catalog. It holds the verifiers of passwords, and the passwords of user mappings.\n")
	w.line("SET client_encoding = 'UTF8'")
	w.line("BEGIN")
	w.roles()
	w.grants(state.Database(), "DATABASE "+model.Administrator)
	for _, server := range model.All[*model.Server](state) {
		w.server(server)
	}
	for _, schema := range model.All[*model.Schema](state) {
		w.line("CREATE SCHEMA IF NOT EXISTS %s", ident(schema.Name))
		w.entry(schema, "SCHEMA", ident(schema.Name))
		w.grants(schema, "SCHEMA "+ident(schema.Name))
	}
	if model.Get[*model.Schema](state, model.PublicSchemaOID) == nil && state.Schema("public") == nil {
		w.line("DROP SCHEMA IF EXISTS public")
	}
	for _, imp := range model.All[*model.Import](state) {
		w.importSchema(imp)
	}
	relations := model.All[*model.Relation](state)
	for _, r := range relations {
		if r.View == nil {
			w.table(r)
		}
	}
	for _, r := range relations {
		if err := w.view(r); err != nil {
			return "", err
		}
	}
	w.defaultGrants()
	w.line("COMMIT")
	for _, r := range w.populated {
		w.line("REFRESH MATERIALIZED VIEW %s", w.qualified(r))
	}
	return w.String(), nil
}

func (w *writer) line(format string, args ...any) { fmt.Fprintf(w, format+";\n", args...) }

var ident, literal = pgdef.QuoteIdent, pgdef.QuoteLiteral

func list[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

func options(options plan.Options) string {
	if len(options) == 0 {
		return ""
	}
	return " OPTIONS (" + list(slices.Sorted(maps.Keys(options)), func(name string) string { return ident(name) + " " + literal(options[name]) }) + ")"
}

// entry writes the owner and the comment of an object.
func (w *writer) entry(object model.Named, kind, name string) {
	head := object.Head()
	if head.Owner != model.AdministratorOID {
		w.line("ALTER %s %s OWNER TO %s", kind, name, w.role(head.Owner))
	}
	if head.Comment != "" {
		w.line("COMMENT ON %s %s IS %s", kind, name, literal(head.Comment))
	}
}

func (w *writer) server(server *model.Server) {
	name, details := ident(server.Name), ""
	if server.FromFlag {
		// The new server has the flag too, for its secrets.
		w.line("DROP SERVER IF EXISTS %s CASCADE", name)
	}
	if server.Type != "" {
		details += " TYPE " + literal(server.Type)
	}
	if server.Version != "" {
		details += " VERSION " + literal(server.Version)
	}
	w.line("CREATE SERVER %s%s FOREIGN DATA WRAPPER %s%s", name, details, ident(server.Wrapper), options(server.Options))
	w.entry(server, "SERVER", name)
	w.grants(server, "FOREIGN SERVER "+name)
	for _, mapping := range model.Dependents[*model.Mapping](w.state, server.OID) {
		w.line("CREATE USER MAPPING FOR %s SERVER %s%s", w.role(mapping.Role), name, options(mapping.Options))
	}
}

func (w *writer) nameOf(oid uint32) string {
	return ident(model.Get[model.Named](w.state, oid).Head().Name)
}

func (w *writer) qualified(r *model.Relation) string { return w.nameOf(r.Schema) + "." + ident(r.Name) }

// asImported reports whether an import makes a table as it is now.
func (w *writer) asImported(r *model.Relation) bool {
	imp := model.Get[*model.Import](w.state, r.Import)
	return imp != nil && !r.Declared && !r.Customized && r.Schema == imp.Schema && r.Name == fdw.Clip(r.Remote)
}

func (w *writer) importSchema(imp *model.Import) {
	except := slices.Clone(imp.Except)
	for _, r := range model.All[*model.Relation](w.state) {
		switch {
		case r.Import == imp.OID && !w.asImported(r):
			except = append(except, r.Remote)
		case r.Import != imp.OID && r.Schema == imp.Schema:
			except = append(except, r.Name)
		}
	}
	slices.Sort(except)
	choice := ""
	if imp.LimitTo != nil {
		wanted := slices.DeleteFunc(slices.Clone(imp.LimitTo), func(name string) bool { return slices.Contains(except, name) })
		if choice = " LIMIT TO (" + list(wanted, ident) + ")"; len(wanted) == 0 {
			return
		}
	} else if len(except) > 0 {
		choice = " EXCEPT (" + list(slices.Compact(except), ident) + ")"
	}
	w.as(imp.Owner, model.AdministratorOID, "IMPORT FOREIGN SCHEMA %s%s FROM SERVER %s INTO %s%s",
		ident(cmp.Or(imp.Remote, model.URLSchema)), choice, w.nameOf(imp.Server), w.nameOf(imp.Schema), options(imp.Options))
}

func (w *writer) table(r *model.Relation) {
	if !w.asImported(r) {
		var columns []string
		for _, c := range r.Columns {
			if definition := ident(c.Name) + " " + c.Type.String() + options(c.Options); r.Declared && !c.Hidden {
				columns = append(columns, definition+map[bool]string{true: " NOT NULL"}[c.NotNull])
			}
		}
		w.line("CREATE FOREIGN TABLE %s (%s) SERVER %s%s", w.qualified(r), strings.Join(columns, ", "), w.nameOf(r.Server), options(r.Options))
	}
	w.relationEntry(r)
}

// relationEntry leaves out the comments that the source gives.
func (w *writer) relationEntry(r *model.Relation) {
	name, own := w.qualified(r), r.Copy()
	written := func(number int16) bool { return r.View != nil || r.Declared || slices.Contains(r.Commented, number) }
	if !written(0) {
		own.Comment = ""
	}
	if w.asImported(r) && r.Owner == model.AdministratorOID && model.Get[*model.Import](w.state, r.Import).Owner != r.Owner {
		w.line("ALTER TABLE %s OWNER TO %s", name, w.role(r.Owner))
	}
	w.entry(own, strings.ToUpper(r.Kind()), name)
	w.grants(r, "TABLE "+name)
	for _, c := range r.Columns {
		if c.Comment != "" && written(c.Number) {
			w.line("COMMENT ON COLUMN %s.%s IS %s", name, ident(c.Name), literal(c.Comment))
		}
		w.acl(r.ColumnACL[c.Number], r.Owner, " ("+ident(c.Name)+")", "TABLE "+name)
	}
}
