// Package catalog_test checks the catalog of the built binary: its system tables, its
// DDL, how it starts and what it stores.
package catalog_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

// initdb numbers the system views as it makes them, so only their names are fixed.
const fixedOID = "CASE WHEN %[1]s < 10000 THEN %[1]s END"

// The one that is left out has a column whose type is another table's row.
const systemTables = "relkind IN ('r', 'v') AND relname <> 'pg_statistic_ext_data'"

var refused = []string{"pg_timezone_abbrevs", "sql_features", "sql_implementation_info", "sql_parts", "sql_sizing"}

func TestSystemTablesHavePostgresColumns(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	names := rows(t, w.Ours, "SELECT oid::regclass FROM pg_class")
	if len(names) < 200 {
		t.Errorf("only %d system tables", len(names))
	}
	w.Check(`SELECT oid::regclass::text, relkind, relnatts, ` + fmt.Sprintf(fixedOID, "oid") + `
		FROM pg_class WHERE ` + systemTables)
	w.Check(`SELECT attrelid::regclass::text, attnum, attname, format_type(atttypid, atttypmod), attnotnull, attlen, attbyval, attalign
		FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attnum > 0 AND ` + systemTables)
	for _, name := range names {
		if slices.Contains(refused, strings.TrimPrefix(name, "information_schema.")) {
			expectError(t, w.Ours, "TABLE "+name, "0A000", name)
			continue
		}
		want := harness.Run(w.Oracle.PgConn(), "TABLE "+name+" LIMIT 0", nil, false)
		if got := harness.Run(w.Ours.PgConn(), "TABLE "+name, nil, false); got.Err != nil || !slices.Equal(got.Columns, want.Columns) {
			t.Errorf("%s: %v\n got %s\nwant %s", name, got.Err, got.Header(), want.Header())
		}
	}
}

func TestBuiltInObjectsHavePostgresRows(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	for table, columns := range map[string]string{
		"pg_type": `typname, typnamespace, typlen, typbyval, typtype, typcategory, typispreferred, typisdefined, typdelim, typrelid,
			typsubscript, typelem, typarray, typinput, typoutput, typreceive, typsend, typmodin, typmodout, typalign, typstorage,
			typnotnull, typbasetype, typtypmod, typndims, typcollation, format_type(oid, NULL)`,
		"pg_proc": `proname, prokind, proisstrict, proretset, provolatile, pronargs, pronargdefaults, prorettype, proargtypes,
			CASE WHEN proname <> 'satisfies_hash_partition' THEN proallargtypes END, proargmodes, proargnames, provariadic, pg_get_function_result(oid), pg_get_function_arguments(oid)`,
		"pg_operator":  "oprname, oprkind, oprleft, oprright, oprresult, oprcode::oid",
		"pg_am":        "amname, amtype, amhandler",
		"pg_collation": "collname, collprovider, collcollate",
	} {
		oids := rows(t, w.Ours, "SELECT oid FROM "+table+" WHERE oid < 10000")
		if len(oids) == 0 {
			t.Errorf("%s is empty", table)
		}
		w.Check(fmt.Sprintf("SELECT oid, %s FROM %s WHERE oid = ANY ('{%s}')", columns, table, strings.Join(oids, ",")))
	}
	w.Check("SELECT oid, tableoid::regclass FROM pg_type WHERE oid < 10000 AND typname !~ '^_?pg_'")
	w.Check("SELECT * FROM pg_timezone_names WHERE name IN ('UTC', 'Asia/Kathmandu', 'America/New_York', 'Etc/GMT+5')")
	w.Check("SELECT castsource, casttarget, castfunc, castcontext, castmethod FROM pg_cast")
	w.Check("SELECT rngtypid, rngsubtype, rngmultitypid FROM pg_range")
}

func TestAskingForOneTableReadsOnlyItsRows(t *testing.T) {
	t.Parallel()
	_, conn := start(t)
	for _, sql := range []string{
		"SELECT attname FROM pg_attribute WHERE attrelid = 'pg_am'::regclass",
		"SELECT attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE relname = 'pg_am'",
		"SELECT column_name FROM information_schema.columns WHERE table_name = 'pg_am'::text",
	} {
		if plan := strings.Join(rows(t, conn, "EXPLAIN ANALYZE "+sql), "\n"); !strings.Contains(plan, "actual rows=4 ") {
			t.Errorf("%s\n%s", sql, plan)
		}
	}
}
