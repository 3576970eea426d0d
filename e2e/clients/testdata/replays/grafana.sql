-- ping;

SELECT current_setting('server_version_num')::int / 10000 AS version;

SELECT extversion FROM pg_extension WHERE extname = 'timescaledb';

SELECT schema_name FROM information_schema.schemata WHERE schema_name NOT IN ('information_schema', 'pg_catalog') AND schema_name !~ '^pg_t' ORDER BY 1;

-- The query builder leaves out the schemas of the search path, which it takes apart in SQL.
SELECT CASE WHEN quote_ident(table_schema) IN (
        SELECT CASE WHEN trim(parts[k]) = '"$user"' THEN user ELSE trim(parts[k]) END
        FROM string_to_array(current_setting('search_path'), ',') parts,
            generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1), array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS k)
    THEN quote_ident(table_name) ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN ('information_schema', 'pg_catalog')
ORDER BY CASE WHEN quote_ident(table_schema) IN (SELECT trim(parts[k]) FROM string_to_array(current_setting('search_path'), ',') parts, generate_series(1, 2) k) THEN 0 ELSE 1 END, 1;

SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
WHERE CASE WHEN array_length(parse_ident('public.orders'), 1) = 2
    THEN quote_ident(table_schema) = (parse_ident('public.orders'))[1] AND quote_ident(table_name) = (parse_ident('public.orders'))[2]
    ELSE quote_ident(table_name) = 'public.orders'
        AND quote_ident(table_schema) IN (SELECT trim(parts[k]) FROM string_to_array(current_setting('search_path'), ',') parts, generate_series(1, array_upper(parts, 1)) k) END;

-- A panel, with its macros expanded.
SELECT floor(extract(epoch from at) / 3600) * 3600 AS "time", kind AS metric, avg(n) FROM events
WHERE at BETWEEN '2024-01-01T05:00:00.123456789Z' AND '2024-01-02T00:00:00Z' GROUP BY 1, 2 ORDER BY 1, 2
