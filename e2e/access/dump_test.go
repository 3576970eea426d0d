package access_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", program, err, out, &complaints)
	}
	return string(out)
}

const busyCatalog = `
	CREATE ROLE team; CREATE USER "Ann's" PASSWORD 'a' VALID UNTIL '2100-01-01' CONNECTION LIMIT 5; CREATE ROLE boss CREATEROLE NOINHERIT;
	GRANT team TO boss WITH ADMIN OPTION; GRANT team TO "Ann's" GRANTED BY boss; COMMENT ON ROLE team IS 'it''s
\! us'; ALTER ROLE "Ann's" SET search_path = crm, "$user"; REVOKE TEMP ON DATABASE any_name FROM PUBLIC;
	CREATE SCHEMA own AUTHORIZATION boss; GRANT USAGE ON SCHEMA crm TO team, boss; GRANT USAGE ON FOREIGN SERVER crm TO boss;
	CREATE USER MAPPING FOR boss SERVER crm OPTIONS (user 'postgres');
	SET ROLE boss; IMPORT FOREIGN SCHEMA public LIMIT TO (a, b) FROM SERVER crm INTO own; RESET ROLE; ALTER TABLE own.b OWNER TO pgweave;
	GRANT SELECT ON crm.a TO boss WITH GRANT OPTION; SET ROLE boss; GRANT SELECT ON crm.a TO team; RESET ROLE;
	GRANT SELECT (id), UPDATE (name) ON crm.b TO PUBLIC; ALTER DEFAULT PRIVILEGES IN SCHEMA crm GRANT SELECT ON TABLES TO team;
	CREATE VIEW inner_view AS SELECT 1 AS n; CREATE VIEW outer_view WITH (security_invoker) AS TABLE inner_view;
	SET search_path = crm; SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'ISO, DMY';
	CREATE OR REPLACE VIEW public.inner_view AS SELECT id AS n FROM a;
	CREATE VIEW public.dated AS SELECT '1/2/2020'::timestamptz AS at;
	CREATE VIEW public.then AS SELECT *, crm.b.name AS again FROM b JOIN c x (key) ON key = b.id; RESET ALL;
	ALTER TABLE crm.b RENAME name TO title; ALTER TABLE crm.b ADD later text OPTIONS (column 'name'); ALTER TABLE crm.c RENAME TO d;
	DROP FOREIGN TABLE crm.gone; COMMENT ON COLUMN crm.a.id IS 'mine'; COMMENT ON VIEW dated IS 'when';
	ALTER TABLE docs.orders_tags RENAME TO tags; ALTER TABLE docs.orders RENAME total TO amount`

var catalogQueries = []string{
	`SELECT rolname, rolinherit, rolcreaterole, rolcanlogin, rolconnlimit, rolvaliduntil, rolconfig, shobj_description(oid, 'pg_authid') FROM pg_roles`,
	"SELECT roleid::regrole, member::regrole, grantor::regrole, admin_option, inherit_option, set_option FROM pg_auth_members",
	"SELECT nspname, nspowner::regrole, nspacl, (SELECT datacl FROM pg_database) FROM pg_namespace",
	"SELECT defaclrole::regrole, defaclnamespace::regnamespace, defaclacl FROM pg_default_acl",
	"SELECT srvname, srvacl, s.srvoptions, usename, umoptions FROM pg_foreign_server s LEFT JOIN pg_user_mappings USING (srvname)",
	`SELECT c.oid::regclass, relowner::regrole, relacl, reloptions, obj_description(c.oid), attname, atttypid, attacl, col_description(c.oid, attnum)
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE c.oid >= 16384 AND relkind <> 'i' AND attnum > 0`,
	"TABLE outer_view", "TABLE dated", `TABLE "then"`, "TABLE own.b", "TABLE crm.b", "TABLE docs.tags", "TABLE docs.orders",
}

func TestADumpRestoresTheCatalog(t *testing.T) {
	t.Parallel()
	binary, _ := harness.Binary()
	psql, err := testserver.Program("postgres17", "psql")
	if err != nil {
		t.Fatal(err)
	}
	crm := "crm=" + source(t, `CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int, name varchar(9)); CREATE TABLE c (id int);
		CREATE TABLE gone (); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1, 'x'); INSERT INTO c VALUES (1)`)
	w := harness.New(t, "--source", crm)
	w.RunScript("documents", "documents orders unimported\n"+`{"_id": 1, "total": 2.5, "tags": ["a", "b"], "ship": {"zip": "9"}}`)
	first := client{w.Ours, t}
	first.do(`CREATE SCHEMA docs; IMPORT FOREIGN SCHEMA "-" FROM SERVER mongodb INTO docs`)
	first.do(busyCatalog)
	text := output(t, binary, "--dump", "--data-dir", w.Proxy.DataDir)

	shared := testserver.Postgres(t)
	proxy, second := start(t, "--catalog", shared, "--source", crm)
	output(t, psql, "-X", "-v", "ON_ERROR_STOP=1", "-f", tempFile(t, text), proxy.URL("any"))
	for _, sql := range catalogQueries {
		if got, want := slices.Sorted(slices.Values(second.rows(sql))), slices.Sorted(slices.Values(first.rows(sql))); !slices.Equal(got, want) {
			t.Errorf("%s\n got %q\nwant %q", sql, got, want)
		}
	}
	connect(t, as(proxy.URL("any"), "Ann's", "a")).expect("TABLE a", "1")
	if again := output(t, binary, "--dump", "--catalog", shared); !strings.Contains(again, `CREATE VIEW public."then"`) {
		t.Errorf("the dump of the shared catalog is\n%s", again)
	}
}
