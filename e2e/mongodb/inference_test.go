package mongodb_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/harness"
)

const tableNames = `SELECT table_name FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1`

func TestEveryType(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	cases := []struct{ stored, column, shown string }{
		{`{"$numberLong": "-9223372036854775808"}`, "bigint", "-9223372036854775808"},
		{`{"$numberDouble": "-Infinity"}`, "float8", "-Infinity"},
		{`{"$numberDecimal": "1.50E+3"}`, "numeric", "1500"},
		{`{"$oid": "0123456789abcdef01234567"}`, "text", "0123456789abcdef01234567"},
		{`{"$symbol": "s"}`, "text", "s"},
		{`{"$date": {"$numberLong": "-1"}}`, "timestamptz", "1969-12-31 23:59:59.999+00"},
		{`{"$date": {"$numberLong": "9223372036854775807"}}`, "jsonb", `{"$date": {"$numberLong": "9223372036854775807"}}`},
		{`{"$binary": {"base64": "AAECAwQFBgcICQoLDA0ODw==", "subType": "04"}}`, "uuid", "00010203-0405-0607-0809-0a0b0c0d0e0f"},
		{`{"$binary": {"base64": "AAECAwQFBgcICQoLDA0ODw==", "subType": "03"}}`, "uuid", "00010203-0405-0607-0809-0a0b0c0d0e0f"},
		{`{"$binary": {"base64": "AP8=", "subType": "80"}}`, "bytea", `\x00ff`},
		{`{"$binary": {"base64": "AP8=", "subType": "02"}}`, "bytea", `\x00ff`},
		{`{"$timestamp": {"t": 5, "i": 6}}`, "jsonb", `{"$timestamp": {"i": 6, "t": 5}}`},
		{`{"$regularExpression": {"pattern": "^a", "options": "i"}}`, "jsonb", `{"$regularExpression": {"options": "i", "pattern": "^a"}}`},
		{`{"$code": "f()"}`, "jsonb", `{"$code": "f()"}`},
		{`{"$code": "f()", "$scope": {"a": 1}}`, "jsonb", `{"$code": "f()", "$scope": {"a": 1}}`},
		{`{"$dbPointer": {"$ref": "c", "$id": {"$oid": "0123456789abcdef01234567"}}}`, "jsonb", `{"$dbPointer": {"$id": {"$oid": "0123456789abcdef01234567"}, "$ref": "c"}}`},
		{`{"$minKey": 1}`, "jsonb", `{"$minKey": 1}`},
		{`{"$maxKey": 1}`, "jsonb", `{"$maxKey": 1}`},
		{`{"$undefined": true}`, "text", "NULL"},
		{`[1, 2.5, null]`, "float8[]", "{1,2.5,NULL}"},
		{`{}`, "jsonb", "{}"},
	}
	var fields, columns, shown []string
	for i, c := range cases {
		fields, columns, shown = append(fields, fmt.Sprintf(`"c%d": %s`, i, c.stored)), append(columns, fmt.Sprintf("c%d %s", i, c.column)), append(shown, c.shown)
	}
	w.Documents("t", `{"_id": 1, `+strings.Join(fields, ", ")+"}")
	w.Documents("refs", `{"_id": 1, "to": {"$ref": "t", "$id": 1, "$db": "other"}}`)
	w.importAll()
	w.expectColumns("t", "_id bigint, "+strings.Join(columns, ", "))
	w.expect("SELECT * FROM t", "1|"+strings.Join(shown, "|"))
	w.expect(`SELECT "to.$ref", "to.$db", t.c4 FROM refs JOIN t ON t._id = "to.$id" WHERE "to.$ref" = 't'`, "t|other|s")

	w.exec(`CREATE FOREIGN TABLE legacy (java uuid OPTIONS (path 'c8', legacy_uuid 'java'), csharp uuid OPTIONS (path 'c8', legacy_uuid 'csharp'))
		SERVER mongodb OPTIONS (table 't')`)
	w.expect("SELECT * FROM legacy WHERE java = '07060504-0302-0100-0f0e-0d0c0b0a0908'",
		"07060504-0302-0100-0f0e-0d0c0b0a0908|03020100-0504-0706-0809-0a0b0c0d0e0f")
}

func TestStringsThatTextCannotHold(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	values := []string{"fine", "a\x00b", "\xff\xfe"}
	w.insert("t", 3, func(i int) bson.D { return d("_id", i, "s", values[i]) })
	w.importAll()
	w.exec(`CREATE FOREIGN TABLE raw (_id int, s bytea) SERVER mongodb OPTIONS (table 't');
		CREATE FOREIGN TABLE lenient (_id int, s text) SERVER mongodb OPTIONS (table 't', on_mismatch 'null')`)
	for id := 1; id <= 2; id++ {
		for _, sql := range []string{"SELECT s FROM t WHERE _id = %d", "SELECT count(*) FROM t WHERE _id = %d GROUP BY s", "SELECT max(s) FROM t WHERE _id = %d"} {
			w.expectError(fmt.Sprintf(sql, id), "22000", fmt.Sprintf(`_id %d: field "s"`, id))
		}
	}
	w.expect("SELECT _id FROM t WHERE s = 'fine'", "0")
	w.expect("SELECT s FROM raw ORDER BY _id", `\x66696e65`, `\x610062`, `\xfffe`)
	w.expect("SELECT _doc -> 's' FROM t WHERE _id = 2", `{"$stringBytes": "//4="}`)
	w.expect("SELECT _id FROM lenient WHERE s > 'a' OR s LIKE 'a%'", "0")

	config := w.Ours.Config()
	var notices []string
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { notices = append(notices, n.Message) }
	conn := must(pgx.ConnectConfig(t.Context(), config))
	defer conn.Close(t.Context())
	w.Exec(conn, "SELECT count(s) FROM lenient")
	if len(notices) != 1 || !strings.Contains(notices[0], "read as NULL") {
		t.Errorf("want one notice, got %q", notices)
	}
}

func TestFieldNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	long := strings.Repeat("я", 40)
	w.insert("Odd name", 2, func(i int) bson.D {
		return d("_id", i, "a.b", 1+i, "a", d("b", 2+i), "$d", 3+i, "two words", 4+i, long+"1", 5+i, long+"2", 6+i,
			"sku", 7+i, "SKU", 8+i, "", 9+i, "_doc", 10+i, "0", 11+i, `q"'`, 12+i, "x.y", bson.A{13 + i})
	})
	w.importAll()
	w.expect(`SELECT * FROM "Odd name" WHERE _id = 0`, "0|1|2|3|4|5|6|7|8|9|10|11|12|{13}")
	for i, column := range w.run(`SELECT * FROM "Odd name"`).Columns[:13] {
		name := pgx.Identifier{column.Name}.Sanitize()
		w.expect(fmt.Sprintf(`SELECT _id, max(%s) FROM "Odd name" WHERE %[1]s > %d GROUP BY 1`, name, i), fmt.Sprint("1|", i+1))
	}
	w.expect(`SELECT "`+long+`1" FROM "Odd name" ORDER BY 1`, "5", "6")
	w.expect(`SELECT _id FROM "Odd name_x.y" WHERE "x.y" = 14`, "1")
}

func TestShapes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.insert("maps", 300, func(i int) bson.D {
		return d("_id", i, "byDay", d(time.Unix(int64(i)*86400, 0).UTC().Format(time.DateOnly), i), "byUser", d(fmt.Sprint("user", i), i), "ship", d("zip", "Z"))
	})
	w.Documents("conflicts", `{"_id": 1, "a": 1, "b": 1, "c": 1.5, "e": [1], "f": {"x": 1}}`,
		`{"_id": 2, "a": "x", "b": {"x": 1}, "c": {"$numberLong": "9007199254740993"}, "e": 2, "f": null}`)
	w.Documents("orders", `{"_id": 1, "items": [{"sku": "a", "tags": ["x"]}]}`)
	w.Documents("orders_items", `{"_id": 1, "own": true}`)
	w.command(`{"create": "valid", "validator": {"$jsonSchema": {"properties": {"n": {"bsonType": "long"}, "at": {"bsonType": ["date", "null"]},
		"tags": {"bsonType": "array", "items": {"bsonType": "string"}}, "ship": {"properties": {"zip": {"bsonType": "string"}}}}}}}`)
	w.importAll()
	w.expectColumns("maps", "_id bigint, byDay jsonb, byUser jsonb, ship.zip text")
	w.expect(`SELECT _id FROM maps WHERE byUser ->> 'user7' = '7'`, "7")
	w.expectColumns("conflicts", "_id bigint, a text, b jsonb, c numeric, e jsonb, f.x bigint")
	w.expectColumns("valid", "_id text, n bigint, at timestamptz, tags text[], ship.zip text")
	w.expectColumns("orders_items", "_id bigint, own boolean")
	w.expectColumns("orders_items_1", "_id bigint, items_idx bigint, items.sku text, items.tags text[]")
	w.expect("SELECT * FROM orders_items_tags", "1|0|0|x")

	w.exec("CREATE SCHEMA one; IMPORT FOREIGN SCHEMA " + w.Mongo().Name() + " LIMIT TO (conflicts_e) FROM SERVER mongodb INTO one")
	w.expect("SELECT * FROM one.conflicts_e ORDER BY 1", "1|0|1", "2|NULL|2")
}

func TestSchemaFollowsTheDocuments(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Documents("t", `{"_id": 1, "v": 1, "later": null}`)
	w.Documents("gone", `{"_id": 1}`)
	w.importAll()
	w.exec("CREATE FOREIGN TABLE declared (_id int, v int) SERVER mongodb OPTIONS (table 't')")

	w.Documents("fresh", `{"_id": 1, "xs": [7]}`)
	w.expect("SELECT xs FROM fresh_xs", "7")

	w.Documents("t", `{"first": true, "_id": 2, "v": 2.5, "later": 3}`)
	w.command(`{"drop": "gone"}`)
	w.exec("CALL pgweave.refresh('public')")
	w.expectColumns("t", "_id bigint, v float8, later bigint, first boolean")
	w.expectColumns("declared", "_id integer, v integer")
	w.expect(tableNames, "declared", "fresh", "fresh_xs", "t")

	// Types only widen, and columns stay.
	w.command(`{"delete": "t", "deletes": [{"q": {"_id": 2}, "limit": 1}]}`)
	w.exec("CALL pgweave.refresh('t')")
	w.expectColumns("t", "_id bigint, v float8, later bigint, first boolean")

	// A name that is not found makes pgweave look for changes.
	w.exec("CREATE SCHEMA second; IMPORT FOREIGN SCHEMA " + w.Mongo().Name() + " FROM SERVER mongodb INTO second")
	w.Documents("t", `{"_id": 3, "extra": "x"}`)
	for _, schema := range []string{"public", "second"} {
		w.expectError("SELECT * FROM "+schema+".missing", "42P01", "missing")
		w.expect("SELECT extra FROM "+schema+".t WHERE _id = 3", "x")
	}
}

func TestKindsOfCollection(t *testing.T) {
	t.Parallel()
	checkKindsOfCollection(newWorld(t))
}

func checkKindsOfCollection(w world) {
	const anyCase = `"collation": {"locale": "en", "strength": 2}`
	w.command(`{"create": "people", ` + anyCase + `}`)
	w.command(`{"create": "capped", "capped": true, "size": 4096}`)
	w.command(`{"create": "readings", "timeseries": {"timeField": "at", "metaField": "where"}}`)
	w.command(`{"create": "grown", "viewOn": "people", "pipeline": [{"$match": {"age": {"$gte": 18}}}], ` + anyCase + `}`)
	w.command(`{"create": "broken", "viewOn": "people", "pipeline": [{"$set": {"n": {"$toInt": "$name"}}}], ` + anyCase + `}`)
	w.Documents("people", `{"_id": 1, "name": "ann", "age": 30}`, `{"_id": 2, "name": "Ann", "age": 20}`, `{"_id": 3, "name": "Bob", "age": 9}`)
	w.Documents("capped", `{"_id": 1, "line": "x"}`)
	w.Documents("readings", `{"at": {"$date": "2024-01-01T00:00:00Z"}, "where": {"room": "a"}, "c": 1.5}`,
		`{"at": {"$date": "2024-01-01T00:00:01Z"}, "where": {"room": "a"}}`, `{"at": {"$date": "2024-01-02T00:00:00Z"}, "where": {"room": "b"}, "c": 4}`)
	w.command(`{"createIndexes": "people", "indexes": [{"key": {"name": 1}, "name": "name"}]}`)
	w.importAll()
	w.exec(`CREATE FOREIGN TABLE counts () SERVER mongodb OPTIONS (table 'people',
		pipeline '[{"$group": {"_id": {"$toUpper": "$name"}, "n": {"$sum": 1}}}]')`)
	w.expect(tableNames, "capped", "counts", "grown", "people", "readings")
	for _, table := range []string{"people", "grown"} {
		w.expect("SELECT _id FROM "+table+" WHERE name = 'ann'", "1")
		w.expect("SELECT count(*) FROM "+table+" WHERE name = 'ann' AND name > 'Z'", "1")
		w.expect("SELECT _id FROM "+table+" WHERE name <> 'ann' AND name < 'B'", "2")
		w.expect("SELECT _id FROM "+table+" WHERE name NOT IN ('ann', 'Bob') AND name LIKE 'A%'", "2")
		w.expect("SELECT name, count(*) FROM "+table+" WHERE age > 10 GROUP BY 1 ORDER BY 1", "Ann|1", "ann|1")
		w.expect("SELECT name FROM "+table+" ORDER BY name DESC LIMIT 1", "ann")
	}
	w.expect("SELECT line FROM capped", "x")
	w.expect(`SELECT "where.room", count(*), sum(c) FROM readings WHERE at >= '2024-01-01 00:00:00.5' GROUP BY 1 ORDER BY 1`, "a|1|NULL", "b|1|4")
	w.expect(`SELECT c FROM readings WHERE c > 1 AND "where.room" <> 'b'`, "1.5")
	w.expect(`SELECT count(*) FROM readings WHERE c IS NULL`, "1")
	w.expect("SELECT _id FROM counts WHERE n > 1 AND _id = 'ANN'", "ANN")
	w.expect("SELECT _id FROM counts WHERE _id = 'ann'")
}

// MongoDB refuses a query that is nested more than 200 levels deep.
func TestHugeConditions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Load(harness.MongoDB, "CREATE TABLE t AS SELECT i, i::text AS s FROM generate_series(1, 5) i")
	deep, sum, arms := "i = 1", "i", ""
	for n := range 100 {
		deep, sum = fmt.Sprintf("(i > -%d AND %s OR s = '%[1]d0')", n+1, deep), "(i + "+sum+")"
		arms += fmt.Sprintf(" WHEN s = '%d' THEN i * %[1]d", n)
		if n < 14 || n == 99 {
			w.Check("SELECT i FROM t WHERE " + deep)
			w.Check("SELECT count(*) FILTER (WHERE " + deep + "), sum(" + sum + "), sum(CASE" + arms + " END) FROM t")
		}
	}
}

func TestBadDefinitions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Documents("t", `{"_id": 1}`)
	for sql, part := range map[string]string{
		`(a int) SERVER mongodb OPTIONS (pipeline '[{"$out": "t"}]')`: "would write",
		`(a int) SERVER mongodb OPTIONS (pipeline '[{')`:              "Extended JSON",
		`(a int) SERVER mongodb OPTIONS (on_mismatch 'skip')`:         "error, null",
		`(a int) SERVER mongodb OPTIONS (unwind 'a,b')`:               "does not lie within",
		`(a int OPTIONS (path 'a..b')) SERVER mongodb`:                "is not a path",
		`(a int OPTIONS (position '1')) SERVER mongodb`:               "position",
		`(a interval) SERVER mongodb`:                                 "type interval",
		`() SERVER mongodb OPTIONS (table 'nothing')`:                 "does not exist",
		`() SERVER mongodb OPTIONS (table 't', unwind 'a')`:           "has no array",
	} {
		if got := w.run("CREATE FOREIGN TABLE bad " + sql); !strings.Contains(got.Message(), part) {
			t.Errorf("%s\n got %s\nwant an error with %q", sql, got, part)
		}
	}
	for address, part := range map[string]string{
		"mongodb:///shop": "no host",
		"mongodb://127.0.0.1:1/shop?readPrefrence=secondary":            "readPrefrence",
		"mongodb://127.0.0.1:1/shop?tlsCertificateKeyFilePassword=hush": "is a secret",
		"mongodump://" + t.TempDir() + "/nothing":                       "could not read the dump",
	} {
		got := w.run("CREATE SERVER bad FOREIGN DATA WRAPPER mongodb OPTIONS (url " + harness.Literal(address) + ")")
		if !strings.Contains(got.Message(), part) || strings.Contains(got.Message(), "hush") {
			t.Errorf("%s\n got %s\nwant an error with %q", address, got, part)
		}
	}
}
