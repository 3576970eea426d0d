package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/pgweave/pgweave/e2e/tpch"
)

// tpchQueries races the 22 queries, with orders, lineitem and part in MongoDB.
func tpchQueries(ctx context.Context, b *bench) error {
	s, err := b.openSite(ctx, tpchData, loopback)
	if err != nil {
		return err
	}
	texts, err := b.loaded[tpchData].Queries(ctx)
	if err != nil {
		return err
	}
	// Query 15 compares two sums for equality, which doubles would leave to chance.
	const revenue = "l_extendedprice * (1 - l_discount)"
	texts[14] = strings.ReplaceAll(texts[14], revenue, "CAST("+revenue+" AS decimal(18, 4))")
	// Trino cannot group by an alias.
	texts[14] = regexp.MustCompile(`GROUP BY\s+supplier_no`).ReplaceAllString(texts[14], "GROUP BY l_suppkey")
	queries := make([]query, len(texts))
	for i, text := range texts {
		queries[i] = query{name: fmt.Sprint("q", i+1), sql: text, trino: withTables(strings.TrimRight(text, "; \n"))}
	}
	timings, err := b.race(ctx, s, queries)
	printLead(timings)
	return err
}

// withTables stands in for a search path, which Trino lacks. It inlines each WITH query.
func withTables(sql string) string {
	var names []string
	for _, table := range tpch.Documents {
		names = append(names, fmt.Sprintf("%s AS (SELECT * FROM docs.%[1]s)", table))
	}
	for _, table := range tpch.Relational {
		names = append(names, fmt.Sprintf("%s AS (SELECT * FROM rel.%[1]s)", table))
	}
	if rest, ok := strings.CutPrefix(sql, "WITH"); ok {
		sql = "," + rest
	}
	return "WITH " + strings.Join(names, ", ") + " " + sql
}
