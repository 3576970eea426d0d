package engine

import (
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw/sqlgen"
)

// native holds the common signatures that DuckDB computes exactly, and faster than
// a call into Go. Where a guard fails, the kernel runs.
var native = sqlgen.NewTable(integerRows(), momentRows("date", sqlgen.All()),
	momentRows("timestamp", sqlgen.All(), clockFields...), momentRows("timestamptz", sqlgen.InUTC, clockFields...), []sqlgen.Row{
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

// The whole fields of dates and times that DuckDB has under the same names, and
// that are NULL for infinity in both systems.
var (
	dateFields  = []string{"quarter", "month", "week", "day", "doy", "dow", "isodow"}
	clockFields = []string{"hour", "minute"}
)

func momentRows(name string, zone sqlgen.Guard, fields ...string) []sqlgen.Row {
	rows := []sqlgen.Row{{Sig: "isfinite(" + name + ")", Render: "isfinite($1)"}}
	add := func(field, render string) {
		rows = append(rows, sqlgen.Row{Sig: "date_part(text," + name + ")", Guard: sqlgen.All(sqlgen.WordIn(1, field), zone), Render: render})
	}
	for _, field := range slices.Concat(dateFields, fields) {
		add(field, "date_part('"+field+"', $2)")
	}
	// DuckDB counts 1 BC as year 0.
	add("year", "CASE WHEN year($2) > 0 THEN year($2) WHEN isfinite($2) THEN year($2) - 1 ELSE sign(($2 > DATE '2000-01-01')::INT - 0.5) * 'inf'::DOUBLE END")
	return rows
}
