package access_test

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

var (
	steps = flag.Int("grant-steps", 400, "how many random statements to compare")
	seed  = flag.Uint64("grant-seed", 1, "the seed of the random statements")
)

// In a template, each <word> stands for one of its choices. Roles belong to the whole
// of a PostgreSQL server, so no other test uses these names.
var (
	choices = map[string][]string{
		"<u>": {"u1", "u2", "u3"}, "<to>": {"u1", "u2", "u3", "u1", "u2", "u3", "PUBLIC"}, "<n>": {"n1", "n2"},
		"<r>": {"n1.t1", "n1.t2", "n1.v1", "n2.v2"}, "<t>": {"n1.t1", "n1.t2"}, "<v>": {"n1.v1", "n2.v2"}, "<c>": {"a", "b"},
		"<p>":    {"SELECT", "SELECT", "UPDATE", "ALL", "SELECT (a)", "SELECT (b), UPDATE", "ALL (b)"},
		"<with>": {"", "WITH GRANT OPTION"}, "<only>": {"", "", "GRANT OPTION FOR"}, "<how>": {"", "CASCADE"},
		"<option>": {"ADMIN", "INHERIT", "SET"}, "<bool>": {"true", "false"},
		"<attribute>": {"INHERIT", "NOINHERIT", "CREATEROLE", "NOCREATEROLE", "CREATEDB", "LOGIN", "PASSWORD NULL"},
	}
	changes = []string{
		"GRANT <p> ON <r> TO <to> <with>", "GRANT <p> ON <r> TO <to> <with>", "GRANT <p> ON <r> TO <to> <with>",
		"REVOKE <only> <p> ON <r> FROM <to> <how>", "REVOKE <only> <p> ON <r> FROM <to> <how>",
		"REVOKE ALL ON ALL TABLES IN SCHEMA <n> FROM <to> <how>",
		"GRANT USAGE ON SCHEMA <n> TO <to> <with>", "GRANT ALL ON SCHEMA <n> TO <u>", "REVOKE <only> ALL ON SCHEMA <n> FROM <u> <how>",
		"GRANT <u> TO <u>", "GRANT <u> TO <u> WITH <option> <bool>", "REVOKE <u> FROM <u> <how>", "REVOKE <option> OPTION FOR <u> FROM <u> <how>",
		"ALTER ROLE <u> <attribute>", "ALTER TABLE <r> OWNER TO <u>", "ALTER SCHEMA n2 OWNER TO <u>",
		"CREATE OR REPLACE VIEW <v> WITH (security_invoker = <bool>) AS SELECT <c> AS a, 1 AS b FROM <t>",
		"DROP VIEW <v>", "COMMENT ON COLUMN <r>.a IS 'x'",
		"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO <to>", "ALTER DEFAULT PRIVILEGES IN SCHEMA <n> GRANT UPDATE ON TABLES TO <u>",
		"ALTER DEFAULT PRIVILEGES FOR ROLE <u> REVOKE ALL ON TABLES FROM <to>",
	}
	reads = []string{
		"SELECT <c> FROM <r>", "TABLE <r>", "SELECT count(*) FROM <r>", "SELECT 1 FROM <r> x WHERE x IS NULL", "SELECT 1 FROM <r> ORDER BY <c> LIMIT 0",
		"SELECT 1 FROM <r> x JOIN <r> y USING (<c>)", "SELECT count(*) FROM (SELECT <c> FROM <r>) unread",
		"SELECT table_name, column_name FROM information_schema.columns WHERE table_schema IN ('n1', 'n2')",
		"SELECT table_name, grantee, privilege_type FROM information_schema.table_privileges WHERE table_schema = 'n1' AND grantee ~ '^u|PUBLIC'",
		"SELECT role_name FROM information_schema.enabled_roles WHERE role_name ~ '^u[0-9]'",
		"SELECT has_schema_privilege('<n>', 'USAGE'), pg_has_role('<u>', 'USAGE'), pg_has_role('<u>', 'SET'), pg_has_role('<u>', 'MEMBER')",
		"SELECT has_table_privilege('<u>', '<t>', 'SELECT WITH GRANT OPTION'), has_column_privilege('<t>', '<c>', 'SELECT, UPDATE')",
	}
	placeholder = regexp.MustCompile(`<\w+>`)
)

const allGrants = `SELECT what, replace(grants, 'postgres', 'pgweave') FROM (
	SELECT relname::text, concat(relowner::regrole, relacl) FROM pg_class WHERE relnamespace IN ('n1'::regnamespace, 'n2'::regnamespace)
	UNION ALL SELECT attrelid::regclass || attname, attacl::text FROM pg_attribute WHERE attrelid >= 16384 AND attacl IS NOT NULL
	UNION ALL SELECT nspname, concat(nspowner::regrole, nspacl) FROM pg_namespace WHERE nspname IN ('n1', 'n2')
	UNION ALL SELECT defaclnamespace::regnamespace::text, concat(defaclrole::regrole, defaclacl) FROM pg_default_acl
	UNION ALL SELECT member::regrole::text, concat(roleid::regrole, grantor::regrole, admin_option, inherit_option, set_option)
		FROM pg_auth_members WHERE member::regrole::text ~ '^u[0-9]'
	UNION ALL SELECT rolname, concat(rolinherit, rolcreaterole, rolcreatedb, rolcanlogin) FROM pg_roles WHERE rolname ~ '^u[0-9]'
) listed (what, grants)`

// grantWorld has the objects that the templates name.
func grantWorld(t *testing.T) *harness.World {
	const tables = "CREATE TABLE t1 AS SELECT 1 AS a, 2 AS b; CREATE TABLE t2 AS SELECT 1 AS a, 3 AS b"
	const rest = `CREATE SCHEMA n1; CREATE SCHEMA n2; ALTER TABLE t1 SET SCHEMA n1; ALTER TABLE t2 SET SCHEMA n1;
		CREATE ROLE u1; CREATE ROLE u2; CREATE ROLE u3; GRANT USAGE ON SCHEMA n1, n2 TO u1, u2`
	w := harness.New(t)
	w.Load(harness.Postgres, tables)
	w.Exec(w.Oracle, rest)
	w.Exec(w.Ours, rest)
	return w
}

func TestRandomGrantsActAsInPostgres(t *testing.T) {
	t.Parallel()
	w, random := grantWorld(t), rand.New(rand.NewPCG(*seed, 0))
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	var history []string
	compare := func(template string) (succeeded bool) {
		sql := placeholder.ReplaceAllStringFunc(template, func(word string) string { return pick(choices[word]) })
		history = append(history, sql)
		want, difference := w.DiffOnce(sql)
		// PostgreSQL has no SQLSTATE for an administrator of a role who does not inherit the option.
		if difference != nil && (want.Code() != "XX000" || difference.Got.Code() != "42501") {
			t.Fatalf("%s\nafter:\n%s", difference, strings.Join(history[max(0, len(history)-8):], "\n"))
		}
		return want.Err == nil
	}
	changed, read := 0, 0
	for range *steps {
		if random.IntN(3) > 0 {
			compare("SET SESSION AUTHORIZATION <u>")
		}
		if compare(pick(reads)) {
			read++
		}
		succeeded := compare(pick(changes))
		if compare("RESET SESSION AUTHORIZATION"); succeeded {
			changed++
			compare(allGrants)
			history = history[:len(history)-1]
		}
	}
	if min(changed, read) < *steps/4 || max(changed, read) > *steps*9/10 {
		t.Errorf("%d changes and %d reads of %d succeeded", changed, read, *steps)
	}
}
