package engine

import (
	"strings"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

// native holds the common signatures that DuckDB computes exactly, and faster than
// a call into Go. Where a guard fails, the kernel runs.
var native = sqlgen.NewTable(integerRows(), timestampRows("timestamp", nil), timestampRows("timestamptz", sqlgen.InUTC), []sqlgen.Row{
	{Sig: "||(text,text)", Render: "$1 || $2"},
	{Sig: "length(text)", Render: "length($1)"},
	{Sig: "~~(text,text)", Guard: plainPattern, Render: "$1 LIKE $2"},
	{Sig: "!~~(text,text)", Guard: plainPattern, Render: "$1 NOT LIKE $2"},
	{Sig: "substring(text,int4,int4)", Guard: smallPositions, Render: "substring($1, $2, $3)"},
	{Sig: "substr(text,int4,int4)", Guard: smallPositions, Render: "substring($1, $2, $3)"},
})

var (
	// DuckDB's LIKE has no default escape character.
	plainPattern   = sqlgen.ConstantWhere(2, func(p string) bool { return !strings.Contains(p, `\`) })
	smallPositions = sqlgen.All(sqlgen.ConstantWhere(2, smallPositive), sqlgen.ConstantWhere(3, smallPositive))
)

func smallPositive(n int64) bool { return n > 0 && n < 1<<30 }

func integerRows() (rows []sqlgen.Row) {
	// PostgreSQL gives 0 for the least integer modulo -1, where DuckDB overflows.
	notMinusOne := sqlgen.ConstantWhere(2, func(n int64) bool { return n != -1 })
	for _, left := range []string{"int2", "int4", "int8"} {
		for _, right := range []string{"int2", "int4", "int8"} {
			for _, op := range []string{"+", "-", "*", "/"} {
				rows = append(rows, sqlgen.Row{Sig: op + "(" + left + "," + right + ")", Render: "$1 " + op + " $2"})
			}
		}
		rows = append(rows, sqlgen.Row{Sig: "%(" + left + "," + left + ")", Guard: notMinusOne, Render: "$1 % $2"})
	}
	return rows
}

// timestampRows has the fields that are NULL for an infinite timestamp in both systems.
func timestampRows(name string, zone sqlgen.Guard) (rows []sqlgen.Row) {
	for _, field := range []string{"quarter", "month", "day", "hour", "minute"} {
		guard := sqlgen.WordIn(1, field)
		if zone != nil {
			guard = sqlgen.All(guard, zone)
		}
		rows = append(rows, sqlgen.Row{Sig: "extract(text," + name + ")", Guard: guard, Render: field + "($2)"})
	}
	return rows
}

// nativeResult is the type of a native rendering. Its only numerics are small fields of dates.
func nativeResult(e *plan.Call) types.Type {
	if e.T.OID == types.Numeric {
		return types.NumericOf(2, 0)
	}
	return e.T
}
