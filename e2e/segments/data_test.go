package segments

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pgweave/pgweave/adapters/druid/build"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/fdw/types"
)

// Most rows lie in March, which has a change of the clocks. Floats are eighths, so that their sums are exact.
const table = `
CREATE FUNCTION pick(i int, salt int, n int) RETURNS int LANGUAGE sql IMMUTABLE RETURN abs(hashint4(i * 31 + salt) % n);
CREATE TABLE t AS SELECT
	CASE WHEN i <= 40000 THEN timestamptz '2026-03-28 00:00Z' + i * interval '5.003 s' ELSE timestamptz '2026-04-01 00:00Z' + (i - 40001) / 2 * interval '41 min' END AS __time,
	(ARRAY['a', 'b', 'B', '', 'é', 'a b', U&'\+01F600', U&'\FFFD', NULL])[1 + pick(i, 1, 9)] AS few,
	CASE WHEN i % 50 > 0 THEN 'u' || pick(i, 2, 9000) END AS many,
	pick(i, 3, 7)::bigint AS small,
	CASE WHEN i > 20000 AND i % 3 = 0 THEN NULL WHEN i % 1000 = 0 THEN 9223372036854775807 WHEN i % 1001 = 0 THEN -9223372036854775808 ELSE pick(i, 4, 100000) - 500 END AS big,
	CASE i % 3001 WHEN 0 THEN 'NaN' WHEN 1 THEN 'Infinity' WHEN 2 THEN NULL ELSE (pick(i, 5, 64) - 8) / 8.0::float8 END AS d,
	CASE WHEN i % 7 > 0 THEN pick(i, 6, 16) / 8.0 END::real AS f,
	pick(i, 7, 20)::text AS drifted,
	CASE WHEN i <= 40000 THEN pick(i, 8, 5)::bigint END AS dropped,
	(ARRAY['{x}', '{x,y}', '{z,NULL,y}', NULL])[1 + pick(i, 9, 4)]::text[] AS tags,
	(ARRAY['{1}', '{1,2}', '{}', '{3,NULL}', NULL])[1 + pick(i, 10, 5)]::bigint[] AS numbers,
	(ARRAY['{"a": "x", "b": {"c": 7}}', '{"a": true}', '{"a": 1, "b": {}}', '{"a": {}}', '{"a": {"c": "y"}, "b": {"c": 2.5}}', '{"a": null}',
		'{"a": ["x"], "b.c": 3}', '[1]', '"a"', NULL])[1 + pick(i, 11, 10)]::jsonb AS doc
FROM generate_series(1, 43000) i`

var names = []string{"__time", "few", "many", "small", "big", "d", "f", "drifted", "dropped", "tags", "numbers", "doc"}

var kinds = []schema.Kind{
	schema.Time, schema.String, schema.String, schema.Long, schema.Long, schema.Double, schema.Float, schema.String, schema.Long,
	schema.MultiString, schema.LongArray, schema.JSON,
}

// newWorld holds the table t in a segment for March, and in two later ones that store some columns otherwise.
func newWorld(t *testing.T) *harness.World {
	w, dir := harness.New(t), t.TempDir()
	w.Exec(w.Oracle, table)
	later := map[string]schema.Kind{"drifted": schema.Long, "dropped": schema.None, "tags": schema.StringArray}
	list, err := json.Marshal([]any{
		writeSegment(t, w, filepath.Join(dir, "0"), 3, 4, nil),
		writeSegment(t, w, filepath.Join(dir, "1"), 4, 5, later),
		writeSegment(t, w, filepath.Join(dir, "2"), 5, 7, map[string]schema.Kind{"small": schema.Double}),
	})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "list.json"), list, 0o600))
	var declared []string
	for i, name := range names {
		declared = append(declared, name+" "+kinds[i].Type().OID.SQLName())
	}
	w.Exec(w.Ours, fmt.Sprintf("CREATE SERVER web FOREIGN DATA WRAPPER druid OPTIONS (url 'druid://%s/list.json'); CREATE FOREIGN TABLE t (%s) SERVER web",
		dir, strings.Join(declared, ", ")))
	return w
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeSegment(t *testing.T, w *harness.World, dir string, fromMonth, toMonth time.Month, otherwise map[string]schema.Kind) map[string]any {
	var columns []schema.Column
	var columnTypes []types.Type
	var selected []string
	for i, name := range names {
		kind, changed := otherwise[name]
		if !changed {
			kind = kinds[i]
		}
		if kind != schema.None {
			columns, columnTypes = append(columns, schema.Column{Name: name, Kind: kind}), append(columnTypes, kind.Type())
			selected = append(selected, name)
		}
	}
	from, to := time.Date(2026, fromMonth, 1, 0, 0, 0, 0, time.UTC), time.Date(2026, toMonth, 1, 0, 0, 0, 0, time.UTC)
	result := w.Oracle.PgConn().ExecParams(t.Context(), fmt.Sprintf("SELECT %s FROM t WHERE __time >= '%s' AND __time < '%s'",
		strings.Join(selected, ", "), from.Format(time.RFC3339), to.Format(time.RFC3339)), nil, nil, nil, nil).Read()
	must(t, result.Err)
	rows, env := make([][]types.Value, len(result.Rows)), types.DefaultEnv()
	for r, row := range result.Rows {
		rows[r] = make([]types.Value, len(row))
		for c, text := range row {
			if text != nil {
				var err error
				rows[r][c], err = types.ParseText(env, columnTypes[c], string(text))
				must(t, err)
			}
		}
	}
	batch, err := types.BatchOf(columnTypes, rows)
	must(t, err)
	builder, err := build.New(columns)
	must(t, err)
	must(t, builder.Append(batch, nil))
	interval := timeline.Interval{Start: from.UnixMilli(), End: to.UnixMilli()}
	written, err := builder.Write(t.Context(), dir, interval.Start, interval.End)
	must(t, err)
	return map[string]any{
		"dataSource": "t", "interval": interval, "version": "1", "size": written.Size,
		"loadSpec": timeline.LoadSpec{Type: "local", Path: dir}, "shardSpec": map[string]any{"type": "numbered", "partitions": 1},
	}
}
