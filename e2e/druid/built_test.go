package druid

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/adapters/druid/segment/segmenttest"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// register makes a folder the only segment of a new datasource.
func register(t *testing.T, c *testserver.DruidCluster, prefix, dir string) (datasource string) {
	t.Helper()
	const version = "2026-02-01T00:00:00.000Z"
	datasource = c.Datasource(t, prefix)
	stored := filepath.Join(c.DeepStorage, datasource+"_first")
	err := os.CopyFS(stored, os.DirFS(dir))
	start, end, _ := strings.Cut(segmenttest.Interval, "/")
	payload, _ := json.Marshal(testserver.JSON{"dataSource": datasource, "interval": segmenttest.Interval, "version": version, "binaryVersion": 9, "size": 1,
		"loadSpec": testserver.JSON{"type": "local", "path": stored}, "shardSpec": testserver.JSON{"type": "numbered", "partitionNum": 0, "partitions": 1}})
	db, errConnect := pgx.Connect(t.Context(), c.Metadata)
	if err := cmp.Or(err, errConnect); err != nil {
		t.Fatal(err)
	}
	defer db.Close(t.Context())
	if _, err := db.Exec(t.Context(), `INSERT INTO druid_segments (id, datasource, start, "end", version, created_date, used_status_last_updated, partitioned, used, payload)
		VALUES ($1, $2, $3, $4, $5, $5, $5, true, true, $6)`, strings.Join([]string{datasource, start, end, version}, "_"), datasource, start, end, version, payload); err != nil {
		t.Fatal(err)
	}
	return datasource
}

func awaitInSQL(t *testing.T, c *testserver.DruidCluster, datasources ...string) {
	t.Helper()
	for _, name := range datasources {
		if err := testserver.Poll(name+" in SQL", func() (bool, error) {
			var columns []any
			err := c.SQL(&columns, "SELECT COLUMN_NAME FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = ?", name)
			return len(columns) > 0, err
		}); err != nil {
			t.Fatal(err)
		}
	}
}

// Each of these reads another part of a segment: a bitmap, the order of a dictionary, or a path's own column.
var (
	indexedFilters = []string{
		`__time >= TIMESTAMP '2026-01-01 11:00:00' AND __time < TIMESTAMP '2026-01-01 13:00:00'`,
		`"long" IS NULL`, `"double" IS NULL`, `"float" > 1`, `bits12 < 0 AND table15 > 5000000000000000`,
		`"text" IS NULL`, `"text" = ''`, `"text" = '😀'`, "\"text\" = '\uFFFD'", "\"text\" > '😀' AND \"text\" <= '\uFFFDa'", `"text" LIKE 'xxxxxx%'`,
		`few <> 'a'`, `many >= 'https://example.com/4'`, `multi = 'a'`, `multi IS NULL`, `MV_CONTAINS(multi, 'é')`,
		`texts IS NULL`, `texts = ARRAY['a']`, `ARRAY_CONTAINS(texts, '😀')`, `ARRAY_CONTAINS(longs, -3)`, `longs = ARRAY[2147483648]`, `ARRAY_CONTAINS(doubles, 3.0)`,
		`document IS NULL`, `JSON_VALUE(record, '$.n' RETURNING BIGINT) BETWEEN -5 AND 100`, `JSON_VALUE(record, '$.d' RETURNING DOUBLE) = 7.5`,
		`JSON_VALUE(record, '$.s') >= 'é'`, `JSON_VALUE(record, '$.s') IS NULL`, `ARRAY_CONTAINS(JSON_VALUE(record, '$.tags' RETURNING VARCHAR ARRAY), 't1')`,
		`JSON_VALUE(record, '$.o[''p.q''][0].x' RETURNING BIGINT) = 1`, `JSON_VALUE(document, '$.a') = '1'`,
	}
	groupedExpressions = []string{
		`"text"`, `multi`, `texts`, `longs`, `"table255"`, `JSON_VALUE(document, '$.a')`, `JSON_VALUE(document, '$' RETURNING VARCHAR ARRAY)`,
		`JSON_VALUE(document, '$[''b.c'']' RETURNING DOUBLE)`, `JSON_VALUE(document, '$[0].é' RETURNING BIGINT)`, `JSON_VALUE(record, '$.n' RETURNING BIGINT)`,
	}
)

func TestDruidAnswersAlikeFromBuiltSegments(t *testing.T) {
	t.Parallel()
	c, set := testserver.Druid(t), samples(t)
	queries := map[string][]string{"tall": {
		`SELECT few, COUNT(*), SUM(id) FROM %s WHERE many < 'https://example.com/2' GROUP BY 1`,
		`SELECT id, few, many FROM %s`,
		`SELECT COUNT(*), SUM(id) FROM %s WHERE few = 'b'`,
	}}
	var columns, sums []string
	wide := without(set.wide.table, "mixed")
	for _, column := range wide.Columns {
		if columns = append(columns, `"`+column.Name+`"`); strings.HasPrefix(column.Name, "bits") || strings.HasPrefix(column.Name, "table") {
			sums = append(sums, "SUM("+column.Name+")")
		}
	}
	queries["wide"] = []string{"SELECT " + strings.Join(columns, ", ") + " FROM %s", "SELECT " + strings.Join(sums, ", ") + " FROM %s",
		"SELECT " + strings.Join(sums, ", ") + " FROM %s WHERE few = 'a'", `SELECT SUM(JSON_VALUE(record, '$.d' RETURNING DOUBLE)), SUM(JSON_VALUE(record, '$.n' RETURNING BIGINT)) FROM %s`}
	for _, filter := range indexedFilters {
		queries["wide"] = append(queries["wide"], "SELECT id FROM %s WHERE "+filter)
	}
	for _, expression := range groupedExpressions {
		queries["wide"] = append(queries["wide"], "SELECT "+expression+", COUNT(*), SUM(id) FROM %s GROUP BY 1")
	}

	ours, theirs := map[string]string{}, map[string]string{}
	for _, s := range []sample{set.wide, set.tall} {
		dir := t.TempDir()
		if _, err := without(s.table, "mixed").Write(t.Context(), dir); err != nil {
			t.Fatal(err)
		}
		ours[s.name], theirs[s.name] = register(t, c, "built", dir), register(t, c, "own", s.path(encodings[0]))
	}
	for name, queries := range queries {
		awaitInSQL(t, c, ours[name], theirs[name])
		for _, query := range queries {
			var got, want []json.RawMessage
			if err := errors.Join(c.SQL(&got, strings.Replace(query, "%s", ours[name], 1)), c.SQL(&want, strings.Replace(query, "%s", theirs[name], 1))); err != nil {
				t.Errorf("%s: %v", query, err)
			} else if difference := firstDifference(got, want); difference != "" {
				t.Errorf("%s: %s", query, difference)
			}
		}
	}

	t.Run("compacted", func(t *testing.T) {
		if err := c.RunTasks(testserver.JSON{"type": "compact", "dataSource": ours["wide"],
			"ioConfig": testserver.JSON{"type": "compact", "inputSpec": testserver.JSON{"type": "interval", "interval": segmenttest.Interval}}}); err != nil {
			t.Fatal(err)
		}
		dirs, _ := filepath.Glob(filepath.Join(c.DeepStorage, ours["wide"], "*", "*", "0", "index"))
		if len(dirs) != 1 {
			t.Fatalf("the compaction left %q", dirs)
		}
		compacted, err := segment.Open(dirs[0], "compacted")
		if err != nil {
			t.Fatal(err)
		}
		defer compacted.Close()
		if err := wide.Compare(compacted); err != nil {
			t.Error(err)
		}
	})
}

func firstDifference(got, want []json.RawMessage) string {
	if len(got) != len(want) || len(want) == 0 {
		return fmt.Sprintf("got %d rows, want %d and not none", len(got), len(want))
	}
	for i := range want {
		if !slices.Equal(got[i], want[i]) {
			return fmt.Sprintf("row %d is\n%s, want\n%s", i, got[i], want[i])
		}
	}
	return ""
}
