package mysql

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

var functions = sqlgen.NewTable(integerRows(), timeRows(), textRows, otherRows)

// fitted makes a bigint fail where a narrower type would overflow, by moving it to each end of the range and back.
func fitted(sql string, t types.OID) string {
	if t == types.Int8 {
		return sql
	}
	return fmt.Sprintf("(%s + %d - %[2]d - %[2]d + %[2]d)", sql, math.MaxInt64-(int64(1)<<(types.IntegerBits(t)-1)-1))
}

func integerIn(n int, least, most int64) sqlgen.Guard {
	return sqlgen.ConstantWhere(n, func(v int64) bool { return v >= least && v <= most })
}

func integerRows() (rows []sqlgen.Row) {
	// The server's answer to a division by zero is NULL.
	divisor := sqlgen.ConstantWhere(2, func(n int64) bool { return n != 0 && n != -1 })
	integers := []types.OID{types.Int2, types.Int4, types.Int8}
	for l, left := range integers {
		for r, right := range integers {
			args, result := "("+left.Name()+","+right.Name()+")", integers[max(l, r)]
			difference, product := "($1 - $2)", "($1 * $2)"
			if result == types.Int8 { // MySQL takes a product that is the least bigint for an overflow
				product = "($1 * 1.0 * $2 DIV 1)"
			}
			if right == types.Int8 { // the server misses the overflow of 0 less the least bigint
				difference = "IF($1 = 0, $2 * -1, $1 - $2)"
			}
			rows = append(rows,
				sqlgen.Row{Sig: "+" + args, Render: fitted("($1 + $2)", result)},
				sqlgen.Row{Sig: "-" + args, Render: fitted(difference, result)},
				sqlgen.Row{Sig: "*" + args, Render: fitted(product, result)},
				sqlgen.Row{Sig: "/" + args, Guard: divisor, Render: "($1 DIV $2)"})
		}
		one, two := "("+left.Name()+")", "("+left.Name()+","+left.Name()+")"
		rows = append(rows,
			sqlgen.Row{Sig: "-" + one, Render: fitted("($1 * -1)", left)},
			sqlgen.Row{Sig: "abs" + one, Render: fitted("ABS($1)", left)},
			sqlgen.Row{Sig: "%" + two, Guard: divisor, Render: "($1 % $2)"},
			sqlgen.Row{Sig: "mod" + two, Guard: divisor, Render: "($1 % $2)"})
	}
	return rows
}

var dateFields = map[string]string{
	"year": "YEAR($2)", "quarter": "QUARTER($2)", "month": "MONTH($2)", "day": "DAY($2)",
	"doy": "DAYOFYEAR($2)", "dow": "DAYOFWEEK($2) - 1", "isodow": "WEEKDAY($2) + 1", "hour": "HOUR($2)", "minute": "MINUTE($2)",
}

var truncations = map[string]string{
	"year": "%Y-01-01", "month": "%Y-%m-01", "day": "%Y-%m-%d", "hour": "%Y-%m-%d %H:00:00", "minute": "%Y-%m-%d %H:%i:00",
}

// timeRows are for a client in UTC where the type has a zone, since the server may have no zone tables.
func timeRows() (rows []sqlgen.Row) {
	for _, t := range []string{"date", "timestamp", "timestamptz"} {
		unit := func(word string) sqlgen.Guard {
			if t == "timestamptz" {
				return sqlgen.All(sqlgen.WordIn(1, word), sqlgen.InUTC)
			}
			return sqlgen.WordIn(1, word)
		}
		for field, sql := range dateFields {
			if t != "date" || field != "hour" && field != "minute" {
				rows = append(rows,
					sqlgen.Row{Sig: "extract(text," + t + ")", Guard: unit(field), Render: "CAST(" + sql + " AS SIGNED)"},
					sqlgen.Row{Sig: "date_part(text," + t + ")", Guard: unit(field), Render: "((" + sql + ") * 1e0)"})
			}
		}
		for field, format := range truncations {
			if t != "date" {
				rows = append(rows, sqlgen.Row{Sig: "date_trunc(text," + t + ")", Guard: unit(field), Render: "CAST(DATE_FORMAT($2, '" + format + "') AS DATETIME)"})
			}
		}
	}
	return rows
}

// A pattern that ends in its escape character is an error in PostgreSQL.
var wholePattern = sqlgen.ConstantWhere(2, func(pattern string) bool { return !strings.HasSuffix(pattern, `\`) })

// shortText keeps a result below max_allowed_packet, past which the server makes it NULL.
func shortText(_ *types.Env, args []sqlgen.Value) bool {
	return !slices.ContainsFunc(args, func(v sqlgen.Value) bool { return noteOf(v).length == 0 || noteOf(v).length > math.MaxUint16 })
}

// Letter case is absent, because the servers' tables of it are not those of C.UTF-8.
var textRows = []sqlgen.Row{
	{Sig: "~~(text,text)", Guard: wholePattern, Render: "($1 LIKE $2)"},
	{Sig: "!~~(text,text)", Guard: wholePattern, Render: "($1 NOT LIKE $2)"},
	{Sig: "||(text,text)", Guard: shortText, Render: "CONCAT($1, $2)"},
	{Sig: "length(text)", Render: "CHAR_LENGTH($1)"},
	{Sig: "length(bpchar)", Render: "CHAR_LENGTH($1)"},
	{Sig: "char_length(text)", Render: "CHAR_LENGTH($1)"},
	{Sig: "octet_length(text)", Render: "LENGTH($1)"},
	{Sig: "strpos(text,text)", Render: "LOCATE($2, $1)"},
	{Sig: "position(text,text)", Render: "LOCATE($2, $1)"},
	{Sig: "starts_with(text,text)", Render: "(LOCATE($2, $1) = 1)"},
	{Sig: "btrim(text)", Render: "TRIM($1)"},
	{Sig: "ltrim(text)", Render: "LTRIM($1)"},
	{Sig: "rtrim(text)", Render: "RTRIM($1)"},
	{Sig: "left(text,int4)", Guard: integerIn(2, 0, math.MaxUint16), Render: "LEFT($1, $2)"},
	{Sig: "right(text,int4)", Guard: integerIn(2, 0, math.MaxUint16), Render: "RIGHT($1, $2)"},
	{Sig: "substr(text,int4)", Guard: integerIn(2, 1, math.MaxUint16), Render: "SUBSTRING($1, $2)"},
	{Sig: "substring(text,int4)", Guard: integerIn(2, 1, math.MaxUint16), Render: "SUBSTRING($1, $2)"},
	{Sig: "substr(text,int4,int4)", Guard: slice, Render: "SUBSTRING($1, $2, $3)"},
	{Sig: "substring(text,int4,int4)", Guard: slice, Render: "SUBSTRING($1, $2, $3)"},
}

var slice = sqlgen.All(integerIn(2, 1, math.MaxUint16), integerIn(3, 0, math.MaxUint16))

var otherRows = []sqlgen.Row{
	{Sig: "-(date,date)", Render: "DATEDIFF($1, $2)"},
	{Sig: "+(float8,float8)", Render: "($1 + $2)"},
	{Sig: "-(float8,float8)", Render: "($1 - $2)"},
	// PostgreSQL refuses a product that underflows.
	{Sig: "*(float8,float8)", Render: "IF(9223372036854775807 + ($1 * $2 = 0 AND $1 <> 0 AND $2 <> 0), $1 * $2, NULL)"},
	{Sig: "abs(float8)", Render: "ABS($1)"},
	{Sig: "+(numeric,numeric)", Render: "($1 + $2)"},
	{Sig: "-(numeric,numeric)", Render: "($1 - $2)"},
	{Sig: "*(numeric,numeric)", Render: "($1 * $2)"},
	{Sig: "-(numeric)", Render: "(0 - $1)"},
	{Sig: "abs(numeric)", Render: "ABS($1)"},
	{Sig: "round(numeric)", Render: "ROUND($1)"},
	{Sig: "round(numeric,int4)", Guard: integerIn(2, 0, maxScale), Render: "ROUND($1, $2)"},
}

func (d *dialect) call(w *sqlgen.Writer, e *plan.Call) (sqlgen.Value, error) {
	if e.Func.Sig == plan.NullIf.Sig && plan.Args(e.Args[0]) == nil && e.Args[0].Type().OID == e.Args[1].Type().OID {
		equal := &plan.Compare{Op: plan.Eq, Left: e.Args[0], Right: e.Args[1]}
		return w.Expr(&plan.Case{Whens: []plan.When{{Cond: equal, Then: plan.Null(e.T)}}, Else: e.Args[0], T: e.T})
	}
	if e.Func.Sig == "*(float8,float8)" && !d.zeroUnsigned {
		return sqlgen.Value{}, fdw.Refuse("the source drops the sign of a product of zero")
	}
	args, err := operands(w, e.Args)
	if err != nil {
		return sqlgen.Value{}, err
	}
	v := sqlgen.Value{Type: e.T}
	if e.T.OID == types.Text {
		v.Note = note{length: resultLength(e, args)}
	}
	for i := range args {
		args[i] = asDecimal(signed(args[i]))
	}
	if v.SQL, err = functions.Render(d.env, e.Func.Sig, args); err == nil && e.T.OID == types.Numeric {
		v.Type, err = resultDigits(e.Func.Name, args)
	}
	return v, err
}

// asDecimal keeps the server from computing a whole numeric as a bigint, which may overflow.
func asDecimal(v sqlgen.Value) sqlgen.Value {
	if whole, scale := digits(v.Type); v.Type.OID == types.Numeric && scale == 0 && !noteOf(v).literal {
		v.SQL = fmt.Sprintf("CAST(%s AS DECIMAL(%d))", v.SQL, max(whole, 1))
	}
	return v
}

func resultLength(e *plan.Call, args []sqlgen.Value) (length int) {
	if name := e.Func.Name; name == "left" || name == "right" || len(args) == 3 {
		count, _ := args[len(args)-1].Constant()
		n, _ := count.(int64)
		return int(n) + 1
	}
	for _, arg := range args {
		if isText(arg.Type) {
			length += noteOf(arg).length
		}
	}
	return length
}

// resultDigits gives the type of a numeric function's result. Its scale is PostgreSQL's.
func resultDigits(name string, args []sqlgen.Value) (types.Type, error) {
	whole, scale := digits(args[0].Type)
	whole2, scale2 := digits(args[len(args)-1].Type)
	switch name {
	case "extract":
		return decimalType(4, 0)
	case "*":
		return decimalType(whole+whole2, scale+scale2)
	case "round":
		places, _ := args[len(args)-1].Constant()
		n, _ := places.(int64)
		return decimalType(whole+1, int(n))
	}
	return decimalType(max(whole, whole2)+1, max(scale, scale2))
}

func (d *dialect) cast(w *sqlgen.Writer, e *plan.Cast) (sqlgen.Value, error) {
	args, err := operands(w, []plan.Expr{e.Arg})
	if err != nil {
		return sqlgen.Value{}, err
	}
	arg := args[0]
	from, to := arg.Type.OID, e.T.OID
	instant := func(t types.OID) bool { return t == types.Timestamp || t == types.TimestampTZ }
	zoned := from == types.TimestampTZ || to == types.TimestampTZ
	v := sqlgen.Value{Type: e.T}
	switch {
	case e.T.Mod != types.NoMod || zoned && !d.env.InUTC():
	case from == types.Numeric && to == types.Numeric:
		return arg, nil
	case from.IsInteger() && to == types.Numeric:
		v.SQL, v.Note = arg.SQL, arg.Note
		v.Type, err = decimalType(digits(arg.Type))
	case from == to || slices.Contains(wider[from], to):
		v.SQL, v.Note = arg.SQL, arg.Note
	case from.IsInteger() && to.IsInteger():
		v.SQL = fitted(signed(arg).SQL, to)
	case from == types.Bool && to == types.Int4:
		v.SQL, v.Note = arg.SQL, note{literal: noteOf(arg).literal}
	case (from.IsInteger() || from == types.Numeric) && to == types.Float8:
		v.SQL = "(" + arg.SQL + " * 1e0)"
	case from.IsInteger() && isText(e.T):
		v.SQL, v.Note = "CAST("+signed(arg).SQL+" AS CHAR)", note{length: 20}
	case instant(from) && to == types.Date:
		v.SQL = "CAST(" + arg.SQL + " AS DATE)"
	case from == types.Date && instant(to):
		v.SQL = "CAST(" + arg.SQL + " AS DATETIME)"
	}
	if v.SQL == "" {
		return v, fdw.Refuse("the source has no exact cast from %s to %s", arg.Type.Bare(), e.T)
	}
	return v, err
}
