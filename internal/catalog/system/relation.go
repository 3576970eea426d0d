package system

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// The values of pg_class.relkind. A foreign table is listed as an ordinary one,
// because psql's \dt and the table lists of most tools leave out the kind 'f'.
const (
	tableKind        = 'r'
	viewKind         = 'v'
	indexKind        = 'i'
	materializedKind = 'm'
)

// relation is a row of pg_class: a stored, temporary or system relation, or an index.
type relation struct {
	*model.Relation
	schema string
	kind   byte
}

func stored(state *model.State, r *model.Relation) relation {
	if r.Materialized != nil {
		return relation{r, schemaName(state, r.Schema), materializedKind}
	}
	if r.View != nil {
		return relation{r, schemaName(state, r.Schema), viewKind}
	}
	return relation{r, schemaName(state, r.Schema), tableKind}
}

func (s *Scope) temporary(table *plan.Table) relation {
	entry := model.Entry{OID: table.OID, Name: table.Name, Owner: s.Role}
	return relation{&model.Relation{Entry: entry, Schema: tempOID, Columns: table.Columns}, tempSchemaName, tableKind}
}

// index is the relation that stands for the source's index on the primary key.
func (r relation) index() relation {
	index := &model.Relation{Entry: model.Entry{OID: r.PrimaryKey.IndexOID, Name: r.PrimaryKey.Name, Owner: r.Owner}, Schema: r.Schema}
	for _, i := range r.Indexes(r.PrimaryKey.Columns) {
		index.AddColumn(plan.TableColumn{Name: r.Columns[i].Name, Type: r.Columns[i].Type})
	}
	return relation{index, r.schema, indexKind}
}

// visibleColumns leaves out the hidden ones.
func (r relation) visibleColumns() []plan.TableColumn {
	return slices.DeleteFunc(slices.Clone(r.Columns), func(c plan.TableColumn) bool { return c.Hidden })
}

func (r relation) qualifiedName() string {
	return pgdef.QuoteIdent(r.schema) + "." + pgdef.QuoteIdent(r.Name)
}

func (r relation) columnNames(numbers []int16) []string {
	var names []string
	for _, i := range r.Indexes(numbers) {
		names = append(names, r.Columns[i].Name)
	}
	return names
}

func (r relation) columnList(numbers []int16) string {
	return strings.Join(mapped(r.columnNames(numbers), pgdef.QuoteIdent), ", ")
}

func (r relation) indexDefinition(tableName string) string {
	return fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s USING btree (%s)",
		pgdef.QuoteIdent(r.PrimaryKey.Name), tableName, r.columnList(r.PrimaryKey.Columns))
}

func (r relation) populated() bool { return r.Materialized == nil || r.Materialized.Generation != "" }

func (r relation) viewDefinition() any {
	if r.View == nil || r.View.SQL == "" {
		return nil
	}
	return " " + r.View.SQL + ";"
}

// constraint is a primary key, or a foreign key if it has a target.
type constraint struct {
	model.ForeignKey
	table  relation
	target *relation
}

func (r relation) constraints(state *model.State) []constraint {
	var all []constraint
	if key := r.PrimaryKey; key != nil {
		all = append(all, constraint{ForeignKey: model.ForeignKey{OID: key.OID, Name: key.Name, Columns: key.Columns}, table: r})
	}
	for _, key := range r.Foreign {
		target := model.Get[*model.Relation](state, key.Table)
		if target != nil && r.Indexes(key.Columns) != nil && target.Indexes(key.References) != nil {
			all = append(all, constraint{key, r, new(stored(state, target))})
		}
	}
	return all
}

// uniqueKey is the primary key that a constraint is or refers to, or nil.
func (c constraint) uniqueKey() *model.Key {
	if c.target == nil {
		return c.table.PrimaryKey
	}
	key := c.target.PrimaryKey
	if key == nil || !slices.Equal(slices.Sorted(slices.Values(key.Columns)), slices.Sorted(slices.Values(c.References))) {
		return nil
	}
	return key
}

// keyIndex finds what has an OID without being an object of the state.
type keyIndex struct {
	constraints  map[uint32]constraint
	indexed      map[uint32]relation // the table, by its index
	indexesNamed map[qualified]uint32
}

func keysOf(state *model.State) *keyIndex {
	return model.Derive(state, (*keyIndex)(nil), func() *keyIndex {
		x := &keyIndex{map[uint32]constraint{}, map[uint32]relation{}, map[qualified]uint32{}}
		for _, object := range model.All[*model.Relation](state) {
			r := stored(state, object)
			for _, c := range r.constraints(state) {
				x.constraints[c.OID] = c
			}
			if key := r.PrimaryKey; key != nil {
				x.indexed[key.IndexOID], x.indexesNamed[qualified{r.Schema, key.Name}] = r, key.IndexOID
			}
		}
		return x
	})
}

func (s *Scope) relation(oid uint32) (relation, bool) {
	if r := model.Get[*model.Relation](s.State, oid); r != nil {
		return stored(s.State, r), true
	}
	if b := builtins().byOID[oid]; b != nil {
		return b.relation, true
	}
	if table := s.tempTable(func(t *plan.Table) bool { return t.OID == oid }); table != nil {
		return s.temporary(table), true
	}
	if table, ok := keysOf(s.State).indexed[oid]; ok {
		return table.index(), true
	}
	return relation{}, false
}

// RelationOID finds a table, a view or an index, or returns 0.
func (s *Scope) RelationOID(schema, name string) uint32 {
	return s.relationAlong(s.Schemas(schema), name)
}

func (s *Scope) relationAlong(path []uint32, name string) uint32 {
	for _, schema := range path {
		if table := s.tableIn(schema, name); table != nil {
			return table.OID
		}
		if index := keysOf(s.State).indexesNamed[qualified{schema, name}]; index != 0 {
			return index
		}
	}
	return 0
}

// shortName leaves out the schema if the search path finds the relation without it.
func (s *Scope) shortName(r relation) string {
	if s.RelationOID("", r.Name) == r.OID {
		return pgdef.QuoteIdent(r.Name)
	}
	return r.qualifiedName()
}

func mapped[A, B any](in []A, f func(A) B) []B {
	out := make([]B, len(in))
	for i, a := range in {
		out[i] = f(a)
	}
	return out
}
