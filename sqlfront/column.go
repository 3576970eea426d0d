package sqlfront

import (
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// matcher compares a declared name with a written one.
type matcher func(declared, written string) bool

func exactly(declared, written string) bool { return declared == written }

// matchers lists the ways to look a name up: PostgreSQL's, and for an unquoted
// name that it does not resolve, without regard to case.
func matchers(unquoted func() bool) func(func(matcher) bool) {
	return func(yield func(matcher) bool) {
		if yield(exactly) && unquoted() {
			yield(strings.EqualFold)
		}
	}
}

func (b *binder) matchersAt(at int32, part int) func(func(matcher) bool) {
	return matchers(func() bool { return b.unquoted(at, part) })
}

var systemColumns = []string{"tableoid", "ctid", "xmin", "xmax", "cmin", "cmax"}

func isStar(fields []*pg.Node) bool {
	return len(fields) > 0 && fields[len(fields)-1].GetAStar() != nil
}

func (s *scope) columnRef(node *pg.Node) (plan.Expr, error) {
	ref := node.GetColumnRef()
	parts, at := identifiers(ref.Fields), ref.Location
	name := parts[len(parts)-1]
	if len(parts) == 1 && !isStar(ref.Fields) {
		return s.bareName(node, name, at)
	}
	owner, r, err := s.relationNamed(parts[:len(parts)-1], at)
	if err != nil {
		return nil, err
	}
	if isStar(ref.Fields) {
		return owner.wholeRow(r, at), nil
	}
	for match := range s.matchersAt(at, len(parts)-1) {
		c, err := s.columnAmong([]*relation{r}, name, match, at)
		if err != nil {
			return nil, err
		}
		if c != nil {
			s.names[node] = c.name
			return owner.refer(c.read(), at), nil
		}
	}
	return nil, s.missingColumn([]*relation{r}, name, at, "column %s.%s does not exist", r.name, name)
}

func (s *scope) bareName(node *pg.Node, name string, at int32) (plan.Expr, error) {
	for match := range s.matchersAt(at, 0) {
		for level := s; level != nil; level = level.parent {
			c, err := s.columnAmong(level.visible.open, name, match, at)
			if err != nil {
				return nil, err
			}
			if c != nil {
				s.names[node] = c.name
				return level.refer(c.read(), at), nil
			}
		}
		owner, r, err := s.findRelation("", name, match, at)
		if err != nil {
			return nil, err
		}
		if r != nil && r.scalar {
			return owner.refer(r.columns[0].expr, at), nil
		}
		if r != nil {
			return owner.wholeRow(r, at), nil
		}
	}
	return nil, s.missingColumn(s.visible.named, name, at, `column "%s" does not exist`, name)
}

func (s *scope) refer(e plan.Expr, at int32) plan.Expr {
	if s.clause.aggregates {
		s.references = append(s.references, reference{e, at})
	}
	return e
}

func (b *binder) columnAmong(relations []*relation, name string, match matcher, at int32) (found *column, _ error) {
	for _, r := range relations {
		for _, c := range r.columns {
			if !match(c.name, name) {
				continue
			}
			if found != nil {
				return nil, b.errorAt(at, pgerrcode.AmbiguousColumn, `column reference "%s" is ambiguous`, name)
			}
			found = c
		}
	}
	return found, nil
}

func (b *binder) missingColumn(relations []*relation, name string, at int32, format string, args ...any) error {
	err := b.errorAt(at, pgerrcode.UndefinedColumn, format, args...)
	least := min(len(name)/2, 3) + 1
	for _, r := range relations {
		if r.table != nil && slices.Contains(systemColumns, name) {
			return b.unsupported(at, "the system column %s", name)
		}
		for _, c := range r.columns {
			if distance := editDistance(name, c.name); distance < least {
				least, err = distance, err.WithHint(`Perhaps you meant to reference the column "%s.%s".`, r.name, c.name)
			}
		}
	}
	return err
}

func editDistance(from, to string) int {
	target := []rune(to)
	row := make([]int, len(target)+1)
	for i := range row {
		row[i] = i
	}
	for _, letter := range from {
		diagonal := row[0]
		row[0]++
		for i, other := range target {
			if letter != other {
				diagonal++
			}
			diagonal, row[i+1] = row[i+1], min(diagonal, row[i]+1, row[i+1]+1)
		}
	}
	return row[len(target)]
}

func (s *scope) findRelation(schema, name string, match matcher, at int32) (owner *scope, found *relation, _ error) {
	for level := s; level != nil; level = level.parent {
		for _, r := range level.visible.named {
			if !match(r.name, name) || schema != "" && schema != r.schema {
				continue
			}
			if found != nil {
				return nil, nil, s.errorAt(at, pgerrcode.AmbiguousAlias, `table reference "%s" is ambiguous`, name)
			}
			found = r
		}
		if found != nil {
			return level, found, nil
		}
	}
	return nil, nil, nil
}

// relationNamed resolves the qualifier of a column.
func (s *scope) relationNamed(parts []string, at int32) (*scope, *relation, error) {
	if len(parts) > 3 {
		return nil, nil, s.tooManyDots(parts, at)
	}
	schema, name := "", parts[len(parts)-1]
	if len(parts) > 1 {
		schema = parts[len(parts)-2]
	}
	for match := range s.matchersAt(at, len(parts)-1) {
		if owner, r, err := s.findRelation(schema, name, match, at); r != nil || err != nil {
			return owner, r, err
		}
	}
	invalid := s.errorAt(at, pgerrcode.UndefinedTable, `invalid reference to FROM-clause entry for table "%s"`, name)
	for level := s; level != nil; level = level.parent {
		for _, r := range level.relations {
			if r.name == name {
				return nil, nil, invalid.WithDetail(
					`There is an entry for table "%s", but it cannot be referenced from this part of the query.`, name)
			}
			if r.table != nil && r.table.Name == name {
				return nil, nil, invalid.WithHint(`Perhaps you meant to reference the table alias "%s".`, r.name)
			}
		}
	}
	return nil, nil, s.errorAt(at, pgerrcode.UndefinedTable, `missing FROM-clause entry for table "%s"`, name)
}

// wholeRow is the record of a relation of this scope. Where an outer join found
// no row it is NULL, which is not the same as a record of NULLs.
func (s *scope) wholeRow(r *relation, at int32) plan.Expr {
	columns := s.referAll(r, at)
	if r.table != nil {
		// A table's record has the table's own names, whatever the aliases.
		for i, c := range shown(r.columns) {
			if own := slices.IndexFunc(r.table.Columns, func(own plan.TableColumn) bool { return own.Number == c.number }); own >= 0 {
				columns[i].name = r.table.Columns[own].Name
			}
		}
	}
	row := rowOf(columns)
	if r.nullable == nil {
		return row
	}
	if r.present == nil {
		r.present = s.newColumn("present", boolean)
		s.sources[r.present.ID] = &source{scope: s, relation: r, column: &column{name: "*"}}
		items := append(plan.PassThrough((*r.nullable).Output()), plan.Item{Column: r.present, Expr: plan.True})
		*r.nullable = &plan.Project{Input: *r.nullable, Items: items}
	}
	return &plan.Case{Whens: []plan.When{{Cond: r.present, Then: row}}, Else: plan.Null(row.T), T: row.T}
}

func (s *scope) referAll(r *relation, at int32) []*column {
	return collect(shown(r.columns), func(c *column) *column {
		return &column{name: c.name, expr: s.refer(c.read(), at)}
	})
}

// rowOf builds a record. Its fields have no modifiers, so that records with the
// same field types have one layout.
func rowOf(columns []*column) *plan.Row {
	fields := collect(columns, func(c *column) types.Field { return types.Field{Name: c.name, Type: c.expr.Type().Bare()} })
	return &plan.Row{
		Fields: collect(columns, func(c *column) plan.Expr { return cast(c.expr, c.expr.Type().Bare(), false) }),
		T:      types.RecordOf(fields...),
	}
}

// expandStar lists the columns of *, t.* or (record).*. It reports false for anything else.
func (s *scope) expandStar(node *pg.Node) (columns []*column, ok bool, _ error) {
	if in := node.GetAIndirection(); isStar(in.GetIndirection()) {
		columns, err := s.expandRecord(in.Arg, in.Indirection[:len(in.Indirection)-1])
		return columns, true, err
	}
	ref := node.GetColumnRef()
	if !isStar(ref.GetFields()) {
		return nil, false, nil
	}
	if len(ref.Fields) > 1 {
		owner, r, err := s.relationNamed(identifiers(ref.Fields[:len(ref.Fields)-1]), ref.Location)
		if err != nil {
			return nil, true, err
		}
		return owner.referAll(r, ref.Location), true, nil
	}
	if len(s.visible.open) == 0 {
		return nil, true, s.errorAt(ref.Location, pgerrcode.SyntaxError, "SELECT * with no tables specified is not valid")
	}
	for _, r := range s.visible.open {
		columns = append(columns, s.referAll(r, ref.Location)...)
	}
	return columns, true, nil
}

func (s *scope) expandRecord(arg *pg.Node, path []*pg.Node) ([]*column, error) {
	record, err := s.expr(&pg.Node{Node: &pg.Node_AIndirection{AIndirection: &pg.A_Indirection{Arg: arg, Indirection: path}}})
	if err != nil {
		return nil, err
	}
	if record.Type().OID != types.Record {
		return nil, types.Errorf(pgerrcode.WrongObjectType, "type %s is not composite", typeNameOf(record))
	}
	return s.fieldsOf(record)
}

func (s *scope) fieldsOf(record plan.Expr) ([]*column, error) {
	var columns []*column
	for i, f := range record.Type().Row.Fields {
		if _, spelled := record.(*plan.Row); i > 0 && !spelled {
			var err error
			if record, err = s.again(record); err != nil {
				return nil, err
			}
		}
		columns = append(columns, &column{name: f.Name, expr: field(record, i)})
	}
	return columns, nil
}

// field selects a record's field. That of a spelled-out record gets its modifier back.
func field(record plan.Expr, index int) plan.Expr {
	if row, ok := record.(*plan.Row); ok {
		if written := asWritten(row.Fields[index]); written.Type().OID == row.Fields[index].Type().OID {
			return written
		}
		return row.Fields[index]
	}
	return &plan.Field{Arg: record, Index: index}
}
