package main

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/mongo"
)

// makeBaskets stores each order as one document, with a subdocument, an array of strings and an array of items.
func makeBaskets(ctx context.Context, db *mongo.Database) error {
	pipeline, err := command(aggregate("orders",
		`"$lookup": {"from": "lineitem", "localField": "o_orderkey", "foreignField": "l_orderkey", "as": "lines"}`,
		`"$project": {"_id": "$o_orderkey", "customer": "$o_custkey", "placed": "$o_orderdate", "total": "$o_totalprice",
			"handling": {"status": "$o_orderstatus", "priority": "$o_orderpriority", "clerk": "$o_clerk", "note": "$o_comment"},
			"modes": {"$setUnion": ["$lines.l_shipmode"]},
			"items": {"$map": {"input": "$lines", "in": {"part": "$$this.l_partkey", "supplier": "$$this.l_suppkey",
				"quantity": "$$this.l_quantity", "price": "$$this.l_extendedprice", "ship": {"mode": "$$this.l_shipmode", "day": "$$this.l_shipdate"}}}}}`,
		`"$out": "baskets"`))
	if err == nil {
		err = drainCursor(ctx, db, pipeline)
	}
	return err
}

const unnestItems = "docs.baskets CROSS JOIN UNNEST(items) i (part, supplier, quantity, price, ship)"

var nestedQueries = []query{{
	name:  "field_group",
	sql:   `SELECT "handling.priority", count(*), sum(total) FROM docs.baskets GROUP BY 1`,
	trino: `SELECT handling.priority, count(*), sum(total) FROM docs.baskets GROUP BY 1`,
}, {
	name:  "field_filter",
	sql:   `SELECT _id, total FROM docs.baskets WHERE "handling.clerk" = 'Clerk#000000042'`,
	trino: `SELECT _id, total FROM docs.baskets WHERE handling.clerk = 'Clerk#000000042'`,
}, {
	name:  "field_like",
	sql:   `SELECT count(*) FROM docs.baskets WHERE "handling.note" LIKE '%special%requests%'`,
	trino: `SELECT count(*) FROM docs.baskets WHERE handling.note LIKE '%special%requests%'`,
}, {
	name:  "array_has",
	sql:   `SELECT count(*), sum(total) FROM docs.baskets WHERE 'AIR' = ANY (modes) AND 'RAIL' = ANY (modes)`,
	trino: `SELECT count(*), sum(total) FROM docs.baskets WHERE contains(modes, 'AIR') AND contains(modes, 'RAIL')`,
}, {
	name: "array_size",
	sql:  `SELECT cardinality(modes), count(*) FROM docs.baskets GROUP BY 1`,
}, {
	name:  "item_group",
	sql:   `SELECT "items.ship.mode", sum("items.quantity"), avg("items.price") FROM docs.baskets_items GROUP BY 1`,
	trino: `SELECT ship.mode, sum(quantity), avg(price) FROM ` + unnestItems + ` GROUP BY 1`,
}, {
	name:  "item_filter",
	sql:   `SELECT _id, "items.price" FROM docs.baskets_items WHERE "items.part" = 42`,
	trino: `SELECT _id, price FROM ` + unnestItems + ` WHERE part = 42`,
}, {
	name: "item_parent",
	sql: `SELECT "handling.status", sum("items.price") FROM docs.baskets JOIN docs.baskets_items USING (_id)
		WHERE placed >= timestamp '1997-01-01 00:00:00' GROUP BY 1`,
	trino: `SELECT handling.status, sum(price) FROM ` + unnestItems + ` WHERE placed >= timestamp '1997-01-01 00:00:00' GROUP BY 1`,
}, {
	name: "item_xjoin",
	sql: `SELECT s_name, sum("items.price") FROM docs.baskets_items JOIN rel.supplier ON "items.supplier" = s_suppkey
		WHERE s_acctbal > 9000 GROUP BY 1`,
	trino: `SELECT s_name, sum(price) FROM ` + unnestItems + ` JOIN rel.supplier ON supplier = s_suppkey WHERE s_acctbal > 9000 GROUP BY 1`,
}, {
	name:  "one_basket",
	sql:   `SELECT "items.part", "items.ship.mode" FROM docs.baskets_items WHERE _id = 32`,
	trino: `SELECT part, ship.mode FROM ` + unnestItems + ` WHERE _id = 32`,
}}

func nested(ctx context.Context, b *bench) error {
	s, err := b.openSite(ctx, workloadData, loopback)
	if err != nil {
		return err
	}
	if err := warm(ctx, s.docs, "baskets"); err != nil {
		return err
	}
	timings, err := b.race(ctx, s, nestedQueries)
	printLead(timings)
	return err
}
