package druid

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment/segmenttest"
	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/fdw/types"
)

// importListed gives pgweave a table for each name, whose only segment is in that folder.
func importListed(t *testing.T, w *harness.World, dirs map[string]string) {
	t.Helper()
	var entries []testserver.JSON
	for name, dir := range dirs {
		entries = append(entries, testserver.JSON{"dataSource": name, "interval": segmenttest.Interval, "version": "1", "loadSpec": testserver.JSON{"type": "local", "path": dir}})
	}
	list, _ := json.Marshal(entries)
	if _, err := w.Ours.Exec(t.Context(), `CREATE SERVER listed FOREIGN DATA WRAPPER druid OPTIONS (url 'druid://', segment_list `+harness.Literal(string(list))+`);
		CREATE USER MAPPING FOR PUBLIC SERVER listed; IMPORT FOREIGN SCHEMA druid FROM SERVER listed INTO public`); err != nil {
		t.Fatal(err)
	}
}

// storeInOracle makes a table in PostgreSQL.
func storeInOracle(t *testing.T, w *harness.World, name string, table segmenttest.Table) {
	t.Helper()
	var definitions []string
	var text strings.Builder
	for _, c := range table.Columns {
		definitions = append(definitions, pgx.Identifier{c.Name}.Sanitize()+" "+c.Kind.Type().OID.SQLName())
	}
	for _, row := range table.Rows {
		fields := make([]string, len(row))
		for i, value := range row {
			c := table.Columns[i]
			if c.Kind == schema.None { // values of several types show as text
				value, _ = schema.Column{Kind: schema.String}.Convert(value)
			}
			if value != nil {
				fields[i] = `"` + strings.ReplaceAll(types.FormatText(types.DefaultEnv(), c.Kind.Type(), value), `"`, `""`) + `"`
			}
		}
		text.WriteString(strings.Join(fields, ",") + "\n")
	}
	_, err := w.Oracle.Exec(t.Context(), fmt.Sprintf("CREATE TABLE %s (%s)", name, strings.Join(definitions, ", ")))
	if err == nil {
		_, err = w.Oracle.PgConn().CopyFrom(t.Context(), strings.NewReader(text.String()), "COPY "+name+" FROM STDIN (FORMAT csv)")
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryEncodingIsQueried(t *testing.T) {
	t.Parallel()
	set, w := samples(t), harness.New(t)
	dirs := map[string]string{}
	for _, s := range []sample{set.wide, set.tall, set.unsorted} {
		storeInOracle(t, w, s.name, s.table)
		for _, e := range s.encodings {
			dirs[s.name+"_"+e.name] = s.path(e)
			if _, err := w.Oracle.Exec(t.Context(), fmt.Sprintf("CREATE VIEW %s_%s AS TABLE %[1]s", s.name, e.name)); err != nil {
				t.Fatal(err)
			}
		}
	}
	importListed(t, w, dirs)
	check := func(s sample, queries ...string) {
		for _, e := range s.encodings {
			var columns []string
			for _, c := range s.kept(e).Columns {
				columns = append(columns, pgx.Identifier{c.Name}.Sanitize())
			}
			for _, query := range queries {
				w.Check(strings.NewReplacer("$table", s.name+"_"+e.name, "$columns", strings.Join(columns, ", ")).Replace(query))
			}
		}
	}
	check(set.wide,
		`SELECT $columns FROM $table WHERE __time >= '2026-01-01 22:30Z'`,
		`SELECT $columns FROM $table WHERE text = '😀' OR unindexed = 'é' OR auto_text = 'B'`,
		`SELECT text, count(*), sum(bits20), min(auto_long), count(auto_double) FROM $table WHERE auto_text > '😀' OR auto_text IS NULL OR text < 'a' GROUP BY 1`,
		`SELECT few, count(DISTINCT many), max(table255), count(multi), count(longs), count(record) FROM $table WHERE long IS NOT NULL GROUP BY 1`,
		`SELECT id FROM $table WHERE 'a' = ANY (multi) OR 'a' = ANY (texts) OR record ->> 'n' = '7'`)
	check(set.tall, `SELECT few, count(*), min(many), max(many) FROM $table WHERE many >= 'https://example.com/4' GROUP BY 1`)
	check(set.unsorted,
		`SELECT $columns FROM $table WHERE __time BETWEEN '2026-01-01 03:00Z' AND '2026-01-01 09:00Z'`,
		`SELECT date_trunc('hour', __time), count(*), min(__time) FROM $table GROUP BY 1`)

	if got := harness.Run(w.Ours.PgConn(), "SELECT pg_typeof(sketch), count(sketch) FROM wide_zstd GROUP BY 1", nil, false); fmt.Sprint(got.Lines()) != "[bytea|8500]" {
		t.Errorf("the sketches: %s", got)
	}
}

func TestBadSegmentsFailQueriesByName(t *testing.T) {
	t.Parallel()
	w, dirs := harness.New(t), map[string]string{}
	faults := map[string]struct {
		apply func(dir string) error
		code  string
	}{
		"cut":     {func(dir string) error { return os.Truncate(filepath.Join(dir, "00000.smoosh"), 5000) }, pgerrcode.DataCorrupted},
		"deleted": {os.RemoveAll, pgerrcode.UndefinedFile},
		"newer": {func(dir string) error {
			return os.WriteFile(filepath.Join(dir, "version.bin"), []byte{0, 0, 0, 11}, 0o600)
		}, pgerrcode.FeatureNotSupported},
	}
	table := segmenttest.Random(1, 10_000, "many")
	for name := range faults {
		dirs[name] = t.TempDir()
		if _, err := table.Write(t.Context(), dirs[name]); err != nil {
			t.Fatal(err)
		}
	}
	importListed(t, w, dirs)
	for name, fault := range faults {
		count := func() harness.Result {
			return harness.Run(w.Ours.PgConn(), "SELECT count(many) FROM "+name, nil, false)
		}
		if got := count(); fmt.Sprint(got.Lines()) != "[10000]" {
			t.Fatalf("before the segment is %s: %s", name, got)
		}
		if err := fault.apply(dirs[name]); err != nil {
			t.Fatal(err)
		}
		if got := count(); got.Code() != fault.code || !strings.Contains(got.Message(), name+"_2026-01-01T00:00:00.000Z") {
			t.Errorf("after the segment is %s: %s; want %s with its id", name, got, fault.code)
		}
	}
}
