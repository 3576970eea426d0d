package catalog_test

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

var (
	ddlSteps = flag.Int("ddl-steps", 600, "how many random statements to compare")
	ddlSeed  = flag.Uint64("ddl-seed", 1, "the seed of the random statements")
)

// In a template, each <word> stands for one of its choices.
var (
	choices = map[string][]string{
		"<s>": {"s1", "s2"}, "<n>": {"public", "public", "n1", "n2"}, "<new>": {"n1", "n2"}, "<name>": {"r1", "r2", "r3", "r4"},
		"<r>": {"r1", "r2", "r3", "r4", "n1.r1", "n1.r2", "n2.r1"}, "<c>": {"a", "b", "c"}, "<type>": {"int", "text"},
		"<how>": {"", "", "CASCADE"}, "<if>": {"", "IF EXISTS"}, "<unless>": {"", "IF NOT EXISTS"}, "<kind>": {"FOREIGN TABLE", "VIEW"},
	}
	templates = []string{
		"CREATE SERVER <unless> <s> FOREIGN DATA WRAPPER postgres OPTIONS (url 'postgres://db.invalid/a')",
		"CREATE SERVER <unless> <s> FOREIGN DATA WRAPPER postgres OPTIONS (url 'postgres://db.invalid/b')",
		"ALTER SERVER <s> RENAME TO <s>",
		"DROP SERVER <if> <s> <how>",
		"CREATE USER MAPPING <unless> FOR PUBLIC SERVER <s>",
		"DROP USER MAPPING <if> FOR PUBLIC SERVER <s>",
		"CREATE SCHEMA <unless> <new>",
		"ALTER SCHEMA <new> RENAME TO <new>",
		"DROP SCHEMA <if> <new> <how>",
		"CREATE FOREIGN TABLE <unless> <r> (a <type>, b <type>) SERVER <s>",
		"CREATE FOREIGN TABLE <unless> <r> (c <type>, a <type>) SERVER <s>",
		"ALTER FOREIGN TABLE <if> <r> ADD <unless> <c> <type>",
		"ALTER FOREIGN TABLE <if> <r> DROP <if> <c> <how>",
		"ALTER FOREIGN TABLE <r> ALTER <c> TYPE text",
		"ALTER TABLE <if> <r> RENAME <c> TO <c>",
		"ALTER <kind> <if> <r> RENAME TO <name>",
		"ALTER <kind> <if> <r> SET SCHEMA <n>",
		"CREATE VIEW <r> AS SELECT * FROM <r>",
		"CREATE VIEW <r> AS SELECT <c> FROM <r>",
		"CREATE VIEW <r> AS SELECT 1 AS a FROM <r> x WHERE EXISTS (SELECT FROM <r> y WHERE y.<c> IS NULL)",
		"DROP <kind> <if> <r> <how>",
		"COMMENT ON <kind> <r> IS '<c>'",
		"COMMENT ON COLUMN <r>.<c> IS '<c>'",
	}
	placeholder = regexp.MustCompile(`<\w+>`)
)

const everything = `
	SELECT c.oid::regclass::text, relkind = 'v', attname, attnum, atttypid, srvname,
		obj_description(c.oid, 'pg_class'), col_description(c.oid, attnum)
	FROM pg_class c LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
		LEFT JOIN pg_foreign_table ON ftrelid = c.oid LEFT JOIN pg_foreign_server s ON s.oid = ftserver
	WHERE c.oid >= 16384`

func TestRandomDDLActsAsInPostgres(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Exec(w.Oracle, "CREATE FOREIGN DATA WRAPPER postgres")
	random := rand.New(rand.NewPCG(*ddlSeed, 0))
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	succeeded := 0
	for range *ddlSteps {
		sql := placeholder.ReplaceAllStringFunc(pick(templates), func(word string) string { return pick(choices[word]) })
		want, difference := w.DiffOnce(sql)
		if difference != nil && (difference.Got.Err == nil || want.Err == nil) {
			t.Fatal(difference)
		} else if difference != nil {
			t.Error(difference)
		}
		if want.Err == nil {
			succeeded++
			if _, difference := w.DiffOnce(everything); difference != nil {
				t.Fatalf("after %s\n%s", sql, difference)
			}
		}
	}
	if succeeded < *ddlSteps/5 {
		t.Errorf("only %d statements succeeded", succeeded)
	}
}

func TestDDLShowsToOthersWhenCommitted(t *testing.T) {
	t.Parallel()
	proxy, one := start(t)
	other := testserver.Connect(t, proxy.URL("any"))
	exec(t, one, "BEGIN; CREATE VIEW a AS SELECT 1")
	expectError(t, other, "TABLE a", "42P01", `"a"`)
	exec(t, other, "CREATE VIEW b AS SELECT 2")
	expect(t, one, "TABLE a UNION ALL TABLE b ORDER BY 1", "1", "2")
	exec(t, one, "COMMIT")
	expect(t, other, "TABLE a", "1")

	for _, clash := range [][2]string{
		{"CREATE VIEW c AS SELECT 3", "CREATE VIEW c AS SELECT 4"},
		{"CREATE VIEW d AS TABLE a", "DROP VIEW a"},
		{"DROP VIEW b", "CREATE VIEW e AS TABLE b"},
	} {
		exec(t, one, "BEGIN; "+clash[0])
		exec(t, other, clash[1])
		expectError(t, one, "COMMIT", "40001", "concurrent")
	}
	expect(t, one, "SELECT viewname FROM pg_views WHERE schemaname = 'public' ORDER BY 1", "b", "c", "e")
	expect(t, one, "TABLE c", "4")
}
