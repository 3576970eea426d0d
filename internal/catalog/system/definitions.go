package system

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
)

// definitionContents fills the tables about built-in types, functions, operators and casts.
func definitionContents() map[string]contents {
	return map[string]contents{
		"pg_type":      each(pgdef.Types, typeRow),
		"pg_proc":      each(pgdef.Functions, functionRow),
		"pg_operator":  each(pgdef.Operators, operatorRow),
		"pg_cast":      each(pgdef.Casts, castRow),
		"pg_aggregate": each(pgdef.Functions, aggregateRow),
		"pg_range": fixedRows(
			rangeRow("int4", "int4"), rangeRow("num", "numeric"), rangeRow("ts", "timestamp"),
			rangeRow("tstz", "timestamptz"), rangeRow("date", "date"), rangeRow("int8", "int8")),
	}
}

// each has a row for every item for which row makes one.
func each[T any](list func() []T, row func(T) Row) contents {
	return contents{fixed: func(add emit) {
		for _, item := range list() {
			if r := row(item); r != nil {
				add(r)
			}
		}
	}}
}

func typeRow(t *pgdef.Type) Row {
	row := Row{
		"oid": t.OID, "typname": t.Name, "typnamespace": builtinSchemaOID(t.Schema), "typowner": owner,
		"typlen": t.Length, "typbyval": t.ByValue, "typtype": t.Kind, "typcategory": t.Category,
		"typispreferred": t.Preferred, "typisdefined": true, "typdelim": t.Delimiter, "typelem": t.Elem, "typarray": t.Array,
		"typinput": t.Input, "typoutput": t.Output, "typreceive": t.Receive, "typsend": t.Send,
		"typmodin": t.ModInput, "typmodout": t.ModOutput, "typalign": t.Align, "typstorage": t.Storage,
		"typbasetype": t.Base, "typtypmod": t.Mod, "typcollation": t.Collation,
	}
	switch {
	case t.Kind == 'c':
		row["typrelid"] = classOID(t.Name)
	case t.OID == types.JSONB:
		row["typsubscript"] = functionOID("jsonb_subscript_handler")
	case t.Elem != 0 && t.Length < 0:
		row["typsubscript"] = functionOID("array_subscript_handler")
	case t.Elem != 0:
		row["typsubscript"] = functionOID("raw_array_subscript_handler")
	}
	return row
}

func argumentTypes(args []pgdef.Arg) []types.OID {
	return mapped(args, func(a pgdef.Arg) types.OID { return a.Type })
}

func functionRow(f *pgdef.Function) Row {
	defaults := 0
	for _, arg := range f.Args {
		if arg.Default != "" {
			defaults++
		}
	}
	row := Row{
		"oid": f.OID, "proname": f.Name, "pronamespace": builtinSchemaOID(f.Schema), "proowner": owner,
		"prolang": internalLanguageOID, "procost": 1.0, "prokind": byte(f.Kind), "proisstrict": f.Strict,
		"proretset": f.ReturnsSet, "provolatile": byte(f.Volatility), "proparallel": "s", "pronargs": len(f.Args),
		"pronargdefaults": defaults, "prorettype": f.Result, "proargtypes": argumentTypes(f.Args), "prosrc": f.Name,
	}
	if f.ReturnsSet {
		row["prorows"] = 1000.0
	}
	all := slices.Concat(f.Args, f.Out)
	if slices.ContainsFunc(all, func(a pgdef.Arg) bool { return a.Name != "" }) {
		row["proargnames"] = mapped(all, func(a pgdef.Arg) string { return a.Name })
	}
	modes := slices.Concat(slices.Repeat([]string{"i"}, len(f.Args)), slices.Repeat([]string{"o"}, len(f.Out)))
	if f.Variadic {
		modes[len(f.Args)-1], row["provariadic"] = "v", variadicElement(f.Args[len(f.Args)-1].Type)
	}
	if f.Variadic || len(f.Out) > 0 {
		row["proallargtypes"], row["proargmodes"] = argumentTypes(all), modes
	}
	return row
}

func variadicElement(declared types.OID) types.OID {
	if elem := pgdef.TypeByOID(declared).Elem; elem != 0 {
		return elem
	}
	return declared
}

func aggregateRow(f *pgdef.Function) Row {
	switch {
	case f.Kind != pgdef.AggregateFunction:
		return nil
	case f.Hypothetical:
		return Row{"aggfnoid": f.OID, "aggkind": "h", "aggnumdirectargs": 1}
	case f.OrderedSet:
		return Row{"aggfnoid": f.OID, "aggkind": "o", "aggnumdirectargs": len(f.Args) - 1}
	}
	return Row{"aggfnoid": f.OID, "aggkind": "n"}
}

func operatorRow(op *pgdef.Operator) Row {
	kind := "b"
	if op.Left == 0 {
		kind = "l"
	}
	return Row{
		"oid": op.OID, "oprname": op.Name, "oprnamespace": catalogOID, "oprowner": owner, "oprkind": kind,
		"oprleft": op.Left, "oprright": op.Right, "oprresult": op.Result, "oprcode": op.Function,
	}
}

func castRow(c *pgdef.Cast) Row {
	return Row{
		"oid": c.OID, "castsource": c.Source, "casttarget": c.Target, "castfunc": c.Function,
		"castcontext": byte(c.Context), "castmethod": c.Method,
	}
}

func rangeRow(prefix, subtype string) Row {
	oid := func(name string) types.OID { return pgdef.TypeByName(pgdef.CatalogSchema, name).OID }
	return Row{"rngtypid": oid(prefix + "range"), "rngsubtype": oid(subtype), "rngmultitypid": oid(prefix + "multirange")}
}
