package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// tableFunction is one function in FROM.
type tableFunction struct {
	node       *pg.Node
	definition []*pg.Node // the column definition list

	name, outName string
	value         plan.Expr
	returnsSet    bool
}

func (s *scope) functionItem(n *pg.RangeFunction) (*fromItem, error) {
	defer s.enter(inFunction)()
	functions, err := s.listFunctions(n)
	if err != nil {
		return nil, err
	}
	for _, f := range functions {
		if err := s.bindTableFunction(f); err != nil {
			return nil, err
		}
	}
	node, err := s.produce(functions, n.Ordinality)
	if err != nil {
		return nil, err
	}
	var columns []*column
	outputs := node.Output()
	for i, f := range functions {
		switch {
		case outputs[i].T.OID == types.Record:
			for j, part := range outputs[i].T.Row.Fields {
				columns = append(columns, &column{name: part.Name, expr: field(outputs[i], j)})
			}
		case f.outName != "":
			columns = append(columns, &column{name: f.outName, expr: outputs[i]})
		case len(functions) == 1 && n.Alias != nil:
			columns = append(columns, &column{name: n.Alias.Aliasname, expr: outputs[i]})
		default:
			columns = append(columns, &column{name: f.name, expr: outputs[i]})
		}
	}
	if n.Ordinality {
		columns = append(columns, &column{name: "ordinality", expr: outputs[len(functions)]})
	}
	q := s.project(node, columns)
	scalar := len(outputs) == 1 && outputs[0].T.OID != types.Record
	return s.newItem(q.node, &relation{name: functions[0].name, columns: q.columns, scalar: scalar}, n.Alias)
}

// listFunctions flattens ROWS FROM, and unnest(a, b) into one unnest for each array.
func (b *binder) listFunctions(n *pg.RangeFunction) ([]*tableFunction, error) {
	var functions []*tableFunction
	for _, entry := range n.Functions {
		pair := entry.GetList().Items
		f := &tableFunction{node: pair[0], definition: pair[1].GetList().GetItems()}
		call := f.node.GetFuncCall()
		if len(call.GetArgs()) < 2 || dotted(identifiers(call.Funcname)...) != "unnest" || f.definition != nil ||
			call.FuncVariadic || aggregateSyntax(call) != "" {
			functions = append(functions, f)
			continue
		}
		for _, arg := range call.Args {
			functions = append(functions, &tableFunction{node: pg.MakeFuncCallNode(call.Funcname, []*pg.Node{arg}, call.Location)})
		}
	}
	if n.Coldeflist != nil {
		if len(functions) > 1 || functions[0].definition != nil || n.Ordinality {
			return nil, b.errorAt(start(n.Coldeflist[0]), pgerrcode.SyntaxError, "a column definition list cannot be used here").
				WithHint("Put a separate column definition list for each function inside ROWS FROM().")
		}
		functions[0].definition = n.Coldeflist
	}
	return functions, nil
}

func (s *scope) bindTableFunction(f *tableFunction) (err error) {
	sets, declared := len(s.setCalls), (*pgdef.Function)(nil)
	if call := f.node.GetFuncCall(); call != nil {
		f.value, declared, err = s.call(call)
	} else {
		f.value, err = s.value(f.node)
	}
	if err != nil {
		return err
	}
	if len(s.setCalls) > sets {
		return s.errorAt(s.setCalls[sets], pgerrcode.FeatureNotSupported, "set-returning functions must appear at top level of FROM")
	}
	f.name = s.resultName(f.node)
	if declared != nil {
		f.returnsSet = declared.ReturnsSet
		if len(declared.Out) == 1 {
			f.outName = declared.Out[0].Name
		}
	}
	t := f.value.Type()
	switch {
	case f.definition == nil && t.OID == types.Record && t.Row == nil:
		return s.errorAt(start(f.node), pgerrcode.SyntaxError, `a column definition list is required for functions returning "record"`)
	case f.definition == nil:
		return nil
	case t.OID != types.Record || declared == nil:
		return s.errorAt(start(f.definition[0]), pgerrcode.SyntaxError,
			`a column definition list is only allowed for functions returning "record"`)
	case declared.Out != nil:
		return s.errorAt(start(f.definition[0]), pgerrcode.SyntaxError,
			"a column definition list is redundant for a function with OUT parameters")
	}
	defined, err := s.definedRecord(f.definition)
	if err != nil {
		return err
	}
	if t.Row != nil && !sameShape(t, defined) {
		return types.Errorf(pgerrcode.DatatypeMismatch, "function return row and query-specified return row do not match")
	}
	if t.Row != nil {
		for i := range defined.Row.Fields {
			defined.Row.Fields[i].Type = t.Row.Fields[i].Type
		}
	}
	f.value.(*plan.Call).T = defined
	return nil
}

func (b *binder) definedRecord(definition []*pg.Node) (types.Type, error) {
	var fields []types.Field
	for _, node := range definition {
		def := node.GetColumnDef()
		if slices.ContainsFunc(fields, func(f types.Field) bool { return f.Name == def.Colname }) {
			return types.Type{}, types.Errorf(pgerrcode.DuplicateColumn, `column name "%s" specified more than once`, def.Colname)
		}
		t, err := b.typeOf(def.TypeName)
		if err != nil {
			return t, err
		}
		if def.CollClause != nil || isRecord(t) {
			return t, b.unsupported(def.Location, "a collation or a record in a column definition list")
		}
		fields = append(fields, types.Field{Name: def.Colname, Type: t})
	}
	return types.RecordOf(fields...), nil
}

// produce makes the node whose outputs are the functions' values, and then the ordinality.
func (b *binder) produce(functions []*tableFunction, ordinality bool) (plan.Node, error) {
	items := collect(functions, func(f *tableFunction) plan.Item { return b.compute(&column{name: f.name, expr: f.value}) })
	var number *plan.Column
	if ordinality {
		number = b.newColumn("ordinality", bigint)
	}
	if !slices.ContainsFunc(functions, func(f *tableFunction) bool { return f.returnsSet }) {
		if ordinality {
			items = append(items, plan.Item{Column: number, Expr: &plan.Const{T: bigint, Value: int64(1)}})
		}
		return &plan.Project{Input: plan.OneRow(), Items: items}, nil
	}
	for i, f := range functions {
		if f.returnsSet {
			continue
		}
		// Beside sets, a single value is a set of one.
		t := f.value.Type().Bare()
		if t.OID.Array() == 0 {
			return nil, b.unsupported(start(f.node), "a function that returns one %s beside sets in ROWS FROM", typeName(t.OID))
		}
		one := &plan.Array{Elems: []plan.Expr{f.value}, T: types.ArrayOf(t)}
		items[i].Column.T, items[i].Expr = t, &plan.Call{Func: pgdef.FuncBySig("unnest(anyarray)"), Args: []plan.Expr{one}, T: t}
	}
	return &plan.Expand{Input: plan.OneRow(), Calls: items, Ordinality: number}, nil
}
