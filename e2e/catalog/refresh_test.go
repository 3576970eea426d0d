package catalog_test

import (
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

func TestRefreshFollowsARelationalSource(t *testing.T) {
	t.Parallel()
	address, remote := source(t, `CREATE TABLE t (id int, old text, n int); INSERT INTO t VALUES (1, 'x', 2);
		CREATE TABLE gone (n int); CREATE TABLE edited (a int, b int)`)
	_, conn := start(t, "--source", "crm="+address)
	exec(t, conn, `CREATE VIEW v AS SELECT n FROM crm.t; COMMENT ON COLUMN crm.t.n IS 'mine'; ALTER TABLE crm.t RENAME TO renamed;
		ALTER TABLE crm.edited DROP COLUMN b; CREATE FOREIGN TABLE crm.declared (id int) SERVER crm OPTIONS (table 't')`)
	identity := "SELECT attrelid, attnum, col_description(attrelid, attnum) FROM pg_attribute WHERE attrelid = 'crm.renamed'::regclass AND attname = 'n'"
	before := rows(t, conn, identity)

	exec(t, remote, `ALTER TABLE t DROP old, ADD new date, ALTER n TYPE bigint, ADD PRIMARY KEY (id); DROP TABLE gone;
		ALTER TABLE edited ADD c int; CREATE TABLE fresh (id int REFERENCES t); CREATE TABLE "Asked" (n int)`)
	expect(t, conn, "SELECT count(*) FROM crm.asked", "0")
	exec(t, conn, "CALL pgweave.refresh('crm.renamed')")
	expect(t, conn, tablesOf("crm"), "Asked: n int4", "declared: id int4", "edited: a int4", "gone: n int4", "renamed: id int4, n int8, new date")
	exec(t, conn, "CALL pgweave.refresh('crm')")
	expect(t, conn, tablesOf("crm"), "Asked: n int4", "declared: id int4", "edited: a int4", "fresh: id int4", "renamed: id int4, n int8, new date")

	expect(t, conn, identity, before...)
	expect(t, conn, tablesOf("public"), "v: n int8")
	expect(t, conn, "TABLE v", "2")
	expect(t, conn, "SELECT pg_get_constraintdef(oid) FROM pg_constraint ORDER BY 1", "FOREIGN KEY (id) REFERENCES crm.renamed(id)", "PRIMARY KEY (id)")

	exec(t, remote, "COMMENT ON TABLE t IS 'first'; COMMENT ON COLUMN t.id IS 'first'; COMMENT ON COLUMN t.n IS 'theirs'")
	exec(t, conn, "CALL pgweave.refresh('crm')")
	exec(t, remote, "COMMENT ON TABLE t IS 'second'; COMMENT ON COLUMN t.id IS NULL")
	exec(t, conn, "CALL pgweave.refresh('crm')")
	expect(t, conn, "SELECT objsubid, description FROM pg_description WHERE objoid = 'crm.renamed'::regclass ORDER BY 1", "0|second", "3|mine")
}

func TestNewCollectionsAndFieldsAppearUnasked(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Documents("old", `{"_id": 1, "a": 1}`)
	_, conn := start(t, "--source", "shop="+w.Source(harness.MongoDB))
	expect(t, conn, tablesOf("shop"), "old: _id int8, a int8")
	w.Documents("old", `{"_id": 2, "b": {"c": true}}`)
	w.Documents("new", `{"_id": "x"}`)
	eventually(t, conn, tablesOf("shop"), "new: _id text", "old: _id int8, a int8, b.c bool")
}

func TestRefreshWidensInferredTablesOnly(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Documents("c", `{"_id": 1, "n": 1}`)
	w.Import(harness.MongoDB, "c")
	exec(t, w.Ours, `CREATE FOREIGN TABLE declared (n bigint) SERVER mongodb OPTIONS (table 'c');
		CREATE FOREIGN TABLE inferred () SERVER mongodb OPTIONS (table 'c'); CREATE VIEW v AS SELECT n FROM c`)
	w.Documents("c", `{"_id": 2, "n": "two"}`)
	exec(t, w.Ours, "CALL pgweave.refresh('public')")
	expect(t, w.Ours, tablesOf("public"), "c: _id int8, n text", "declared: n int8", "inferred: _id int8, n text", "v: n text")
	expect(t, w.Ours, "TABLE v ORDER BY 1", "1", "two")
	expectError(t, w.Ours, "TABLE declared", "22000", "n")
}

func TestRefreshKeepsAUsersOptions(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Documents("c", `{"_id": 1, "n": 1}`)
	w.Import(harness.MongoDB, "c")
	exec(t, w.Ours, "ALTER FOREIGN TABLE c OPTIONS (ADD on_mismatch 'null')")
	w.Documents("c", `{"_id": 2, "m": true}`)
	exec(t, w.Ours, "CALL pgweave.refresh('public')")
	expect(t, w.Ours, tablesOf("public"), "c: _id int8, n int8, m bool")
	expect(t, w.Ours, "SELECT 'on_mismatch=null' = ANY (ftoptions) FROM pg_foreign_table", "t")
}
