package translate

import (
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// A function is one signature that MongoDB computes exactly. No row means not pushed.
type function struct {
	guard func(*expression, *plan.Call) bool // nil if it always applies
	// write and faults take arguments that are not NULL.
	write  func(call *plan.Call, args ...any) any
	faults func(call *plan.Call, result any, args ...any) []fault
}

func operator(name string) func(*plan.Call, ...any) any {
	return func(_ *plan.Call, args ...any) any { return op(name, args...) }
}

// argument guards by a constant argument's value.
func argument[T any](at int, test func(T) bool) func(*expression, *plan.Call) bool {
	return func(_ *expression, call *plan.Call) bool {
		value, ok := constantOf[T](call.Args[at])
		return ok && test(value)
	}
}

var functions = func() map[string]function {
	table := map[string]function{
		"abs(float8)":           {write: operator("$abs")},
		"||(text,text)":         {write: operator("$concat")},
		"length(text)":          {write: operator("$strLenCP")},
		"char_length(text)":     {write: operator("$strLenCP")},
		"octet_length(text)":    {write: operator("$strLenBytes")},
		"cardinality(anyarray)": {write: operator("$size")},
		"left(text,int4)": {
			guard: argument(1, func(n int64) bool { return n >= 0 }),
			write: func(_ *plan.Call, v ...any) any { return op("$substrCP", v[0], 0, v[1]) },
		},
		"/(float8,float8)": {
			guard: argument(1, func(n float64) bool { return n != 0 && math.Abs(n) < infinity }),
			write: operator("$divide"), faults: floatFaults,
		},
	}
	for _, name := range []string{"substring", "substr"} {
		table[name+"(text,int4,int4)"] = function{
			guard: func(_ *expression, call *plan.Call) bool {
				start, _ := constantOf[int64](call.Args[1])
				length, ok := constantOf[int64](call.Args[2])
				return ok && start >= 1 && length >= 0
			},
			write: func(_ *plan.Call, v ...any) any { return op("$substrCP", v[0], v[1].(int64)-1, v[2]) },
		}
	}
	addArithmetic(table)
	addCalendar(table)
	return table
}()

func addArithmetic(table map[string]function) {
	// Zero must raise 22012, and the least integer over -1 must raise 22003.
	safeDivisor := argument(1, func(n int64) bool { return n != 0 && n != -1 })
	integers := []string{"int2", "int4", "int8"}
	for symbol, name := range map[string]string{"+": "$add", "-": "$subtract", "*": "$multiply"} {
		table[symbol+"(float8,float8)"] = function{write: operator(name), faults: floatFaults}
		for _, left := range integers {
			for _, right := range integers {
				args := "(" + left + "," + right + ")"
				table[symbol+args] = function{write: operator(name), faults: integerFaults}
				table["%"+args] = function{guard: safeDivisor, write: operator("$mod")}
				table["/"+args] = function{guard: safeDivisor, write: func(_ *plan.Call, v ...any) any {
					return convert(op("$divide", convert(v[0], "decimal"), v[1]), "long")
				}}
			}
		}
	}
}

// integerFaults relies on a long that overflows becoming a double.
func integerFaults(call *plan.Call, result any, _ ...any) []fault {
	low, high := integerRange(call.T.OID)
	return []fault{{
		op("$or", hasType(result, "double"), op("$not", between(result, low, high))),
		types.Errorf(pgerrcode.NumericValueOutOfRange, "%s out of range", call.T.OID.SQLName()),
	}}
}

var (
	errOverflow  = types.Errorf(pgerrcode.NumericValueOutOfRange, "value out of range: overflow")
	errUnderflow = types.Errorf(pgerrcode.NumericValueOutOfRange, "value out of range: underflow")
)

func floatFaults(call *plan.Call, result any, args ...any) []fault {
	becomes := func(size float64) bson.D {
		return op("$and", op("$eq", op("$abs", result), size), op("$ne", op("$abs", args[0]), size), op("$ne", op("$abs", args[1]), size))
	}
	faults := []fault{{becomes(infinity), errOverflow}}
	if name := call.Func.Name; name == "*" || name == "/" {
		faults = append(faults, fault{becomes(0), errUnderflow})
	}
	return faults
}

// inUTC reports whether a type's calendar is MongoDB's. Its zone data may not be pgweave's.
func (p *pipeline) inUTC(oid types.OID) bool {
	return isMoment(oid) && (oid != types.TimestampTZ || p.Env.InUTC())
}

func truncate(moment any, unit string) any {
	return doc("$dateTrunc", doc("date", moment, "unit", unit, "startOfWeek", "monday"))
}

var (
	truncations = []string{"year", "quarter", "month", "week", "day", "hour", "minute", "second"}
	dateParts   = map[string]func(moment any) any{
		// PostgreSQL has no year 0.
		"year": func(m any) any {
			return let(op("$year", m), func(y any) any { return cond(op("$gt", y, 0), y, op("$subtract", y, 1)) })
		},
		"month":  func(m any) any { return op("$month", m) },
		"day":    func(m any) any { return op("$dayOfMonth", m) },
		"dow":    func(m any) any { return op("$subtract", op("$dayOfWeek", m), 1) },
		"hour":   func(m any) any { return op("$hour", m) },
		"minute": func(m any) any { return op("$minute", m) },
	}
)

func addCalendar(table map[string]function) {
	unit := func(call *plan.Call) string {
		name, _ := constantOf[string](call.Args[0])
		return strings.ToLower(name)
	}
	part := func(as string) function {
		return function{
			guard: func(x *expression, call *plan.Call) bool {
				of, name := call.Args[1].Type().OID, unit(call)
				return x.inUTC(of) && dateParts[name] != nil && (of != types.Date || name != "hour" && name != "minute")
			},
			write: func(call *plan.Call, v ...any) any { return convert(dateParts[unit(call)](v[1]), as) },
		}
	}
	for _, moment := range []string{"date", "timestamp", "timestamptz"} {
		table["extract(text,"+moment+")"], table["date_part(text,"+moment+")"] = part("long"), part("double")
		table["date_trunc(text,"+moment+")"] = function{
			guard: func(x *expression, call *plan.Call) bool {
				return x.inUTC(call.Args[1].Type().OID) && slices.Contains(truncations, unit(call))
			},
			write: func(call *plan.Call, v ...any) any { return truncate(v[1], unit(call)) },
		}
	}
}

func (x *expression) call(e *plan.Call) (any, error) {
	if _, ok := patternOperators[e.Func.Sig]; ok {
		p, negated, err := patternOf(e)
		if err != nil {
			return nil, err
		}
		return x.strict(e.Args[:1], x.value, func(v ...any) any {
			return op("$ne", doc("$regexMatch", doc("input", v[0], "regex", p.regex())), negated)
		})
	}
	f, ok := functions[e.Func.Sig]
	if !ok || f.guard != nil && !f.guard(x, e) {
		return nil, fdw.Refuse("MongoDB has no exact form of %s", plan.Describe(e))
	}
	written := map[plan.Expr]any{}
	once := func(arg plan.Expr) (value any, err error) {
		if value, ok := written[arg]; ok {
			return value, nil
		}
		value, err = x.value(arg)
		written[arg] = value
		return value, err
	}
	var faults []fault
	value, err := x.strict(e.Args, once, func(v ...any) any {
		result := f.write(e, v...)
		if f.faults != nil {
			faults = f.faults(e, result, v...)
		}
		return result
	})
	for _, possible := range faults {
		when, _ := x.strict(e.Args, once, func(...any) any { return possible.when })
		x.faults = append(x.faults, fault{when, possible.err})
	}
	return value, err
}
