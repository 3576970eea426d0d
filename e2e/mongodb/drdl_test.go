package mongodb_test

import (
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

const drdl = `schema:
- db: DATABASE
  tables:
  - table: orders
    collection: orders
    pipeline: []
    columns:
    - {Name: _id, MongoType: bson.ObjectId, SqlName: _id, SqlType: varchar}
    - {Name: placed, MongoType: date, SqlName: placed_at, SqlType: timestamp}
    - {Name: ship.zip, MongoType: string, SqlName: ship.zip, SqlType: varchar}
    - {Name: where, MongoType: geo.2darray, SqlName: where, SqlType: "numeric[]"}
  - table: orders_items
    collection: orders
    pipeline:
    - $unwind:
        includeArrayIndex: items_idx
        path: $items
    columns:
    - Name: _id
      MongoType: bson.ObjectId
      SqlType: varchar
    - Name: items.price
      MongoType: float64
      SqlName: items.price
      SqlType: numeric
    - Name: items_idx
      MongoType: int
      SqlName: items_idx
      SqlType: numeric
`

func TestDRDL(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Documents("orders", `{"_id": {"$oid": "0123456789abcdef01234567"}, "placed": {"$date": "2024-05-06T07:08:09Z"}, "ship": {"zip": "Z"},
		"where": [1.5, 2], "items": [{"price": 2.5}, {"price": 4}], "unlisted": 1}`)
	name := w.Mongo().Name()
	clean := strings.Replace(drdl, "DATABASE", name, 1)
	importing := func(text string) string {
		return "IMPORT FOREIGN SCHEMA " + name + " FROM SERVER mongodb INTO public OPTIONS (drdl " + harness.Literal(text) + ")"
	}
	for broken, part := range map[string]string{
		strings.Replace(clean, "      SqlType: varchar", "      SqlType: blob", 1): `line 19: column "_id" has the unknown SqlType "blob"`,
		strings.Replace(clean, "    - $unwind:", "    - $out:", 1):                 "line 15",
		strings.Replace(clean, "      MongoType: int", "\tMongoType: int", 1):      "line 2",
		strings.Replace(clean, "table: orders_items", "table: orders", 1):          "line 12",
		strings.Replace(clean, name, "other", 1):                                   "has no db",
		"":                                                                         "has no db",
	} {
		w.expectError(importing(broken), "HV024", part)
		w.expect(tableNames)
	}
	for _, saved := range []string{clean, "\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n# saved by hand\n" + strings.TrimSpace(clean)} {
		w.exec(importing(saved) + "; CALL pgweave.refresh('public')")
		w.expect(tableNames, "orders", "orders_items")
		w.expectColumns("orders", "_id text, placed_at timestamp without time zone, ship.zip text, where float8[]")
		w.expect("SELECT * FROM orders", "0123456789abcdef01234567|2024-05-06 07:08:09|Z|{1.5,2}")
		w.expect(`SELECT items_idx, "items.price", "ship.zip" FROM orders JOIN orders_items USING (_id) WHERE "items.price" > 3`, "1|4|Z")
		w.exec("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	}
}
