package sqlfront

import (
	"slices"
	"strconv"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

var setKinds = map[pg.SetOperation]plan.SetKind{
	pg.SetOperation_SETOP_UNION: plan.Union, pg.SetOperation_SETOP_INTERSECT: plan.Intersect, pg.SetOperation_SETOP_EXCEPT: plan.Except,
}

func (s *scope) setOperation(stmt *pg.SelectStmt) (*query, error) {
	left, err := s.query(stmt.Larg, literalsWait)
	if err != nil {
		return nil, err
	}
	right, err := s.query(stmt.Rarg, literalsWait)
	if err != nil {
		return nil, err
	}
	return s.combine(stmt, left, right)
}

func (b *binder) combine(stmt *pg.SelectStmt, left, right *query) (*query, error) {
	node := &plan.SetOp{Kind: setKinds[stmt.Op], All: stmt.All}
	if len(left.columns) != len(right.columns) {
		at := nowhere
		if len(right.columns) > 0 {
			at = b.locate(right.columns[0].expr)
		}
		return nil, b.errorAt(at, pgerrcode.SyntaxError, "each %s query must have the same number of columns", node.Kind)
	}
	q := &query{node: node}
	var lefts, rights []plan.Expr
	for i, c := range left.columns {
		both, t, err := b.unify(string(node.Kind), []plan.Expr{c.expr, right.columns[i].expr})
		if err == nil && (node.Kind != plan.Union || !node.All) {
			err = b.checkEquality(both...)
		}
		if err != nil {
			return nil, err
		}
		output := b.newColumn(c.name, t)
		b.derive(output, both[1])
		b.derive(output, both[0])
		lefts, rights = append(lefts, both[0]), append(rights, both[1])
		node.Columns, q.columns = append(node.Columns, output), append(q.columns, &column{name: c.name, expr: output})
	}
	node.Left, node.Right = b.yielding(left, lefts), b.yielding(right, rights)
	return q, nil
}

// yielding returns q's plan with exprs in place of its columns.
func (b *binder) yielding(q *query, exprs []plan.Expr) plan.Node {
	if slices.Equal(exprs, exprsOf(q.columns)) {
		return q.node
	}
	columns := make([]*column, len(exprs))
	for i, e := range exprs {
		columns[i] = &column{name: q.columns[i].name, expr: e}
	}
	return b.project(q.node, columns).node
}

func (s *scope) values(stmt *pg.SelectStmt) (*query, error) {
	rows, err := s.valueRows(stmt.ValuesLists, s.listItem)
	if err != nil {
		return nil, err
	}
	node := &plan.Values{Rows: rows}
	q := &query{node: node}
	for i := range rows[0] {
		cells, t, err := s.unify("VALUES", collect(rows, func(row []plan.Expr) plan.Expr { return row[i] }))
		if err != nil {
			return nil, err
		}
		output := s.newColumn("column"+strconv.Itoa(i+1), t)
		for j, cell := range slices.Backward(cells) {
			rows[j][i] = cell
			s.derive(output, cell)
		}
		node.Columns, q.columns = append(node.Columns, output), append(q.columns, &column{name: output.Name, expr: output})
	}
	return q, nil
}

func (s *scope) valueRows(lists []*pg.Node, bind func(*pg.Node) ([]*column, error)) ([][]plan.Expr, error) {
	s.clause = inValues
	rows := make([][]plan.Expr, len(lists))
	for i, list := range lists {
		items, err := each(list.GetList().Items, bind)
		if err != nil {
			return nil, err
		}
		if rows[i] = exprsOf(slices.Concat(items...)); len(rows[i]) != len(rows[0]) {
			return nil, s.errorAt(start(list), pgerrcode.SyntaxError, "VALUES lists must all be the same length")
		}
	}
	if len(rows[0]) > maxColumns {
		return nil, types.Errorf(pgerrcode.TooManyColumns, "target lists can have at most %d entries", maxColumns)
	}
	return rows, nil
}
