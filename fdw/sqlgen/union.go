package sqlgen

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

// rows writes VALUES as a UNION ALL, which every target reads the same way.
func (w *Writer) rows(n *plan.Values) (*block, error) {
	rows := n.Rows
	if len(rows) == 0 {
		rows = [][]plan.Expr{nil}
		for _, c := range n.Columns {
			rows[0] = append(rows[0], plan.Null(c.T))
		}
	}
	arms := make([]arm, len(rows))
	for i, row := range rows {
		values, err := w.Exprs(row)
		if err != nil {
			return nil, err
		}
		arms[i] = arm{&block{}, values}
	}
	if len(n.Rows) == 0 {
		arms[0].limit = "LIMIT 0"
	}
	if len(n.Rows) == 1 && len(n.Columns) == 0 {
		return &block{}, nil
	}
	return w.combine(arms, "UNION ALL", n.Columns)
}

// arm is one SELECT of a set operation.
type arm struct {
	*block
	values []Value
}

func (w *Writer) arm(node plan.Node) (arm, error) {
	b, err := w.node(node)
	if err != nil {
		return arm{}, err
	}
	if b.order != "" || b.limit != "" || b.pinned {
		b = w.nest(b, node.Output())
	}
	return arm{b, w.values(node.Output())}, nil
}

func (w *Writer) arms(n *plan.SetOp) ([]arm, error) {
	var arms []arm
	for _, side := range []plan.Node{n.Left, n.Right} {
		// A long chain of UNION ALL stays flat, since targets limit nesting.
		if inner, ok := side.(*plan.SetOp); ok && isUnionAll(n) && isUnionAll(inner) {
			more, err := w.arms(inner)
			if err != nil {
				return nil, err
			}
			arms = append(arms, more...)
			continue
		}
		next, err := w.arm(side)
		if err != nil {
			return nil, err
		}
		arms = append(arms, next)
	}
	return arms, nil
}

func isUnionAll(n *plan.SetOp) bool { return n.Kind == plan.Union && n.All }

func operator(n *plan.SetOp) string {
	if n.All {
		return string(n.Kind) + " ALL"
	}
	return string(n.Kind)
}

func (w *Writer) setOp(n *plan.SetOp) (*block, error) {
	if !isUnionAll(n) && !w.features.SetOps {
		return nil, fdw.Refuse("the source has no exact %s", operator(n))
	}
	arms, err := w.arms(n)
	if err != nil {
		return nil, err
	}
	return w.combine(arms, operator(n), n.Columns)
}

func (w *Writer) combine(arms []arm, operator string, columns []*plan.Column) (*block, error) {
	if err := w.align(arms, operator); err != nil {
		return nil, err
	}
	return w.derived("("+printArms(arms, operator, columns)+")", columns, arms[0].values), nil
}

// align gives each column one representation in all the arms.
func (w *Writer) align(arms []arm, operator string) error {
	for i := range arms[0].values {
		column := make([]Value, len(arms))
		for a := range arms {
			column[a] = arms[a].values[i]
		}
		column, err := w.dialect.Merge(column)
		if err == nil && operator != "UNION ALL" {
			column, err = w.ownKeys(column, operator)
		}
		if err != nil {
			return err
		}
		for a := range arms {
			arms[a].values[i] = Value{SQL: column[a].SQL, Type: column[a].Type}
		}
	}
	return nil
}

func printArms(arms []arm, operator string, columns []*plan.Column) string {
	selects := make([]string, len(arms))
	for a, arm := range arms {
		selects[a] = arm.print(named(arm.values, columns))
	}
	return strings.Join(selects, " "+operator+" ")
}

// ownKeys gives the values in a form that the target may compare as it is.
func (w *Writer) ownKeys(values []Value, operator string) ([]Value, error) {
	keys, err := w.dialect.Keys(values, false)
	if err == nil && keys[0].Type.OID != values[0].Type.OID {
		err = fdw.Refuse("%s over %s is not exact here", operator, values[0].Type.OID.SQLName())
	}
	return keys, err
}

func cteName(id plan.ColumnID) string { return "w" + strconv.Itoa(int(id)) }

func (w *Writer) with(n *plan.With) (*block, error) {
	if !w.features.With {
		return nil, fdw.Refuse("WITH is not sent to this source")
	}
	if w.ctes == nil {
		w.ctes = map[plan.ColumnID][]Value{}
	}
	write := w.plainCTE
	if n.Recursive {
		write = w.recursiveCTE
	}
	definition, err := write(n)
	if err != nil {
		return nil, err
	}
	b, err := w.node(n.Input)
	if err != nil {
		return nil, err
	}
	if b.order != "" && !w.features.NestedOrder {
		return nil, fdw.Refuse("the source does not keep the order of a subquery")
	}
	output := distinctColumns(n.Output())
	values := w.values(output)
	return w.derived("(WITH "+definition+" "+b.print(named(values, output))+")", output, values), nil
}

// cteColumns names a CTE's columns by position, as its references do.
func cteColumns(count int) []*plan.Column {
	columns := make([]*plan.Column, count)
	for i := range columns {
		columns[i] = &plan.Column{ID: plan.ColumnID(i)}
	}
	return columns
}

func (w *Writer) plainCTE(n *plan.With) (string, error) {
	b, err := w.node(n.Body)
	if err != nil {
		return "", err
	}
	values := w.values(n.Body.Output())
	w.ctes[n.ID] = values
	return cteName(n.ID) + " AS MATERIALIZED (" + b.print(named(values, cteColumns(len(values)))) + ")", nil
}

func (w *Writer) recursiveCTE(n *plan.With) (string, error) {
	union := n.Body.(*plan.SetOp)
	start, err := w.arm(union.Left)
	if err != nil {
		return "", err
	}
	// The step is written before its own representation is known, so the columns
	// take the one that holds every value of their types.
	for i, c := range union.Columns {
		merged, err := w.dialect.Merge([]Value{start.values[i], {Type: c.T}})
		if err != nil {
			return "", err
		}
		start.values[i] = merged[0]
	}
	w.ctes[n.ID] = slices.Clone(start.values)
	step, err := w.arm(union.Right)
	if err != nil {
		return "", err
	}
	arms, using := []arm{start, step}, ""
	if err := w.align(arms, "UNION ALL"); err != nil {
		return "", err
	}
	if !union.All {
		if using, err = w.addKeys(arms); err != nil {
			return "", err
		}
	}
	body := printArms(arms, operator(union), cteColumns(len(arms[0].values)))
	return "RECURSIVE " + cteName(n.ID) + using + " AS (" + body + ")", nil
}

// addKeys makes a recursive UNION compare keys in place of the values that need them.
// It gives the clause that says so, or "" if no value does.
func (w *Writer) addKeys(arms []arm) (string, error) {
	var keys, kept []string
	for i, c := range cteColumns(len(arms[0].values)) {
		pair, err := w.dialect.Keys([]Value{arms[0].values[i], arms[1].values[i]}, false)
		if err != nil {
			return "", err
		}
		if pair[0].Type.OID == arms[0].values[i].Type.OID {
			arms[0].values[i], arms[1].values[i] = pair[0], pair[1]
			keys = append(keys, ColumnName(c))
			continue
		}
		keys = append(keys, ColumnName(&plan.Column{ID: plan.ColumnID(len(arms[0].values))}))
		kept = append(kept, "first("+ColumnName(c)+")")
		arms[0].values, arms[1].values = append(arms[0].values, pair[0]), append(arms[1].values, pair[1])
	}
	switch {
	case kept == nil:
		return "", nil
	case !w.features.RecursionByKey:
		return "", fdw.Refuse("a recursive UNION over these types is not exact here")
	}
	return " USING KEY (" + strings.Join(append(keys, kept...), ", ") + ")", nil
}

func (w *Writer) cteRef(n *plan.CTERef) (*block, error) {
	values, ok := w.ctes[n.ID]
	if !ok {
		return nil, fdw.Refuse("%s is computed locally", n.Name)
	}
	alias := w.Alias()
	for i, name := range cteColumns(len(n.Columns)) {
		w.Bind(n.Columns[i], Value{SQL: alias + "." + ColumnName(name), Type: values[i].Type})
	}
	return &block{from: cteName(n.ID) + " " + alias}, nil
}
