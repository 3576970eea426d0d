-- What Npgsql 4.0 (in Power BI) and its current release ask for, and Power BI's navigator.
-- Npgsql 4.0 loads the types that have a receive function, and knows an array by that function's name.
SELECT s.nspname, t.typname, t.oid, t.typrelid, t.typbasetype,
    CASE WHEN pg_proc.proname = 'array_recv' THEN 'a' ELSE t.typtype END AS kind,
    CASE WHEN pg_proc.proname = 'array_recv' THEN t.typelem WHEN t.typtype = 'r' THEN rngsubtype ELSE 0 END AS element,
    CASE WHEN pg_proc.proname IN ('array_recv', 'oidvectorrecv') THEN 3 WHEN t.typtype = 'r' THEN 2 WHEN t.typtype = 'd' THEN 1 ELSE 0 END AS pass
FROM pg_type t JOIN pg_proc ON pg_proc.oid = t.typreceive JOIN pg_namespace s ON s.oid = t.typnamespace
    LEFT JOIN pg_range ON rngtypid = t.oid LEFT JOIN pg_class own ON own.oid = t.typrelid
    LEFT JOIN pg_type e ON e.oid = t.typelem LEFT JOIN pg_class elements ON elements.oid = e.typrelid
WHERE s.nspname <> 'information_schema' AND (
    t.typtype IN ('b', 'r', 'e', 'd') AND pg_proc.proname <> 'array_recv' OR own.relkind = 'c' OR t.typname IN ('record', 'void')
    OR pg_proc.proname = 'array_recv' AND (e.typtype IN ('b', 'r', 'e', 'd') OR e.typname IN ('record', 'void') OR elements.relkind = 'c'))
ORDER BY pass;

-- The fields of composite types, and the labels of enums.
SELECT t.oid, attname, atttypid
FROM pg_type t JOIN pg_class c ON c.oid = t.typrelid JOIN pg_attribute ON attrelid = t.typrelid JOIN pg_namespace s ON s.oid = typnamespace
WHERE typtype = 'c' AND relkind = 'c' AND attnum > 0 AND NOT attisdropped ORDER BY t.oid, attnum;

SELECT pg_type.oid, enumlabel FROM pg_enum JOIN pg_type ON enumtypid = pg_type.oid ORDER BY oid, enumsortorder;

-- gives PostgreSQL 17.
SELECT version();

-- The current release finds each type's element in a subquery, multiranges too.
SELECT nspname, typed.oid, typed.typname, kind, typed.typnotnull, e.oid AS element
FROM (
    SELECT t.oid, typnamespace, typname, typnotnull, CASE WHEN proname = 'array_recv' THEN 'a' ELSE typtype END AS kind,
        CASE WHEN proname = 'array_recv' THEN typelem WHEN typtype = 'r' THEN rngsubtype
            WHEN typtype = 'm' THEN (SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid) WHEN typtype = 'd' THEN typbasetype END AS inner_type
    FROM pg_type t LEFT JOIN pg_proc p ON p.oid = typreceive LEFT JOIN pg_range ON rngtypid = t.oid
) typed LEFT JOIN pg_type e ON e.oid = inner_type JOIN pg_namespace s ON s.oid = typed.typnamespace
WHERE nspname = 'pg_catalog' AND (kind IN ('b', 'r', 'm', 'e', 'd') OR typed.typname IN ('record', 'void', 'unknown') OR kind = 'a' AND e.typtype <> 'c')
ORDER BY CASE WHEN kind IN ('b', 'e', 'p') THEN 0 WHEN kind = 'r' THEN 2 WHEN kind = 'm' THEN 3 ELSE 5 END, 2;

-- The navigator.
select character_set_name from INFORMATION_SCHEMA.character_sets;

select TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE from INFORMATION_SCHEMA.tables
where TABLE_SCHEMA not in ('information_schema', 'pg_catalog') order by 1, 2;

select COLUMN_NAME, ORDINAL_POSITION, IS_NULLABLE, case when data_type like '%unsigned%' then DATA_TYPE || ' unsigned' else DATA_TYPE end
from INFORMATION_SCHEMA.columns where TABLE_SCHEMA = 'public' and TABLE_NAME = 'Every Type' order by ORDINAL_POSITION;

select own.COLUMN_NAME, target.TABLE_NAME, target.COLUMN_NAME, own.ORDINAL_POSITION, own.CONSTRAINT_SCHEMA || '_' || own.CONSTRAINT_NAME
from (select distinct constraint_schema, constraint_name, unique_constraint_schema, unique_constraint_name from INFORMATION_SCHEMA.referential_constraints) link
    join INFORMATION_SCHEMA.key_column_usage own using (constraint_schema, constraint_name)
    join INFORMATION_SCHEMA.key_column_usage target on target.CONSTRAINT_SCHEMA = unique_constraint_schema and target.CONSTRAINT_NAME = unique_constraint_name
where own.TABLE_NAME = 'orders' and own.ORDINAL_POSITION = target.ORDINAL_POSITION;

select k.CONSTRAINT_NAME, k.COLUMN_NAME, k.ORDINAL_POSITION, case when c.CONSTRAINT_TYPE = 'PRIMARY KEY' then 'Y' else 'N' end
from INFORMATION_SCHEMA.table_constraints c join INFORMATION_SCHEMA.key_column_usage k using (constraint_schema, constraint_name, table_schema, table_name)
where table_name = 'order_lines' and c.CONSTRAINT_TYPE in ('PRIMARY KEY', 'UNIQUE') order by 1, 3;

-- Import, and DirectQuery.
select * from "public"."Every Type" "$Table" limit 4096;

select "rows"."kind", count(distinct("rows"."n")) + max(case when "rows"."n" is null then 1 else 0 end) as "a0"
from (select "_"."kind", "_"."n" from "public"."events" "_") "rows" group by "kind" limit 1000001;

-- A connection goes back to the pool.
DISCARD ALL;

SET SESSION AUTHORIZATION DEFAULT;

RESET ALL;

CLOSE ALL;

UNLISTEN *;

SELECT pg_advisory_unlock_all();

DISCARD SEQUENCES;

DISCARD TEMP
