package query

import (
	"context"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// find hands a lookup straight to a source that remembers how to run it, since planning
// would take a quarter of its time. It gives neither rows nor an error for any other query.
func find(ctx context.Context, req Request) (fdw.Reader, error) {
	if !req.Pushdown || len(req.Params) != 1 || req.Params[0] == nil {
		return nil, nil
	}
	table := lookedUp(req.Query.Root)
	if table == nil {
		return nil, nil
	}
	source, err := req.Sources(ctx, table)
	if finder, ok := source.(fdw.Finder); ok && err == nil {
		return fdw.Watch(ctx, table.Server, func(ctx context.Context) (fdw.Reader, error) {
			return finder.Find(ctx, req.Env, req.Query.Root, req.Params[0])
		})
	}
	return nil, err
}

// lookedUp gives the table of SELECT columns FROM table WHERE column = $1.
func lookedUp(root plan.Node) *plan.Table {
	project, ok := root.(*plan.Project)
	if !ok || len(project.Items) == 0 {
		return nil
	}
	for _, item := range project.Items {
		if !is[*plan.Column](item.Expr) {
			return nil
		}
	}
	filter, ok := project.Input.(*plan.Filter)
	if !ok {
		return nil
	}
	scan, _ := filter.Input.(*plan.Scan)
	test, _ := filter.Cond.(*plan.Compare)
	if scan == nil || test == nil || test.Op != plan.Eq || !is[*plan.Column](unwidened(test.Left)) || !is[*plan.Param](unwidened(test.Right)) {
		return nil
	}
	return scan.Table
}

func is[T plan.Expr](e plan.Expr) bool {
	_, ok := e.(T)
	return ok
}

// unwidened looks through a cast that changes no value.
func unwidened(e plan.Expr) plan.Expr {
	cast, ok := e.(*plan.Cast)
	if !ok {
		return e
	}
	from, to := cast.Arg.Type().OID, cast.T.OID
	if from == types.Varchar && to == types.Text || from == types.Int4 && to == types.Int8 && is[*plan.Param](cast.Arg) {
		return cast.Arg
	}
	return e
}
