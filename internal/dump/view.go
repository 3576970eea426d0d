package dump

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/catalog/system"
)

// view writes a relation if it is a view, after the views that it reads.
func (w *writer) view(r *model.Relation) error {
	if r == nil || r.View == nil || w.made[r.OID] {
		return nil
	}
	w.made[r.OID] = true
	var schemas []string
	for _, used := range r.View.Relations {
		if err := w.view(model.Get[*model.Relation](w.state, used.OID)); err != nil {
			return err
		}
		if schema := ident(w.scope("").TableOfView(w.state.Table(r.OID), used.OID).Schema); !slices.Contains(schemas, schema) {
			schemas = append(schemas, schema)
		}
	}
	path := cmp.Or(strings.Join(schemas, ", "), "public")
	query, err := w.presentQuery(r, w.scope(path))
	if err != nil {
		return fmt.Errorf("cannot write the view %s: %w", w.qualified(r), err)
	}
	w.line("SET LOCAL search_path = %s; SET LOCAL TimeZone = %s; SET LOCAL DateStyle = %s; SET LOCAL IntervalStyle = %s",
		path, literal(r.View.Zone), literal(r.View.DateStyle), literal(r.View.IntervalStyle))
	with := ""
	for _, option := range system.ViewOptions(r) {
		name, value, _ := strings.Cut(option, "=")
		with = fmt.Sprintf(" WITH (%s = %s)", name, literal(value))
	}
	// Its query must run as its owner, and so only once the owner has been set and has its grants.
	if r.Materialized != nil {
		if query += " WITH NO DATA"; r.Materialized.Generation != "" {
			w.populated = append(w.populated, r)
		}
	}
	w.line("CREATE %s %s (%s)%s AS %s", strings.ToUpper(r.Kind()), w.qualified(r),
		list(r.Columns, func(c plan.TableColumn) string { return ident(c.Name) }), with, query)
	w.relationEntry(r)
	return nil
}

func (w *writer) scope(path string) *system.Scope {
	return &system.Scope{State: w.state, Role: model.AdministratorOID, SearchPath: path}
}

// presentQuery gives a view's query as it was written, unless its tables have been renamed
// or have other columns now. Each of those becomes a subquery with the names of that time.
func (w *writer) presentQuery(r *model.Relation, scope *system.Scope) (string, error) {
	tree, err := pg_query.Parse(r.View.SQL)
	if err != nil {
		return "", err
	}
	var names, columns []*pg_query.Node
	err = protorange.Range(tree.ProtoReflect(), func(path protopath.Values) error {
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			if node, _ := message.Interface().(*pg_query.Node); node.GetRangeVar() != nil {
				names = append(names, node)
			} else if len(node.GetColumnRef().GetFields()) > 2 {
				columns = append(columns, node)
			}
		}
		return nil
	})
	replaced := map[string]bool{}
	for _, node := range names {
		name := node.GetRangeVar()
		at := slices.IndexFunc(r.View.Relations, func(used plan.ViewRelation) bool { return used.Offset == name.Location })
		if at < 0 || err != nil {
			continue
		}
		then := r.View.Relations[at]
		table := scope.TableOfView(w.state.Table(r.OID), then.OID)
		if found := scope.Find(name.Schemaname, name.Relname); found == nil || found.OID != table.OID || !sameColumns(then, table) {
			replaced[name.Relname], err = true, replaceName(node, then, table)
		}
	}
	if err != nil || len(replaced) == 0 {
		return r.View.SQL, err
	}
	for _, node := range columns {
		// A subquery has no schema.
		if fields := node.GetColumnRef().Fields; replaced[fields[len(fields)-2].GetString_().GetSval()] {
			node.GetColumnRef().Fields = fields[len(fields)-2:]
		}
	}
	return pg_query.Deparse(tree)
}

func sameColumns(then plan.ViewRelation, table *plan.Table) bool {
	return slices.EqualFunc(then.Columns, table.Columns, func(a plan.ViewColumn, b plan.TableColumn) bool { return a.Number == b.Number && a.Name == b.Name })
}

func replaceName(node *pg_query.Node, then plan.ViewRelation, table *plan.Table) error {
	var items []string
	for _, column := range then.Columns {
		i := slices.IndexFunc(table.Columns, func(c plan.TableColumn) bool { return c.Number == column.Number })
		switch {
		case column.Used && i < 0:
			return fmt.Errorf("its column %s no longer exists", ident(column.Name))
		case column.Used:
			items = append(items, ident(table.Columns[i].Name)+" AS "+ident(column.Name))
		case column.Number > 0:
			// It keeps its place for column aliases.
			items = append(items, "NULL AS "+ident(column.Name))
		}
	}
	inner, err := pg_query.Parse(fmt.Sprintf("SELECT %s FROM %s.%s", strings.Join(items, ", "), ident(table.Schema), ident(table.Name)))
	if err != nil {
		return err
	}
	name := node.GetRangeVar()
	node.Node = &pg_query.Node_RangeSubselect{RangeSubselect: &pg_query.RangeSubselect{
		Subquery: inner.Stmts[0].Stmt, Alias: cmp.Or(name.Alias, &pg_query.Alias{Aliasname: name.Relname}),
	}}
	return nil
}
