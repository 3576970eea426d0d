package plan

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/pgweave/pgweave/fdw/types"
)

// describedItems bounds the lists that Describe prints.
const describedItems = 10

// Describe writes an expression for people to read, in plans and reasons.
func Describe(expr Expr) string {
	switch e := expr.(type) {
	case *Column:
		return e.Name
	case *Const:
		return describeConst(e)
	case *Param:
		return fmt.Sprint("$", e.Index+1)
	case *Call:
		return describeCall(e)
	case *Cast:
		return Describe(e.Arg) + "::" + e.T.OID.SQLName()
	case *Compare:
		return "(" + Describe(e.Left) + " " + string(e.Op) + " " + Describe(e.Right) + ")"
	case *And:
		return "(" + DescribeList(e.Args, " AND ") + ")"
	case *Or:
		return "(" + DescribeList(e.Args, " OR ") + ")"
	case *Not:
		return "(NOT " + Describe(e.Arg) + ")"
	case *IsNull:
		return "(" + Describe(e.Arg) + " IS NULL)"
	case *In:
		return "(" + Describe(e.Arg) + " IN (" + DescribeList(e.List, ", ") + "))"
	case *Case:
		arms := mapSlice(e.Whens, func(w When) string { return " WHEN " + Describe(w.Cond) + " THEN " + Describe(w.Then) })
		return "CASE" + strings.Join(arms, "") + " ELSE " + Describe(e.Else) + " END"
	case *Coalesce:
		return "COALESCE(" + DescribeList(e.Args, ", ") + ")"
	case *Array:
		return "ARRAY[" + DescribeList(e.Elems, ", ") + "]"
	case *Row:
		return "ROW(" + DescribeList(e.Fields, ", ") + ")"
	case *Field:
		return "(" + Describe(e.Arg) + ")." + e.Arg.Type().Row.Fields[e.Index].Name
	case *AnyElement:
		return "ANY (" + Describe(e.Test) + " over " + Describe(e.Array) + ")"
	}
	return "(subquery)"
}

// DescribeList joins the descriptions of the first few expressions.
func DescribeList(exprs []Expr, separator string) string {
	text := strings.Join(mapSlice(exprs[:min(len(exprs), describedItems)], Describe), separator)
	if len(exprs) > describedItems {
		text += fmt.Sprintf("%s... %d more", separator, len(exprs)-describedItems)
	}
	return text
}

func describeCall(e *Call) string {
	name := e.Func.Name
	switch {
	case strings.ContainsFunc(name, unicode.IsLetter):
		return name + "(" + DescribeList(e.Args, ", ") + ")"
	case len(e.Args) == 1:
		return "(" + name + Describe(e.Args[0]) + ")"
	}
	return "(" + DescribeList(e.Args, " "+name+" ") + ")"
}

func describeConst(e *Const) string {
	switch v := e.Value.(type) {
	case nil:
		return "NULL"
	case bool, int64:
		return fmt.Sprint(v)
	}
	text := types.FormatText(types.DefaultEnv(), e.T, e.Value)
	if e.T.OID == types.Numeric || e.T.OID == types.Float8 || e.T.OID == types.Float4 {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
