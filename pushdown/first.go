package pushdown

import (
	"math"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

// tellFirst tells a fdw.Ranker how few of its rows a local sort and limit will keep. Only
// projections may lie in between: a filter would drop some of the rows that were counted.
func tellFirst(limit *plan.Limit) {
	count, offset, known := limitOf(limit)
	input := limit.Input
	for project, ok := input.(*plan.Project); ok; project, ok = input.(*plan.Project) {
		input = project.Input
	}
	sort, ok := input.(*plan.Sort)
	if !ok || !known || count > math.MaxInt64-offset || len(sort.Keys) == 0 {
		return
	}
	key := sort.Keys[0]
	input = sort.Input
	for project, ok := input.(*plan.Project); ok; project, ok = input.(*plan.Project) {
		input, key.Expr = project.Input, plan.Substitute(key.Expr, definitions(project.Items))
	}
	if fragment, ok := input.(*fdw.Fragment); ok {
		if ranker, ok := remoteOf(fragment).query.(fdw.Ranker); ok {
			ranker.First(key, count+offset)
		}
	}
}
