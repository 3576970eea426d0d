SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ UNCOMMITTED;

show timezone;

SET SESSION TIMEZONE TO 'Asia/Kolkata';

BEGIN READ ONLY;

-- The sync: enums, privileges, tables, fields, foreign keys and indexes.
SELECT nspname, typname FROM pg_namespace s JOIN pg_type t ON typnamespace = s.oid WHERE t.oid IN (SELECT DISTINCT enumtypid FROM pg_enum);

WITH readable AS (
    SELECT NULL AS role, schemaname AS schema, name AS table,
        pg_catalog.has_any_column_privilege(current_user, '"' || replace(schemaname, '"', '""') || '"."' || name || '"', 'select') AS select,
        pg_catalog.has_table_privilege(current_user, format('%I.%I', schemaname, name), 'delete') AS delete
    FROM (SELECT schemaname, tablename AS name FROM pg_tables UNION SELECT schemaname, viewname FROM pg_views UNION SELECT schemaname, matviewname FROM pg_matviews) t
    WHERE schemaname !~ '^pg_' AND schemaname <> 'information_schema' AND pg_catalog.has_schema_privilege(current_user, schemaname, 'usage'))
SELECT readable.* FROM readable;

SELECT nspname AS "schema", c.relname AS "name", CASE relkind WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' WHEN 'f' THEN 'FOREIGN TABLE' ELSE NULL END AS "type",
    description, NULLIF(n_live_tup, 0) * NULL AS estimate
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace s ON s.oid = relnamespace
    LEFT JOIN pg_catalog.pg_description ON objoid = c.oid AND objsubid = 0 AND classoid = 'pg_class'::regclass
    LEFT JOIN pg_stat_user_tables counts ON schemaname = nspname AND counts.relname = c.relname
WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND relkind IN ('r', 'p', 'v', 'f', 'm') ORDER BY "type", "schema", "name";

SELECT c.table_name, c.column_name, ordinal_position - 1 AS position,
    CASE WHEN udt_schema IN ('public', 'pg_catalog') THEN format('%s', udt_name) ELSE format('"%s"."%s"', udt_schema, udt_name) END AS type,
    keyed.column_name IS NOT NULL AS "pk?",
    col_description(CAST(CAST(format('%I.%I', CAST(c.table_schema AS text), CAST(c.table_name AS text)) AS regclass) AS oid), ordinal_position) AS comment,
    (column_default IS NULL OR lower(column_default) = 'null') AND is_nullable = 'NO' AND is_identity = 'NO' AS required, is_generated = 'ALWAYS' AS generated
FROM information_schema.columns c LEFT JOIN (
    SELECT table_schema, table_name, column_name
    FROM information_schema.table_constraints JOIN information_schema.key_column_usage USING (constraint_name, table_schema, table_name)
    WHERE constraint_type = 'PRIMARY KEY') keyed USING (table_schema, table_name, column_name)
WHERE c.table_schema !~ '^information_schema|catalog_history|pg_'
UNION ALL
SELECT relname, attname, attnum - 1, format('%s', typname), false, col_description(c.oid, attnum), false, false
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid WHERE relkind = 'm' AND attnum >= 1
ORDER BY 1, 3;

SELECT child.relname, a.attname, parent.relname, b.attname
FROM pg_constraint k JOIN pg_namespace s ON s.oid = connamespace JOIN pg_class child ON child.oid = conrelid JOIN pg_class parent ON parent.oid = confrelid
    JOIN pg_attribute a ON a.attrelid = conrelid JOIN pg_attribute b ON b.attrelid = confrelid
WHERE contype = 'f'::char AND nspname !~ '^information_schema|pg_' AND a.attnum = ANY (conkey) AND b.attnum = ANY (confkey) ORDER BY 1;

SELECT relname, trim(BOTH '"' FROM pg_catalog.pg_get_indexdef(indexrelid, place, false))
FROM (SELECT relname, indexrelid, (information_schema._pg_expandarray(indkey)).n AS place
    FROM pg_index JOIN pg_class c ON c.oid = indrelid JOIN pg_namespace s ON s.oid = relnamespace
    WHERE pg_catalog.pg_get_expr(indpred, indrelid) IS NULL AND nspname !~ '^information_schema|pg_') keys
WHERE place = 1;

SELECT TRUE AS "_" FROM "public"."events" WHERE 1 <> 1 LIMIT 0;

-- Fingerprints, and a question.
SELECT substring("name", 1, 1234), "born" FROM "public"."customers" LIMIT 10000;

SELECT CAST(date_trunc('week', "at" + INTERVAL '1 day') + INTERVAL '-1 day' AS date), CAST(extract(hour from "at") AS integer) / 12, count(*),
    percentile_cont(0.5) WITHIN GROUP (ORDER BY "n")
FROM "public"."events" WHERE "at" < date_trunc('month', now()) AND substring("kind" FROM '[0-9]') <> '0' GROUP BY 1, 2 ORDER BY 1, 2;

COMMIT
