package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// Untidy gives plan.Table.Untidy for a table of this source.
func Untidy(source fdw.Source, options plan.Options) bool {
	checker, ok := source.(fdw.TableChecker)
	return ok && checker.Untidy(options)
}

// descriptionOf is a table as its source knows it.
func descriptionOf(r *model.Relation) fdw.TableDescription {
	return fdw.TableDescription{
		Name: cmp.Or(r.Remote, r.Name), Options: r.Options, Columns: slices.Clone(r.Columns), Comment: r.Comment, Declared: r.Declared,
	}
}

// Adopt returns a copy of r with the columns and the primary key that its source
// describes. Columns keep their numbers and users' comments, and one that the source has
// lost stays for as long as a view reads it.
func (s *Store) Adopt(state *model.State, r *model.Relation, source fdw.Source, described fdw.TableDescription) *model.Relation {
	described = withShortNames(described)
	next := r.Copy()
	next.Declared = described.Declared
	if !slices.Contains(r.Commented, 0) {
		next.Comment = described.Comment
	}
	if !r.Customized || len(r.Columns) == 0 {
		next.Options = described.Options
	}
	next.Untidy = Untidy(source, next.Options)

	fresh := make(map[string]plan.TableColumn, len(described.Columns))
	for _, column := range described.Columns {
		fresh[column.Name] = column
	}
	next.Columns = next.Columns[:0]
	for _, old := range r.Columns {
		column, exists := fresh[old.Name]
		reads := func(view *model.Relation) bool { return view.UsesColumn(r.OID, old.Number) }
		switch {
		case exists:
			if column.Number = old.Number; slices.Contains(r.Commented, old.Number) {
				column.Comment = old.Comment
			}
			next.Columns = append(next.Columns, column)
			delete(fresh, old.Name)
		case slices.ContainsFunc(model.Dependents[*model.Relation](state, r.OID), reads):
			next.Columns = append(next.Columns, old)
		}
	}
	for _, column := range described.Columns {
		if _, isNew := fresh[column.Name]; isNew {
			next.AddColumn(column)
		}
	}
	next.PrimaryKey = s.primaryKey(next, described.PrimaryKey)
	return next
}

// withShortNames cuts the names of a table's columns to PostgreSQL's length, which MySQL's may pass.
func withShortNames(d fdw.TableDescription) fdw.TableDescription {
	names, short := fdw.Names{}, make(map[string]string, len(d.Columns))
	d.Columns = slices.Clone(d.Columns)
	for i, column := range d.Columns {
		d.Columns[i].Name = names.Claim(column.Name)
		short[column.Name] = d.Columns[i].Name
	}
	shorten := func(key fdw.Key) fdw.Key {
		key.Columns = slices.Clone(key.Columns)
		for i, name := range key.Columns {
			key.Columns[i] = short[name]
		}
		return key
	}
	if d.PrimaryKey != nil {
		d.PrimaryKey = new(shorten(*d.PrimaryKey))
	}
	d.ForeignKeys = slices.Clone(d.ForeignKeys)
	for i, key := range d.ForeignKeys {
		d.ForeignKeys[i].Key = shorten(key.Key)
	}
	return d
}

func (s *Store) primaryKey(r *model.Relation, described *fdw.Key) *model.Key {
	if described == nil {
		return nil
	}
	key := &model.Key{Name: fdw.Clip(cmp.Or(described.Name, r.Name+"_pkey")), Columns: numbers(r, described.Columns)}
	switch {
	case key.Columns == nil:
		return nil
	case r.PrimaryKey != nil:
		key.OID, key.IndexOID = r.PrimaryKey.OID, r.PrimaryKey.IndexOID
	default:
		key.OID, key.IndexOID = s.NewOID(), s.NewOID()
	}
	return key
}

// numbers finds columns by their names. It returns nil if one is missing.
func numbers(r *model.Relation, names []string) []int16 {
	var found []int16
	for _, name := range names {
		i := r.ColumnNamed(fdw.Clip(name))
		if i < 0 {
			return nil
		}
		found = append(found, r.Columns[i].Number)
	}
	return found
}

func (s *Store) foreignKeys(r *model.Relation, described []fdw.ForeignKey, tables map[string]*model.Relation) []model.ForeignKey {
	var keys []model.ForeignKey
	for _, d := range described {
		target := tables[d.Table]
		if target == nil {
			continue
		}
		key := model.ForeignKey{Name: fdw.Clip(d.Name), Columns: numbers(r, d.Columns), Table: target.OID, References: numbers(target, d.References)}
		if key.Columns == nil || key.References == nil {
			continue
		}
		if i := slices.IndexFunc(r.Foreign, func(old model.ForeignKey) bool { return old.Name == key.Name }); i >= 0 {
			key.OID = r.Foreign[i].OID
		} else {
			key.OID = s.NewOID()
		}
		keys = append(keys, key)
	}
	return keys
}

// importedTables finds the tables of an import by their remote names.
func importedTables(state *model.State, imp *model.Import) map[string]*model.Relation {
	tables := map[string]*model.Relation{}
	for _, r := range model.Dependents[*model.Relation](state, imp.Server) {
		if r.Import == imp.OID {
			tables[r.Remote] = r
		}
	}
	return tables
}

// AddTables puts the described tables of an import into a state, and updates
// those that it has already. It also returns the names that other relations have taken.
func (s *Store) AddTables(state *model.State, imp *model.Import, source fdw.Source, described []fdw.TableDescription) (*model.State, []string) {
	tables := importedTables(state, imp)
	names := fdw.Names{} // long names that are cut alike get numbers
	for _, r := range tables {
		names[r.Name] = len(r.Remote) > fdw.MaxName
	}
	var taken []string
	adopted := map[string]fdw.TableDescription{}
	var order []string
	for _, d := range described {
		r := tables[d.Name]
		switch {
		case !imp.Wants(d.Name), r != nil && (r.Declared || r.Customized):
			continue
		case r == nil:
			name := names.Claim(d.Name)
			if state.Relation(imp.Schema, name) != nil {
				taken = append(taken, d.Name)
				continue
			}
			r = &model.Relation{Entry: s.NewEntry(name), Schema: imp.Schema, Server: imp.Server, Import: imp.OID, Remote: d.Name}
			r.Owner, r.ACL = imp.Owner, state.NewACL(imp.Owner, imp.Schema)
		}
		tables[d.Name], adopted[d.Name], order = s.Adopt(state, r, source, d), withShortNames(d), append(order, d.Name)
	}
	var changed []model.Object
	for _, name := range order {
		r := tables[name]
		r.Foreign = s.foreignKeys(r, adopted[name].ForeignKeys, tables)
		changed = append(changed, r)
	}
	return WithChanged(state, changed...), taken
}

// WithChanged is State.With for just the objects that differ from what is stored,
// so that repeating a definition makes no new state and reopens no source.
func WithChanged(state *model.State, objects ...model.Object) *model.State {
	return state.With(slices.DeleteFunc(objects, func(o model.Object) bool {
		next, _ := json.Marshal(o)
		stored, _ := json.Marshal(model.Get[model.Object](state, o.ID()))
		return bytes.Equal(next, stored)
	})...)
}

// SkipWarning reports a table that its source could not describe.
func SkipWarning(skipped fdw.SkippedTable) *types.Error {
	return types.Errorf(pgerrcode.Warning, `table "%s" was skipped: %v`, skipped.Name, skipped.Err)
}
