package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// IsDruid reports whether the kind is Druid, by either route.
func (kind Kind) IsDruid() bool { return kind == Druid || kind == DruidSegments }

func druidURL(t testing.TB) string {
	c := testserver.Druid(t)
	return strings.Replace(c.URL(), "//", "//admin:"+c.Password+"@", 1)
}

func (w *World) useDruid(kind Kind) {
	w.Exec(w.Ours, fmt.Sprintf("ALTER SERVER %s OPTIONS (ADD coordinator_url %s)", kind, Literal(testserver.Druid(w.t).Coordinator)))
	route := map[Kind]string{Druid: "broker", DruidSegments: "segments"}[kind]
	w.Exec(w.Ours, "SET pgweave.druid_read = "+route)
	w.URL += "&pgweave.druid_read=" + route
}

// widened holds the types that the oracle's columns are changed to, since Druid has only those.
var widened = map[string]string{"int2": "bigint", "int4": "bigint", "varchar": "text"}

// dimensions holds the types that Druid stores as they are.
var dimensions = map[string]testserver.JSON{
	"int8": {"type": "long"}, "float8": {"type": "double"}, "float4": {"type": "float"}, "text": {"type": "string"},
	"_int8": {"type": "auto", "castToType": "ARRAY<LONG>"}, "_text": {"type": "auto", "castToType": "ARRAY<STRING>"},
}

// copyToDruid makes the first timestamptz without NULLs __time, or else spreads the rows
// over three days. Types that Druid lacks are stored as text, and a view casts them back.
func (w *World) copyToDruid(kind Kind, names []string) {
	w.t.Helper()
	w.Source(kind)
	w.Exec(w.Ours, "CREATE SCHEMA IF NOT EXISTS stored")
	cluster := testserver.Druid(w.t)
	var ingestions []testserver.Ingestion
	for _, name := range names {
		for _, c := range w.describe(name).columns {
			if wide := widened[c.TypeName]; wide != "" {
				w.Exec(w.Oracle, fmt.Sprintf("ALTER TABLE %s ALTER %s TYPE %s", identifier(name), identifier(c.Name), wide))
			}
		}
		if ingestion := w.declareDruidTable(kind, w.describe(name), cluster.Datasource(w.t, "table")); ingestion.Rows != "" {
			ingestions = append(ingestions, ingestion)
		}
	}
	cluster.Ingest(w.t, ingestions...)
	w.ingested = append(w.ingested, ingestions...)
}

func (w *World) declareDruidTable(kind Kind, t table, datasource string) testserver.Ingestion {
	ingestion := testserver.Ingestion{Datasource: datasource, Dimensions: []any{}}
	var instant string
	var declared, shown, values []string
	for _, c := range t.columns {
		name, dimension := identifier(c.Name), dimensions[c.TypeName]
		switch {
		case instant == "" && c.TypeName == "timestamptz" && w.lacksNulls(t.name, c.Name):
			instant, declared, shown = name, append(declared, name+" timestamptz OPTIONS (column '__time')"), append(shown, name)
			continue
		case dimension == nil:
			dimension, declared, shown = dimensions["text"], append(declared, name+" text"), append(shown, name+"::"+c.Type)
		default:
			declared, shown = append(declared, name+" "+c.Type), append(shown, name)
		}
		ingestion.Dimensions = append(ingestion.Dimensions, testserver.JSON{"name": c.Name, "type": dimension["type"], "castToType": dimension["castToType"]})
		if values = append(values, name); dimension["type"] != "auto" {
			values[len(values)-1] += "::text" // which keeps NaN and -0
		}
	}
	instant = cmp.Or(instant, "(timestamptz '2026-01-01 00:00Z' + row_number() OVER () % 3 * interval '24h')")
	values = append(values, "(extract(epoch FROM "+instant+") * 1000)::bigint AS __time")
	ingestion.Rows = strings.Join(collect(w, w.Oracle, pgx.RowTo[string],
		fmt.Sprintf("SELECT to_json(r)::text FROM (SELECT %s FROM %s) r", strings.Join(values, ", "), identifier(t.name))), "\n")
	w.Exec(w.Ours, fmt.Sprintf("CREATE FOREIGN TABLE stored.%s (%s) SERVER %s OPTIONS (table %s); CREATE VIEW public.%[1]s AS SELECT %[5]s FROM stored.%[1]s",
		identifier(t.name), strings.Join(declared, ", "), kind, Literal(datasource), strings.Join(shown, ", ")))
	return ingestion
}

func (w *World) lacksNulls(table, column string) bool {
	return collect(w, w.Oracle, pgx.RowTo[bool], fmt.Sprintf("SELECT count(*) = count(%s) FROM %s", identifier(column), identifier(table)))[0]
}

// Reindex has Druid replace the segments of the tables that were copied to it: by yearly,
// hashed ones, with auto columns and other encodings.
func (w *World) Reindex() {
	w.t.Helper()
	again := slices.Clone(w.ingested)
	for i := range again {
		again[i].Dimensions = nil
		for _, old := range w.ingested[i].Dimensions {
			dimension := old.(testserver.JSON)
			keepsSign := strings.Contains(again[i].Rows, fmt.Sprintf(`%q:"-0"`, dimension["name"])) // an auto column would make it 0
			if cast := map[any]string{"long": "LONG", "double": "DOUBLE", "string": "STRING"}[dimension["type"]]; cast != "" && !keepsSign {
				dimension = testserver.JSON{"name": dimension["name"], "type": "auto", "castToType": cast}
			}
			again[i].Dimensions = append(again[i].Dimensions, dimension)
		}
		again[i].GranularitySpec = testserver.JSON{"segmentGranularity": "year"}
		again[i].TuningConfig = testserver.JSON{
			"forceGuaranteedRollup": true, "partitionsSpec": testserver.JSON{"type": "hashed", "numShards": 2},
			"indexSpec": json.RawMessage(`{"longEncoding": "auto", "dimensionCompression": "zstd", "metricCompression": "lzf", "bitmap": {"type": "concise"},
				"stringDictionaryEncoding": {"type": "frontCoded", "formatVersion": 1}}`),
		}
	}
	testserver.Druid(w.t).Ingest(w.t, again...)
}
