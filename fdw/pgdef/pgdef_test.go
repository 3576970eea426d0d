package pgdef_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/fdw/pgdef"
)

// compare checks that a list has one entry for each row of a query, printed alike.
func compare[T any](t *testing.T, conn *pgx.Conn, ours []T, show func(T) string, sql string) {
	t.Helper()
	rows, _ := conn.Query(t.Context(), sql)
	want, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range ours {
		if i := slices.Index(want, show(entry)); i < 0 {
			t.Errorf("PostgreSQL lacks %s", show(entry))
		} else {
			want = slices.Delete(want, i, i+1)
		}
	}
	for _, row := range want {
		t.Errorf("missing: %s", row)
	}
}

func TestTablesArePostgres17s(t *testing.T) {
	conn := testserver.Connect(t, testserver.Postgres(t))

	compare(t, conn, pgdef.Types(), func(y *pgdef.Type) string {
		return fmt.Sprintf("%d %s.%s %s %d %c%c%c%c%c %t %t %d %d %d %d %d %d", y.OID, y.Schema, y.Name, y.SQLName, y.Length,
			y.Kind, y.Category, y.Delimiter, y.Align, y.Storage, y.Preferred, y.ByValue, y.Elem, y.Array, y.Base, y.Mod, y.Collation,
			[]uint32{y.Input, y.Output, y.Receive, y.Send, y.ModInput, y.ModOutput})
	}, `SELECT concat_ws(' ', t.oid, t.typnamespace::regnamespace || '.' || t.typname, format_type(t.oid, NULL), t.typlen,
			concat(t.typtype, t.typcategory, t.typdelim, t.typalign, t.typstorage), t.typispreferred::text, t.typbyval::text,
			t.typelem, t.typarray, t.typbasetype, t.typtypmod, t.typcollation,
			format('[%s]', array_to_string(ARRAY[t.typinput, t.typoutput, t.typreceive, t.typsend, t.typmodin, t.typmodout]::oid[], ' ')))
		FROM pg_type t LEFT JOIN pg_type e ON e.oid = t.typelem
		WHERE coalesce(e.typtype, t.typtype) <> 'c' OR EXISTS (SELECT FROM pg_proc WHERE coalesce(e.oid, t.oid) = ANY (proargtypes))`)

	compare(t, conn, pgdef.Functions(), func(f *pgdef.Function) string {
		text := fmt.Sprintf("%d %s.%s %c%c %t %t %t %t %d", f.OID, f.Schema, f.Name, f.Kind, f.Volatility, f.Strict, f.Variadic, f.ReturnsSet, f.OrderedSet, f.Result)
		defaults := 0
		for _, arg := range slices.Concat(f.Args, f.Out) {
			if text += fmt.Sprintf(" %s:%d", arg.Name, arg.Type); arg.Default != "" {
				defaults++
			}
		}
		return fmt.Sprint(text, " ", defaults)
	}, `SELECT concat_ws(' ', p.oid, pronamespace::regnamespace || '.' || proname, concat(prokind, provolatile), proisstrict::text,
			(provariadic <> 0)::text, proretset::text, coalesce(aggkind <> 'n', false)::text, prorettype, (
				SELECT string_agg(concat(name, ':', type), ' ' ORDER BY mode IN ('o', 't'), place)
				FROM unnest(coalesce(proallargtypes, proargtypes), proargnames, proargmodes) WITH ORDINALITY a (type, name, mode, place)
			), pronargdefaults)
		FROM pg_proc p LEFT JOIN pg_aggregate ON aggfnoid = p.oid
		WHERE NOT 'internal'::regtype = ANY (proargtypes)
			OR EXISTS (SELECT FROM pg_type WHERE p.oid IN (typinput, typoutput, typreceive, typsend, typmodin, typmodout, typsubscript))
			OR proname IN ('bthandler', 'heap_tableam_handler')`)

	compare(t, conn, pgdef.Operators(), func(op *pgdef.Operator) string {
		return fmt.Sprintf("%d %s %d %d %d %d %c %t", op.OID, op.Name, op.Left, op.Right, op.Result, op.Function, op.Volatility, op.Strict)
	}, `SELECT concat_ws(' ', o.oid, oprname, oprleft, oprright, oprresult, p.oid, provolatile, proisstrict::text)
		FROM pg_operator o JOIN pg_proc p ON p.oid = oprcode`)

	compare(t, conn, pgdef.Casts(), func(c *pgdef.Cast) string {
		return fmt.Sprintf("%d %d %d %c %c %d", c.OID, c.Source, c.Target, c.Context, c.Method, c.Function)
	}, `SELECT concat_ws(' ', oid, castsource, casttarget, castcontext, castmethod, castfunc) FROM pg_cast`)

	compare(t, conn, pgdef.Keywords(), func(k pgdef.Keyword) string {
		return fmt.Sprintf("%s %c %t %s", k.Word, k.Category, k.BareLabel, pgdef.QuoteIdent(k.Word))
	}, `SELECT concat_ws(' ', word, catcode, barelabel::text, quote_ident(word)) FROM pg_get_keywords()`)
}
