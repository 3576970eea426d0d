package sqlfront

import (
	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// sample binds TABLESAMPLE. Sources have no common notion of a block, so SYSTEM samples rows too.
func (s *scope) sample(sample *pg.RangeTableSample, before namespace) (*fromItem, error) {
	name := sample.Relation.GetRangeVar()
	item, err := s.namedItem(name)
	if err != nil {
		return nil, err
	}
	if table := item.relations[0].table; table == nil || table.View != nil {
		return nil, s.errorAt(name.Location, pgerrcode.FeatureNotSupported,
			"TABLESAMPLE clause can only be applied to tables and materialized views")
	}
	if err := s.checkSampleMethod(sample); err != nil {
		return nil, err
	}
	s.visible = before
	percent, err := s.typedArgument(sample.Args[0], types.Float4, "TABLESAMPLE")
	if err != nil {
		return nil, err
	}
	float8 := types.Float8.Type()
	draw := &plan.Call{Func: pgdef.FuncBySig("random()"), T: float8}
	share := &plan.Call{Func: plan.SampleShare, Args: []plan.Expr{percent, &plan.Const{T: float8, Value: 0.0}}, T: float8}
	if sample.Repeatable != nil {
		if share.Args[1], err = s.typedArgument(sample.Repeatable, types.Float8, "REPEATABLE"); err != nil {
			return nil, err
		}
		draw.Func, draw.Args = plan.SampleRow, []plan.Expr{rowOf(shown(item.columns)), share.Args[1]}
	}
	if plan.HasSubquery(share) || plan.IsVolatile(share) {
		return nil, s.unsupported(sample.Location, "a subquery or a volatile function in TABLESAMPLE")
	}
	item.node = &plan.Filter{Input: item.node, Cond: &plan.Compare{Op: plan.Lt, Left: draw, Right: share}}
	return item, nil
}

func (b *binder) checkSampleMethod(sample *pg.RangeTableSample) error {
	schema, method, err := b.qualifiedName(sample.Method, sample.Location)
	switch {
	case err != nil:
		return err
	case !builtIn(schema) || method != "system" && method != "bernoulli":
		return b.errorAt(sample.Location, pgerrcode.UndefinedObject, "tablesample method %s does not exist", dotted(schema, method))
	case len(sample.Args) != 1:
		return b.errorAt(sample.Location, pgerrcode.InvalidTablesampleArgument,
			"tablesample method %s requires 1 argument, not %d", method, len(sample.Args))
	}
	return nil
}
