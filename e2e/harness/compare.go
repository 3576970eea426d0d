package harness

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	pg_query "github.com/pganalyze/pg_query_go/v6"
)

// Rules say how alike two answers must be.
type Rules struct {
	// Ordered compares the sequence of rows. With Keys, only those columns must keep
	// their sequence, since rows that tie may come in any order.
	Ordered bool
	Keys    []int
	// Approximate lets floating-point values differ as sums do by the order of addition.
	Approximate bool
}

var summing = regexp.MustCompile(`(?i)\b(sum|avg|stddev\w*|var_\w+|variance|corr|covar_\w+|regr_\w+)\s*\(`)

// RulesFor derives the rules from a query's ORDER BY and aggregates.
func RulesFor(sql string, columns []Column) Rules {
	rules := Rules{Approximate: summing.MatchString(sql)}
	tree, err := pg_query.Parse(sql)
	if err != nil || len(tree.Stmts) != 1 {
		return rules
	}
	query := tree.Stmts[0].Stmt.GetSelectStmt()
	rules.Ordered = query == nil || len(query.SortClause) > 0
	for _, key := range query.GetSortClause() {
		column := outputColumn(tree.Version, key.GetSortBy().Node, query.TargetList, columns)
		if column < 0 {
			rules.Keys = nil
			break
		}
		rules.Keys = append(rules.Keys, column)
	}
	return rules
}

// outputColumn finds the result column that a sort key stands for, or gives -1.
func outputColumn(version int32, key *pg_query.Node, targets []*pg_query.Node, columns []Column) int {
	if position := key.GetAConst().GetIval(); position != nil {
		return int(position.Ival) - 1
	}
	if fields := key.GetColumnRef().GetFields(); len(fields) == 1 {
		if i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == fields[0].GetString_().GetSval() }); i >= 0 {
			return i
		}
	}
	if len(targets) != len(columns) {
		return -1
	}
	text := deparse(version, key)
	return slices.IndexFunc(targets, func(target *pg_query.Node) bool {
		return text != "" && deparse(version, target.GetResTarget().Val) == text
	})
}

func deparse(version int32, expr *pg_query.Node) string {
	query := &pg_query.SelectStmt{TargetList: []*pg_query.Node{pg_query.MakeResTargetNodeWithVal(expr, 0)}, Op: pg_query.SetOperation_SETOP_NONE}
	text, _ := pg_query.Deparse(&pg_query.ParseResult{Version: version, Stmts: []*pg_query.RawStmt{{Stmt: &pg_query.Node{Node: &pg_query.Node_SelectStmt{SelectStmt: query}}}}})
	return text
}

// Compare says how got differs from want, or gives "".
func (rules Rules) Compare(got, want Result) string {
	switch {
	case got.Code() != want.Code():
		return "the SQLSTATEs differ"
	case want.Err != nil:
		return ""
	case !slices.Equal(got.Columns, want.Columns):
		return "the columns differ"
	case slices.EqualFunc(got.Rows, want.Rows, slices.Equal) && got.Tag == want.Tag:
		return ""
	}
	if extra, missing := rules.unmatched(got, want); len(extra)+len(missing) > 0 {
		return fmt.Sprintf("the rows differ\n  extra:%s\n  missing:%s", excerpt(extra), excerpt(missing))
	}
	if got.Tag != want.Tag {
		return "the command tags differ"
	}
	for row := 0; rules.Ordered && row < len(want.Rows); row++ {
		for column := range want.Columns {
			isKey := rules.Keys == nil || slices.Contains(rules.Keys, column)
			if isKey && rules.compareCells(want, got.Rows[row][column], want.Rows[row][column], column) != 0 {
				return fmt.Sprintf("the order differs at row %d: %s, not %s", row+1, got.line(got.Rows[row]), want.line(want.Rows[row]))
			}
		}
	}
	return ""
}

// unmatched compares the rows as multisets.
func (rules Rules) unmatched(got, want Result) (extra, missing []string) {
	compare := func(a, b []string) int {
		for column := range a {
			if order := rules.compareCells(want, a[column], b[column], column); order != 0 {
				return order
			}
		}
		return 0
	}
	a, b := slices.SortedFunc(slices.Values(got.Rows), compare), slices.SortedFunc(slices.Values(want.Rows), compare)
	for len(a)+len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && compare(a[0], b[0]) < 0:
			extra, a = append(extra, got.line(a[0])), a[1:]
		case len(a) == 0 || compare(a[0], b[0]) > 0:
			missing, b = append(missing, want.line(b[0])), b[1:]
		default:
			a, b = a[1:], b[1:]
		}
	}
	return extra, missing
}

func (rules Rules) compareCells(r Result, a, b string, column int) int {
	x, isFloat := r.float(a, column)
	y, bothFloats := r.float(b, column)
	switch {
	case isFloat != bothFloats && isFloat:
		return -1
	case isFloat != bothFloats:
		return 1
	case !isFloat:
		return strings.Compare(a, b)
	case math.IsNaN(x) && math.IsNaN(y): // its bits depend on the processor
		return 0
	}
	tolerance := 1e-9
	if r.Columns[column].OID == pgtype.Float4OID {
		tolerance = 1e-5
	}
	if rules.Approximate && math.Abs(x-y) <= tolerance*max(min(math.Abs(x), math.Abs(y)), 1e-3) && !math.IsInf(x-y, 0) {
		return 0
	}
	return cmp.Or(cmp.Compare(x, y), strings.Compare(a, b))
}
