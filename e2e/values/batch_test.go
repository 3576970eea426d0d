package values_test

import (
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

// The other tests call kernels on one row. Here units, zones and templates change within a batch.
func TestArgumentsThatChangeFromRowToRow(t *testing.T) {
	w := harness.New(t)
	const rows = ` FROM (SELECT n,
			CASE WHEN n % 97 > 0 THEN timestamptz '2024-01-01' + n * interval '7:03:01.5' END AS at,
			(ARRAY['hour', 'week', NULL, 'year', 'second'])[n / 3 % 5 + 1] AS unit,
			(ARRAY['EST', 'Europe/Paris', 'UTC+3', NULL])[n / 2 % 4 + 1] AS zone,
			(ARRAY['YYYY-MM-DD', 'FMDay DD Mon YY HH24:MI', NULL, ''])[n / 5 % 4 + 1] AS template
		FROM generate_series(1, 3000) n) t ORDER BY n`
	for _, columns := range []string{
		"extract(year FROM at), pg_catalog.extract(unit, at), date_part(unit, at)",
		"date_trunc(unit, at), date_trunc(unit, at, zone), at AT TIME ZONE zone, date_add(at, '1 mon', zone)",
		"to_char(at, template), to_timestamp(to_char(at, template), template), to_char(n / 7.0, repeat('9', n % 5) || '.99')",
		"at::date, at::timetz(0), at::varchar(16), (n / 8.0)::numeric(6, 2)::int2, ARRAY[n, NULL]::text[], n::text::jsonb::float4",
	} {
		w.Check("SELECT n, " + columns + rows)
	}
}

func TestCastsOfObjectNames(t *testing.T) {
	w := harness.New(t)
	w.Check(`SELECT n::regtype, n::regtype::text, n::int8::regtype::oid, n::regtype::int4, n::regtype::int8, ARRAY[n]::regtype[]
		FROM unnest(ARRAY[0, 23, 1009, 1184, -1]) n ORDER BY n`)
	w.Check(`SELECT s::regclass, s::regclass::oid, s::varchar::regclass::name FROM unnest(ARRAY['pg_class', 'PG_CATALOG.pg_type']) s ORDER BY s`)
	w.Check(`SELECT s::regtype::oid, 'pg_catalog'::text::regnamespace::int4 FROM unnest(ARRAY['integer', 'text[]', '25']) s ORDER BY s`)
}
