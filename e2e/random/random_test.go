package random

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

// TestExpressions selects typed expressions. Most statements have several, since few differ.
func TestExpressions(t *testing.T) {
	t.Parallel()
	const perStatement = 10
	run(t, typedTables, func(g *generator) statement {
		g.rich = true
		from, in := g.table()
		if g.oneIn(4) {
			return statement{fmt.Sprintf("SELECT %s FROM %s WHERE id %% 5 = %d", g.expand(pick(g.Rand, fallible), in, "", g.IntN(2), nil), from, g.IntN(5)), 1}
		}
		exprs := repeat(perStatement, func() string { return g.compound(in, g.anySort(in), g.IntN(3)) })
		return statement{"SELECT id, " + strings.Join(exprs, ", ") + " FROM " + from, perStatement}
	})
}

// TestQueries joins, nests, groups and combines tables of two sources.
func TestQueries(t *testing.T) {
	t.Parallel()
	run(t, typedTables, func(g *generator) statement {
		g.rich = true
		return statement{g.query(g.someSorts(g.tables[0].scope("")), nil, 1+g.IntN(2)), 1}
	})
}

func typedTables(r *rand.Rand) []table {
	return []table{newTable(r, "a", harness.Postgres, 16, false), newTable(r, "b", harness.Postgres, 9, false), newTable(r, "c", harness.MongoDB, 12, false)}
}

func TestPushdown(t *testing.T) {
	for _, kind := range []harness.Kind{harness.MongoDB, harness.Postgres, harness.MySQL, harness.MariaDB, harness.Parquet} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			Pushdown(t, kind)
		})
	}
}
