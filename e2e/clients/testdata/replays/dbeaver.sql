-- DBeaver reads whole rows of the catalog, and probes for columns with queries that match nothing.
SELECT current_schema(), session_user;

SHOW search_path;

SET search_path = public, "$user";

SET ROLE pgweave;

SELECT reltype FROM pg_catalog.pg_class WHERE 1 <> 1 LIMIT 1;

SELECT * FROM pg_catalog.pg_enum WHERE 1 <> 1 LIMIT 1;

SELECT string_agg(word, ',') FROM pg_catalog.pg_get_keywords() WHERE word <> ALL ('{select,from}'::text[]);

-- gives |C.UTF-8|C.UTF-8|
SELECT d.oid, d.* FROM pg_catalog.pg_database d WHERE datallowconn AND NOT datistemplate AND datname = current_database();

-- runs
SELECT datname, pg_database_size(oid), (SELECT description FROM pg_shdescription WHERE objoid = d.oid) FROM pg_catalog.pg_database d;

-- gives standard_conforming_strings|on
SELECT * FROM pg_catalog.pg_settings;

-- gives standard public schema
SELECT s.oid, s.*, description FROM pg_catalog.pg_namespace s
    LEFT JOIN pg_catalog.pg_description ON objoid = s.oid AND objsubid = 0 AND classoid = 'pg_namespace'::regclass ORDER BY nspname;

-- gives 1700|1700|numeric|11|10|-1|f|b|N|f|t|,|0|-|0|1231|numeric_in
SELECT t.oid, t.*, relkind, format_type(nullif(t.typbasetype, 0), t.typtypmod), description
FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem LEFT JOIN pg_catalog.pg_class c ON c.oid = t.typrelid
    LEFT JOIN pg_catalog.pg_description ON objoid = t.oid
WHERE (relkind IS NULL OR relkind = 'c') AND (e.typcategory IS NULL OR e.typcategory <> 'C');

-- gives People who buy
SELECT c.oid, c.*, description, pg_catalog.pg_get_expr(relpartbound, c.oid), pg_catalog.pg_get_partkeydef(c.oid)
FROM pg_catalog.pg_class c LEFT JOIN pg_catalog.pg_description ON objoid = c.oid AND objsubid = 0 AND classoid = 'pg_class'::regclass
WHERE relnamespace = 2200::bigint AND relkind NOT IN ('i', 'I', 'c');

-- runs
SELECT oid, pg_catalog.pg_total_relation_size(oid), pg_catalog.pg_relation_size(oid) FROM pg_class WHERE relnamespace = 2200;

-- gives May be shared
SELECT relname, a.*, pg_catalog.pg_get_expr(adbin, adrelid, true), description, owned.objid
FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = attrelid LEFT JOIN pg_catalog.pg_attrdef ON adrelid = attrelid AND adnum = attnum
    LEFT JOIN pg_catalog.pg_description note ON objoid = c.oid AND note.objsubid = attnum
    LEFT JOIN pg_depend owned ON refobjid = attrelid AND refobjsubid = attnum AND deptype = 'i' AND classid = refclassid
WHERE NOT attisdropped AND relnamespace = 2200 ORDER BY attnum;

-- gives orders_customer_id_fkey|2200|f|f|f|t|
SELECT k.oid, k.*, own.relname, target.relnamespace, CASE WHEN contype = 'c' THEN "substring"(pg_get_constraintdef(k.oid), 7) ELSE NULL END
FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_class own ON own.oid = conrelid LEFT JOIN pg_catalog.pg_class target ON target.oid = confrelid
WHERE own.relnamespace = 2200 ORDER BY k.oid;

-- gives 2 1|order_lines_pkey|403
SELECT i.*, indkey AS keys, relname, relam, pg_catalog.pg_get_expr(indpred, indrelid), pg_catalog.pg_relation_size(indexrelid), pg_catalog.pg_stat_get_numscans(indexrelid)
FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = indexrelid WHERE relnamespace = 2200 ORDER BY relname;

SELECT p.oid, p.*, pg_catalog.pg_get_expr(proargdefaults, 0) FROM pg_catalog.pg_proc p WHERE pronamespace = 2200 ORDER BY proname;

SELECT inhrelid, inhseqno FROM pg_catalog.pg_inherits, pg_class child WHERE child.oid = inhrelid AND relnamespace = 2200;

SELECT g.oid, g.* FROM pg_catalog.pg_trigger g WHERE tgrelid = 'orders'::regclass AND NOT tgisinternal;

SELECT r.oid, r.*, pg_get_ruledef(r.oid) FROM pg_rewrite r WHERE ev_class = 'big_orders'::regclass AND rulename <> '_RETURN'::name;

SELECT * FROM pg_default_acl WHERE defaclnamespace = 2200;

-- gives pgweave|t|t|t|t|t|t|-1|********
SELECT r.oid, r.* FROM pg_catalog.pg_roles r ORDER BY rolname;

-- gives 1663|pg_default
SELECT t.oid, t.*, pg_tablespace_location(t.oid) FROM pg_catalog.pg_tablespace t ORDER BY t.oid;

-- runs
SELECT w.oid, w.*, pronamespace FROM pg_catalog.pg_foreign_data_wrapper w LEFT JOIN pg_catalog.pg_proc p ON p.oid = fdwhandler ORDER BY fdwname;

-- runs
SELECT name, default_version, installed_version, comment FROM pg_catalog.pg_available_extensions ORDER BY name
