package infer

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// The limits of one collection. What lies beyond them stays reachable as jsonb.
const (
	maxColumns     = 1500
	maxChildTables = 200
	maxDepth       = 16
)

// Collection gathers what is known of one collection's documents.
type Collection struct {
	root  shape
	known map[string]fdw.TableDescription // by their unwind option
}

// NewCollection starts from the tables that were inferred before, so that their
// columns keep their names and order, and their types only widen.
func NewCollection(known []fdw.TableDescription) (*Collection, error) {
	c := &Collection{known: map[string]fdw.TableDescription{}}
	for _, description := range known {
		table, err := schema.New(&plan.Table{Name: description.Name, Options: description.Options, Columns: description.Columns}, "")
		if err != nil {
			return nil, err
		}
		c.known[document.FormatPaths(table.Unwind)] = description
		for i, column := range table.Columns {
			if len(column.Path) > 0 {
				c.root.find(table.Unwind, column.Path).recall(column, description.Columns[i].Options[schema.UntypedOption] == "true")
			}
		}
	}
	return c, nil
}

// find makes the way to a column's shape.
func (s *shape) find(unwind []document.Path, path document.Path) *shape {
	for i, name := range path {
		s.kinds, s.record = s.kinds|object, true
		s = s.field(name)
		for _, unwound := range unwind {
			if slices.Equal(unwound, path[:i+1]) {
				s.kinds |= array
				s = s.element()
			}
		}
	}
	return s
}

func (s *shape) recall(column *schema.Column, untyped bool) {
	if untyped {
		return
	}
	oid := column.Type.OID
	if oid.Elem() != 0 {
		s.kinds |= array
		s, oid = s.element(), oid.Elem()
	}
	s.kinds |= kindsOfType[oid]
	if column.AnyScalar {
		s.kinds |= rare
	}
}

// Observe learns from one document.
func (c *Collection) Observe(doc []byte) { c.root.observe(document.Of(doc)) }

// Tables describes the collection's table, and then its child tables. They have
// the given options, and keys if _id is unique. New child tables claim their names.
func (c *Collection) Tables(name string, options plan.Options, uniqueID bool, names fdw.Names) []fdw.TableDescription {
	if len(c.root.fields) == 0 || uniqueID {
		c.root.field("_id")
	}
	b := builder{Collection: c, options: options, names: names, base: name}
	top := draft{}
	if id := c.root.byName["_id"]; id != nil {
		top.add(id, document.ID)
		b.id = slices.Clone(top.columns)
		b.keyed = uniqueID && len(b.id) == 1 && id.kinds.distinctInSQL()
	}
	// The top level cannot be one jsonb column, so a map there keeps its common keys only.
	sparse := len(c.root.fields) > 500
	for _, f := range c.root.fields {
		if f.name != "_id" && (!sparse || f.seen == 0 || 100*f.seen >= c.root.objects || c.knows(f.name)) {
			top.add(f, document.Path{f.name})
		}
	}
	b.finish(name, top)
	return b.tables
}

func (c *Collection) knows(field string) bool {
	return slices.ContainsFunc(c.known[""].Columns, func(column plan.TableColumn) bool {
		path, err := document.ParsePath(column.Options[schema.PathOption])
		return err == nil && path.HasPrefix(document.Path{field})
	})
}

// A draft is a table whose columns have the names that they would like.
type draft struct {
	unwind  []document.Path
	columns []plan.TableColumn
	arrays  []foundArray
}

type foundArray struct {
	path  document.Path
	shape *shape
}

func (d *draft) add(s *shape, path document.Path) {
	if s.kinds == object && len(s.fields) > 0 && len(path) < maxDepth && !s.isMap() {
		for _, f := range s.fields {
			d.add(f, path.Child(f.name))
		}
		return
	}
	column := plan.TableColumn{Name: path.Dotted(), Comment: s.comment, Options: plan.Options{schema.PathOption: path.String()}}
	held, oid := s.kinds, s.kinds.scalarType()
	untyped := held == 0 || held == object && len(s.fields) == 0
	if held&array != 0 {
		elements := s.element().kinds
		if elements != 0 {
			d.arrays = append(d.arrays, foundArray{path, s})
		}
		untyped = held == array && elements == 0
		// Scalars that are text only because they conflict keep their types in jsonb.
		if elem := elements.scalarType(); held == array && elem != types.JSONB && (elem != types.Text || elements == text) {
			oid = elem.Array()
		}
	}
	if untyped {
		column.Options[schema.UntypedOption] = "true"
	}
	if oid == types.Text && held&(uuid|binary|rare|distantDate) != 0 {
		column.Options[schema.AnyScalarOption] = "true"
	}
	column.Type = oid.Type()
	d.columns = append(d.columns, column)
}

type builder struct {
	*Collection
	base    string
	options plan.Options
	names   fdw.Names
	id      []plan.TableColumn
	keyed   bool
	tables  []fdw.TableDescription
}

func (b *builder) finish(name string, d draft) {
	unwind := document.FormatPaths(d.unwind)
	table := fdw.TableDescription{Name: name, Options: maps.Clone(b.options)}
	table.Columns = settle(d.columns, b.known[unwind].Columns, unwind == "")
	if unwind != "" {
		table.Options[schema.UnwindOption] = unwind
	}
	if id := []string{table.Columns[0].Name}; b.keyed && unwind == "" {
		table.PrimaryKey = &fdw.Key{Name: fdw.ClipTo(name, fdw.MaxName-5) + "_pkey", Columns: id}
	} else if b.keyed {
		parent := b.tables[0]
		key := fdw.Key{Name: fdw.ClipTo(name, fdw.MaxName-5) + "_fkey", Columns: id}
		table.ForeignKeys = []fdw.ForeignKey{{Key: key, Table: parent.Name, References: parent.PrimaryKey.Columns}}
	}
	b.tables = append(b.tables, table)
	for _, found := range d.arrays {
		if len(b.tables) <= maxChildTables && len(d.unwind) < maxDepth {
			b.addChild(append(slices.Clip(d.unwind), found.path), found.shape)
		}
	}
}

func (b *builder) addChild(unwind []document.Path, s *shape) {
	child := draft{unwind: unwind, columns: slices.Clone(b.id)}
	name, above := b.base, 0
	for i, path := range unwind {
		child.columns = append(child.columns, plan.TableColumn{
			Name: path.Dotted() + "_idx", Type: types.Int8.Type(), Options: plan.Options{schema.PositionOption: strconv.Itoa(i + 1)},
		})
		name += "_" + strings.Join(path[min(above, len(path)-1):], "_")
		above = len(path)
	}
	child.add(s.rows(), unwind[len(unwind)-1])
	if known, ok := b.known[document.FormatPaths(unwind)]; ok {
		b.finish(known.Name, child)
	} else {
		b.finish(b.names.Claim(name), child)
	}
}

// settle gives columns their final names and order: the known ones first, as they were.
func settle(columns, known []plan.TableColumn, withDocument bool) []plan.TableColumn {
	identity := func(c plan.TableColumn) [2]string {
		return [2]string{c.Options[schema.PathOption], c.Options[schema.PositionOption]}
	}
	rank, names := map[[2]string]int{}, fdw.Names{schema.DocumentColumn: true}
	for i, c := range known {
		rank[identity(c)], names[c.Name] = i-len(known), true
	}
	columns = slices.Clone(columns)
	slices.SortStableFunc(columns, func(a, b plan.TableColumn) int { return cmp.Compare(rank[identity(a)], rank[identity(b)]) })
	columns = columns[:min(len(columns), maxColumns)]
	for i := range columns {
		c := &columns[i]
		if at := rank[identity(*c)]; at < 0 {
			before := known[at+len(known)]
			c.Name, c.Options = before.Name, maps.Clone(c.Options)
			if order, ok := before.Options[schema.LegacyUUIDOption]; ok {
				c.Options[schema.LegacyUUIDOption] = order
			}
		} else {
			c.Name = names.Claim(c.Name)
		}
	}
	if withDocument {
		columns = append(columns, plan.TableColumn{
			Name: schema.DocumentColumn, Type: types.JSONB.Type(), Hidden: true,
			Options: plan.Options{schema.PathOption: document.Path{}.String()},
		})
	}
	return columns
}
