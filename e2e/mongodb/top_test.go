package mongodb_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/harness"
)

// An index keeps each type apart, and null and NaN first. Pushdown off gives the order to compare with.
func TestTopRowsOfAnUntidyIndex(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := untidy{rand.New(rand.NewPCG(5, 0))}
	w.insert("t", 600, func(i int) bson.D {
		number, text := r.scalar(r.IntN(2)*2), r.scalar([]int{0, 2, 4, 5, 5, 6, 7}[r.IntN(7)])
		if i%200 < 2 {
			number, text = []any{nil, math.NaN()}[i%2], nil
		}
		return d("_id", i, "f", number, "s", text, "o", d("at", r.scalar(6)))
	})
	w.command(`{"createIndexes": "t", "indexes": [{"key": {"f": 1}, "name": "f"}, {"key": {"s": -1}, "name": "s"}, {"key": {"o.at": 1}, "name": "at"}]}`)
	w.importAll()
	for column, bound := range map[string]string{"f": "0.5", "s": "'0180'", `"o.at"`: "'2001-01-01'"} {
		for _, filter := range []string{"true", column + " > " + bound, column + " <= " + bound + " AND _id % 2 = 0"} {
			for _, order := range []string{"ASC", "DESC", "ASC NULLS FIRST", "DESC NULLS LAST"} {
				sql := fmt.Sprintf("SELECT %s FROM t WHERE %s ORDER BY 1 %s LIMIT %d OFFSET %d", column, filter, order, 1+r.IntN(200), r.IntN(3))
				if got, difference := w.Diff(harness.Query{SQL: sql, NoOracle: true}); difference != nil || len(got.Rows) == 0 {
					t.Error(sql, difference, got.Err)
				}
				w.expectRemote(sql, "$unionWith", true)
			}
		}
	}
}
