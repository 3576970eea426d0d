package access_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

func TestLogins(t *testing.T) {
	t.Parallel()
	proxy, admin := start(t)
	admin.do(`CREATE USER ann PASSWORD 'a' CONNECTION LIMIT 1; CREATE ROLE team PASSWORD 't'; CREATE USER bare; CREATE USER bob PASSWORD 'b';
		CREATE USER late PASSWORD 'l' VALID UNTIL '2001-01-01'; ALTER ROLE ann SET statement_timeout = '1min'`)
	login := func(user, password string) string { return as(proxy.URL("any"), user, password) }
	ann := connect(t, login("ann", "a"))
	ann.expect("SELECT session_user, current_setting('statement_timeout'), current_setting('is_superuser')", "ann|1min|off")
	ann.refused("SET SESSION AUTHORIZATION pgweave", "42501", "permission denied")
	ann.refused("SELECT pg_terminate_backend("+admin.rows("SELECT pg_backend_pid()")[0]+")", "42501", "permission denied")
	ann.expect("SELECT query FROM pg_stat_activity WHERE usename = 'pgweave'", "<insufficient privilege>")
	connect(t, login("bob", "b")).do("ALTER ROLE CURRENT_USER PASSWORD 'new'")
	for address, want := range map[string]string{
		login("ann", "a"): "53300", login("team", "t"): "28000", login("bare", "x"): "28P01", login("late", "l"): "28P01",
		login("bob", "b"): "28P01", login("bob", "new"): "", login("bob", "new") + "&role=pgweave": "42501",
		login("bob", "new") + "&session_authorization=pgweave": "42501",
	} {
		if got := loginCode(t, address); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
	admin.do("GRANT CREATE ON SCHEMA public TO PUBLIC; DROP ROLE ann")
	ann.refused("CREATE VIEW ownerless AS SELECT 1", "42704", "dropped")
	admin.do("REVOKE CONNECT ON DATABASE whichever FROM PUBLIC")
	if got := loginCode(t, login("bob", "new")); got != "42501" {
		t.Errorf("without CONNECT: %q", got)
	}
}

func TestEachRoleReadsThroughItsOwnMapping(t *testing.T) {
	t.Parallel()
	address := source(t, `CREATE USER remote_ann PASSWORD 'a'; CREATE USER remote_bob PASSWORD 'b';
		CREATE VIEW who AS SELECT 1 AS id, current_user::text AS name; GRANT SELECT ON who TO PUBLIC`)
	_, c := start(t)
	c.do(`CREATE ROLE ann; CREATE ROLE bob; CREATE ROLE eve;
		CREATE SERVER crm FOREIGN DATA WRAPPER postgres OPTIONS (url '` + as(address, "", "") + `');
		CREATE USER MAPPING FOR ann SERVER crm OPTIONS (user 'remote_ann', password 'a');
		CREATE USER MAPPING FOR bob SERVER crm OPTIONS (user 'remote_bob', password 'b');
		CREATE FOREIGN TABLE who (id int, name text) SERVER crm;
		CREATE VIEW anns AS TABLE who; ALTER VIEW anns OWNER TO ann; GRANT SELECT ON who, anns TO PUBLIC`)
	c.do("PREPARE q AS SELECT w.name, a.name FROM who w JOIN anns a USING (id) WHERE id = $1")
	for _, begin := range []string{"BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ"} {
		c.do(begin)
		for _, role := range []string{"ann", "bob", "ann"} {
			c.do("SET LOCAL ROLE " + role)
			c.expect("EXECUTE q (1)", "remote_"+role+"|remote_ann")
		}
		c.do("COMMIT")
	}
	c.do("SET ROLE eve")
	c.expect("SELECT name FROM anns", "remote_ann")
	c.refused("TABLE who", "42704", "user mapping not found")
	c.do("RESET ROLE; GRANT USAGE ON FOREIGN SERVER crm TO ann; SET ROLE ann")
	for _, sql := range []string{
		"ALTER USER MAPPING FOR ann SERVER crm OPTIONS (SET user 'postgres')", "CREATE USER MAPPING FOR PUBLIC SERVER crm",
		"DROP USER MAPPING FOR bob SERVER crm", "ALTER SERVER crm VERSION '2'", "DROP SERVER crm CASCADE", "CALL pgweave.refresh('who')",
		"COPY pg_authid TO STDOUT", "DROP OWNED BY ann",
	} {
		c.refused(sql, "42501", "")
	}
	c.do("RESET ROLE; CREATE SCHEMA AUTHORIZATION ann; SET ROLE ann; IMPORT FOREIGN SCHEMA public FROM SERVER crm INTO ann")
	c.expect("SELECT name FROM ann.who", "remote_ann")
	c.do("RESET ROLE; REVOKE USAGE ON FOREIGN SERVER crm FROM ann; SET ROLE ann")
	c.refused("CALL pgweave.refresh('ann')", "42501", "no longer import")
}

func TestCatalogsShowOnlyWhatARoleMaySee(t *testing.T) {
	t.Parallel()
	address := source(t, `CREATE TABLE hidden_table (id int PRIMARY KEY);
		CREATE TABLE staff (hidden_key int PRIMARY KEY REFERENCES hidden_table, name text); COMMENT ON TABLE hidden_table IS 'hidden note'`)
	_, c := start(t, "--source", "crm="+address, "--source", "hidden_source="+address)
	c.do(`CREATE ROLE ann; GRANT USAGE ON SCHEMA crm TO ann; GRANT SELECT (name) ON crm.staff TO ann;
		CREATE VIEW shown AS SELECT id FROM crm.hidden_table; GRANT SELECT ON shown TO ann`)
	tables := c.rows(`SELECT oid::regclass FROM pg_class WHERE oid < 16384 AND has_table_privilege('ann', oid, 'SELECT')
		AND relname !~ '^sql_|timezone|pg_proc|routines|parameters|pg_stat_activity'`)
	c.do("SET ROLE ann")
	c.expect("SELECT attrelid::regclass, attname FROM pg_attribute WHERE attrelid >= 16384 ORDER BY 2", "shown|id", "crm.staff|name")
	queries := []string{`SELECT o::regclass, o::regnamespace, obj_description(o), pg_get_viewdef(o), pg_get_constraintdef(o), pg_get_indexdef(o)
		FROM (SELECT n::oid AS o FROM generate_series(16384, 16500) n) numbers`}
	for _, table := range tables {
		queries = append(queries, "TABLE "+table)
	}
	for _, sql := range queries {
		if text := fmt.Sprint(c.rows(sql)); strings.Contains(text, "hidden") || strings.Contains(text, "postgres://") {
			t.Errorf("%s shows too much: %.2000s", sql, text)
		}
	}
}

func TestSecretsFromFlagsAndVariablesAreNotStored(t *testing.T) {
	address := source(t, "CREATE TABLE t AS SELECT 7 AS n")
	parsed, _ := url.Parse(address)
	password, _ := parsed.User.Password()
	dir := t.TempDir()
	script := tempFile(t, `CREATE USER ann PASSWORD :'ANN_PASSWORD'; GRANT pg_read_all_data TO ann`)
	for _, own := range []string{"it's the first", "the second"} {
		t.Setenv("ANN_PASSWORD", own+"\n")
		proxy := harness.Start(t, "--data-dir", dir, "--source", "crm="+address, "--init", script, "--slow-query", "1ms")
		ann := connect(t, as(proxy.URL("any"), "ann", own))
		ann.expect("TABLE crm.t", "7")
		ann.do("ALTER ROLE ann PASSWORD 'the third'")
		shown := connect(t, proxy.URL("any")).rows("SELECT query FROM pg_stat_activity UNION ALL SELECT rolpassword FROM pg_authid")
		proxy.Stop()
		stored, err := os.ReadFile(filepath.Join(dir, "catalog.json"))
		for _, secret := range []string{password, own, "the third"} {
			if all := fmt.Sprint(string(stored), shown, proxy.Log()); err != nil || strings.Contains(all, secret) {
				t.Errorf("%q is in %s (%v)", secret, all, err)
			}
		}
	}
	_, c := start(t, "--data-dir", dir)
	c.refused("TABLE crm.t", "08001", "came from --source")
	c.do("CREATE USER MAPPING FOR PUBLIC SERVER crm OPTIONS (password '" + password + "')")
	c.expect("TABLE crm.t", "7")
}
