package plan

// The functions that stand for SQL syntax, and have no row in pg_proc.
var (
	NullIf   = syntax("nullif", "anyelement,anyelement", false)
	Greatest = syntax("greatest", "any", false)
	Least    = syntax("least", "any", false)
	Grouping = syntax("grouping", "any", false)
	// Subscript is a[i]. A jsonb subscript is the operator ->.
	Subscript = syntax("subscript", "anyarray,int4", true)
	// Slice is a[i:j]. An absent bound is the least or greatest integer.
	Slice = syntax("slice", "anyarray,int4,int4", true)
	// SampleRow gives a float8 in [0, 1) that depends only on a row and a seed.
	SampleRow = syntax("sample_row", "record,float8", true)
	// SampleShare checks TABLESAMPLE's percentage and seed, and gives the share of rows to keep.
	SampleShare = syntax("sample_share", "float4,float8", false)
	// SameUnit is a key of a partial Aggregate: any instant in the same second, minute, hour,
	// day or month as its argument, on the client's clocks and with the same offset from UTC.
	SameUnit = syntax("same_unit", "text,timestamptz", true)
	// RaiseMisfitError fails with the message of a DescribeMisfit column. Its type is any.
	RaiseMisfitError = syntax("raise_misfit", "text", true)
	// Raise fails with a SQLSTATE and a message, when a row needs its value. Its type is any.
	Raise = &Func{Sig: "raise(text,text)", Name: "raise", Volatility: Volatile}
)

func syntax(name, args string, strict bool) *Func {
	return &Func{Sig: name + "(" + args + ")", Name: name, Volatility: Immutable, Strict: strict}
}
