package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

func date(day string) string { return `{"$date": "` + day + `T00:00:00Z"}` }

// find is the command that reads some fields of the documents that match.
func find(collection, filter, fields string) string {
	return fmt.Sprintf(`{"find": %q, "filter": {%s}, "projection": {"_id": 0, "%s": 1}, "batchSize": 1000000}`,
		collection, filter, strings.Join(strings.Fields(fields), `": 1, "`))
}

func aggregate(collection string, stages ...string) string {
	return fmt.Sprintf(`{"aggregate": %q, "pipeline": [{%s}], "cursor": {}}`, collection, strings.Join(stages, "}, {"))
}

// findOrGroup gives two floors: reading the fields, and grouping them in MongoDB.
func findOrGroup(collection, filter, fields, group string) [][]string {
	return [][]string{{find(collection, filter, fields)}, {aggregate(collection, `"$match": {`+filter+`}`, `"$group": {`+group+`}`)}}
}

const extractColumns = "o_orderkey, o_custkey, o_orderstatus, o_totalprice, o_orderdate, o_orderpriority, o_clerk, o_comment"

var extractQuery = query{
	name: "extract", scanBound: true,
	sql:    "SELECT " + extractColumns + " FROM docs.orders",
	floors: [][]string{{find("orders", "", strings.ReplaceAll(extractColumns, ",", ""))}},
}

// workloadQueries takes the keys of the few customers that xjoin_sel selects, for its floor.
func workloadQueries(richCustomers string) []query {
	return []query{{
		name: "selective", scanBound: true,
		sql: `SELECT count(*), sum(l_extendedprice * l_discount) FROM docs.lineitem
			WHERE l_shipdate >= timestamp '1994-01-01 00:00:00' AND l_shipdate < timestamp '1995-01-01 00:00:00'
			AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24`,
		floors: findOrGroup("lineitem",
			`"l_shipdate": {"$gte": `+date("1994-01-01")+`, "$lt": `+date("1995-01-01")+`},
				"l_discount": {"$gte": 0.05, "$lte": 0.07}, "l_quantity": {"$lt": 24}`,
			"l_extendedprice l_discount",
			`"_id": null, "n": {"$sum": 1}, "s": {"$sum": {"$multiply": ["$l_extendedprice", "$l_discount"]}}`),
	}, {
		name: "q1", scanBound: true,
		sql: `SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice * (1 - l_discount)), avg(l_discount), count(*)
			FROM docs.lineitem WHERE l_shipdate <= timestamp '1998-09-02 00:00:00' GROUP BY 1, 2 ORDER BY 1, 2`,
		floors: findOrGroup("lineitem", `"l_shipdate": {"$lte": `+date("1998-09-02")+`}`,
			"l_returnflag l_linestatus l_quantity l_extendedprice l_discount",
			`"_id": {"f": "$l_returnflag", "s": "$l_linestatus"}, "q": {"$sum": "$l_quantity"}, "d": {"$avg": "$l_discount"}, "n": {"$sum": 1},
				"p": {"$sum": {"$multiply": ["$l_extendedprice", {"$subtract": [1, "$l_discount"]}]}}`),
	}, {
		name: "month", scanBound: true,
		sql: "SELECT date_trunc('month', o_orderdate), sum(o_totalprice) FROM docs.orders GROUP BY 1 ORDER BY 1",
		floors: findOrGroup("orders", "", "o_orderdate o_totalprice",
			`"_id": {"$dateTrunc": {"date": "$o_orderdate", "unit": "month"}}, "s": {"$sum": "$o_totalprice"}`),
	}, {
		name: "top10", scanBound: true,
		sql: "SELECT o_orderkey, o_totalprice FROM docs.orders ORDER BY o_totalprice DESC LIMIT 10",
		floors: [][]string{{
			`{"find": "orders", "projection": {"_id": 0, "o_orderkey": 1, "o_totalprice": 1}, "sort": {"o_totalprice": -1}, "limit": 10}`,
		}},
	}, {
		name: "fnfilter", scanBound: true,
		sql: "SELECT count(*) FROM docs.orders WHERE extract(year FROM o_orderdate) = 1995 AND upper(o_orderpriority) = '1-URGENT'",
		floors: findOrGroup("orders",
			`"o_orderdate": {"$gte": `+date("1995-01-01")+`, "$lt": `+date("1996-01-01")+`}, "o_orderpriority": {"$regex": "^1-URGENT$", "$options": "i"}`,
			"o_orderpriority", `"_id": null, "n": {"$sum": 1}`),
	}, {
		name: "xjoin", scanBound: true,
		sql: `SELECT n_name, sum(o_totalprice) FROM docs.orders JOIN rel.customer ON o_custkey = c_custkey
			JOIN rel.nation ON c_nationkey = n_nationkey GROUP BY 1 ORDER BY 1`,
		floors: findOrGroup("orders", "", "o_custkey o_totalprice", `"_id": "$o_custkey", "s": {"$sum": "$o_totalprice"}`),
	}, {
		name:   "xjoin_sel",
		sql:    "SELECT count(*), sum(o_totalprice) FROM docs.orders JOIN rel.customer ON o_custkey = c_custkey WHERE c_acctbal > 9990",
		floors: [][]string{{find("orders", `"o_custkey": {"$in": [`+richCustomers+`]}`, "o_custkey o_totalprice")}},
	}, {
		name: "q3", scanBound: true,
		sql: `SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) r, o_orderdate FROM rel.customer, docs.orders, docs.lineitem
			WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
			AND o_orderdate < timestamp '1995-03-15 00:00:00' AND l_shipdate > timestamp '1995-03-15 00:00:00'
			GROUP BY l_orderkey, o_orderdate ORDER BY r DESC LIMIT 10`,
		floors: [][]string{{
			find("orders", `"o_orderdate": {"$lt": `+date("1995-03-15")+`}`, "o_orderkey o_custkey o_orderdate"),
			find("lineitem", `"l_shipdate": {"$gt": `+date("1995-03-15")+`}`, "l_orderkey l_extendedprice l_discount"),
		}},
	}, extractQuery, {
		name:   "point",
		sql:    "SELECT o_orderkey, o_totalprice FROM docs.orders WHERE o_orderkey = 32001",
		floors: [][]string{{find("orders", `"o_orderkey": 32001`, "o_orderkey o_totalprice")}},
	}}
}

func workload(ctx context.Context, b *bench) error {
	timings, err := raceWorkload(ctx, b, loopback)
	if b.chart == "" || err != nil {
		return err
	}
	lead, ok := leadOf(timings)
	if !ok {
		return errors.New("the chart needs a Trino")
	}
	c := chart{
		title:  fmt.Sprintf("Time for each query: Trino takes %.1f times as long, by geometric mean", lead.mean),
		series: [3]string{"pgweave", "Trino (the faster version)", "MongoDB's share alone"},
	}
	for _, t := range timings {
		c.rows = append(c.rows, chartRow{t.name, [3]time.Duration{t.ours, t.peer(), t.floor}})
	}
	return c.draw(b.chart)
}

func relayedWorkload(ctx context.Context, b *bench) error {
	fmt.Print("Both sources are behind one link of 1 Gbit/s, with a round trip of 1 ms.\n\n")
	_, err := raceWorkload(ctx, b, relayed)
	return err
}

func raceWorkload(ctx context.Context, b *bench, via linkName) ([]timing, error) {
	s, err := b.openSite(ctx, workloadData, via)
	if err != nil {
		return nil, err
	}
	rows, _ := s.conn.Query(ctx, "SELECT c_custkey::text FROM rel.customer WHERE c_acctbal > 9990")
	keys, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	timings, err := b.race(ctx, s, workloadQueries(strings.Join(keys, ", ")))
	if l, ok := leadOf(timings); ok {
		atLeast("Trino ÷ pgweave, geometric mean", l.mean, 3)
		atLeast("Trino ÷ pgweave, median", l.median, 2)
		atLeast("Trino ÷ pgweave, least", l.least, 1)
	}
	var worst float64
	for _, t := range timings {
		if t.scanBound {
			worst = max(worst, ratio(t.ours, t.floor))
		}
	}
	if worst > 0 {
		atMost("pgweave ÷ floor, worst scan-bound query", worst, 1.2)
	}
	return timings, err
}

// scaling runs the workload on a tenth of its data too.
func scaling(ctx context.Context, b *bench) error {
	queries, errQueries := b.selected(workloadQueries(""))
	small, errSmall := b.openSite(ctx, tenthOfWorkload, loopback)
	large, errLarge := b.openSite(ctx, workloadData, loopback)
	if err := errors.Join(errQueries, errSmall, errLarge); err != nil {
		return err
	}
	printHeader("Query", "A tenth of the data", "All of it", "Growth")
	var worst float64
	for _, q := range queries {
		var took [2]time.Duration
		for i, s := range []*site{small, large} {
			var err error
			if took[i], _, err = b.timeOurs(ctx, s, q.sql); err != nil {
				return fmt.Errorf("%s: %w", q.name, err)
			}
		}
		printRow(q.name, millis(took[0]), millis(took[1]), times(took[1], took[0]))
		worst = max(worst, ratio(took[1], took[0]))
	}
	atMost("Worst growth", worst, 11)
	return nil
}
