-- One statement on each line. PostgreSQL and the binder must describe it alike, or give the same error in the same place.

-- Result names and origins
SELECT * FROM t
SELECT t.*, u.* FROM t JOIN u USING (id)
SELECT * FROM t NATURAL FULL JOIN u
SELECT x.* FROM t JOIN u USING (id) AS x
SELECT a, b FROM t AS q (a, b)
SELECT id, s::text, (s), 1::int8, 1, 'a', NULL, -id, lower(s), id + 1, (SELECT n FROM t), EXISTS (SELECT) FROM t
SELECT CASE WHEN b THEN 1 END, CASE WHEN b THEN 1 ELSE id END, coalesce(id), nullif(id, 1), greatest(1, 2), ARRAY[1], ROW(1) FROM t
SELECT current_date, current_timestamp(2), localtime, current_user, current_schema, current_catalog, session_user
SELECT extract(year FROM d), trim(s), substring(s FROM 1), position('a' IN s), ts AT TIME ZONE 'UTC', s COLLATE "C" FROM t
SELECT a[1], a[1:2], j['k'], (ROW(1, 2)).f1, (t).id, date '2020-01-01', interval '1' day, true FROM t
WITH q AS (SELECT id, v FROM t) SELECT * FROM q
SELECT * FROM (SELECT id, v FROM t) q
SELECT id FROM t UNION SELECT id FROM u
VALUES (1, 'a'), (2.5, NULL)
TABLE u
SELECT * FROM generate_series(1, 2), unnest(ARRAY['a']) WITH ORDINALITY x, jsonb_each('{}') e
SELECT * FROM ROWS FROM (generate_series(1, 2), unnest(ARRAY['a'], ARRAY[1])) x (a, b)
SELECT * FROM jsonb_to_record('{}') AS (a int, b varchar(3))
SELECT FROM t

-- Types and modifiers
SELECT 2147483647, 2147483648, -2147483648, 9223372036854775808, 1.0, 1e3, 0x10, 1_000
SELECT n, n + 1, n::numeric(5), -n, v, v || 'a', v::varchar(2), c, c::char, c::text FROM t
SELECT coalesce(n, n), coalesce(n, 0), CASE WHEN b THEN v ELSE v END, CASE WHEN b THEN v END, nullif(n, 1), greatest(v, v) FROM t
SELECT v, n FROM t UNION SELECT v, 1 FROM t
SELECT min(v), max(n), max(c), sum(id), sum(id::int8), sum(f), avg(id), avg(f), count(*), array_agg(v) FROM t
SELECT id / 2, id / 2.0, id ^ 2, id * f, n * f, id::int2 + id::int2, round(id), round(n, 1), 1::real + 1 FROM t
SELECT d + 1, d - d, d + interval '1 day', ts - ts, d + time '01:00', date_trunc('day', d), ts::timestamp(0) FROM t
SELECT 'a' || 1, ARRAY[1] || 2.5, ARRAY[v], ARRAY(SELECT v FROM t), (SELECT n FROM t), array_append(a, NULL) FROM t
SELECT '1'::float(10), '1'::float(30), '1'::interval second(2), '01:00'::time(9), '{a}'::varchar(2)[], 'a'::"char"
SELECT int4('1'), text(1), float8(id), date(ts), pg_typeof(1), make_interval(days => 1) FROM t
SELECT lag(v) OVER (), lag(id, 1, 0.5) OVER (), rank() OVER (), percentile_cont(0.5) WITHIN GROUP (ORDER BY id) FROM t GROUP BY id
SELECT string_agg(DISTINCT v, ',' ORDER BY v) FROM t

-- Parameters
SELECT $1
SELECT $1::int, $1
SELECT $1 + 1, $2 || 'a', $3 = $4, $5 AND true, lower($6), $7::date + $8::int
SELECT * FROM t WHERE id = $1 AND v = $2 AND c = $3 AND n > $4 AND d BETWEEN $5 AND $6 LIMIT $7 OFFSET $8
SELECT * FROM t WHERE id IN ($1, $2) AND id = ANY ($3) AND s LIKE $4 AND (id, s) > ($5, $6) AND v IN ($7)
SELECT CASE WHEN $1 THEN $2 ELSE 1.5 END, coalesce($3, d), nullif($4, id), a[$5], j -> $6, ARRAY[$7, 1] FROM t
SELECT $1 UNION SELECT 1
VALUES ($1, 1), ('a', $2)
SELECT sum(id) OVER (ORDER BY d RANGE $1 PRECEDING), sum(id) OVER (ROWS $2 PRECEDING), ntile($3) OVER () FROM t
SELECT * FROM t ORDER BY $1
SELECT * FROM t WHERE id = $1 OR $1 IS NULL
SELECT * FROM t WHERE $1 IS NULL OR id = $1
SELECT * FROM t WHERE $1 IN (SELECT id FROM u)
SELECT * FROM t TABLESAMPLE bernoulli (10) REPEATABLE ($1)
INSERT INTO t (id, v, n) VALUES ($1, $2, $3)
INSERT INTO t (id, d) SELECT $1, $2
SELECT $2
SELECT $0
SELECT $1 IS NULL
SELECT $1 + $2
SELECT concat($1)

-- Names that do not resolve
SELECT nope FROM t
SELECT 'é€😀', nope FROM t
SELECT t.nope FROM t
SELECT x.id FROM t
SELECT t.id FROM t x
SELECT id FROM t, u
SELECT * FROM nope
SELECT * FROM public.nope
SELECT * FROM t, t
SELECT * FROM t, (SELECT t.id) q
SELECT * FROM t, u JOIN u w ON t.id = w.id
SELECT * FROM t JOIN u USING (v)
SELECT * FROM t JOIN u USING (id, id)
SELECT * FROM u x (a, b, c, d)
SELECT *
SELECT 1::nope
SELECT nope(1, 'a')
SELECT nope.f(1)
SELECT lower(1)
SELECT sum(s) FROM t
SELECT date_trunc('day', '2020-01-01')

-- Types that do not fit
SELECT id + s FROM t
SELECT id = s FROM t
SELECT '1' + '1'
SELECT 'a' + 1
SELECT * FROM t WHERE d = 'soon'
SELECT * FROM t WHERE id
SELECT NOT s FROM t
SELECT d::int FROM t
SELECT CASE WHEN b THEN id ELSE s END FROM t
SELECT coalesce(id, d) FROM t
SELECT id FROM t UNION SELECT s FROM t
SELECT 1 UNION SELECT 1, 2
VALUES (1), (1, 2)
SELECT ARRAY[]
SELECT id[1] FROM t
SELECT id = ANY (id) FROM t
SELECT (1, 2) = (1, 2, 3)
SELECT (SELECT 1, 2)
SELECT 1 IN (SELECT 1, 2)
SELECT DISTINCT j::json FROM t
SELECT * FROM t ORDER BY j::json
SELECT * FROM t LIMIT s
SELECT * FROM t LIMIT id
SELECT 1::numeric(0)
SELECT 1::int4(1)
SELECT id COLLATE "C" FROM t
INSERT INTO t (id) VALUES (true)
INSERT INTO t (nope) VALUES (1)
INSERT INTO t (id) VALUES (1, 2)

-- Grouping and windows
SELECT s, count(*) FROM t GROUP BY id
SELECT s, count(*) FROM t
SELECT s FROM u GROUP BY id
SELECT s FROM t GROUP BY ROLLUP (id)
SELECT id FROM u GROUP BY id HAVING s = 'a'
SELECT (SELECT u.s) FROM u GROUP BY id
SELECT * FROM t WHERE count(*) > 1
SELECT count(*) FROM t GROUP BY 1
SELECT sum(count(*)) FROM t
SELECT grouping(s) FROM u GROUP BY id
SELECT id FROM t GROUP BY 2
SELECT id FROM t ORDER BY 'a'
SELECT id AS x, s AS x FROM t ORDER BY x
SELECT DISTINCT id FROM t ORDER BY s
SELECT DISTINCT ON (id) s FROM t ORDER BY s
SELECT string_agg(DISTINCT v, ',' ORDER BY v::text) FROM t
SELECT (SELECT percentile_disc(x) WITHIN GROUP (ORDER BY id) FROM (VALUES (0.5)) q (x)) FROM t
SELECT percentile_disc(sum(f)) WITHIN GROUP (ORDER BY id) FROM t
SELECT lower(DISTINCT s) FROM t
SELECT rank() FROM t
SELECT * FROM t WHERE rank() OVER () = 1
SELECT rank() OVER w FROM t
SELECT sum(rank() OVER ()) OVER () FROM t
SELECT sum(id) OVER (RANGE 1 PRECEDING) FROM t
SELECT sum(id) OVER (GROUPS 1 PRECEDING) FROM t
SELECT sum(id) OVER (ROWS UNBOUNDED FOLLOWING) FROM t
SELECT sum(id) OVER (w PARTITION BY s) FROM t WINDOW w AS ()
SELECT * FROM t WHERE generate_series(1, 2) = 1
SELECT sum(generate_series(1, 2))
SELECT CASE WHEN true THEN generate_series(1, 2) END

-- WITH
WITH q AS (SELECT 1), q AS (SELECT 2) TABLE q
WITH q (a, b) AS (SELECT 1) TABLE q
WITH RECURSIVE q (n) AS (TABLE q) TABLE q
WITH RECURSIVE q (n) AS (SELECT n FROM q UNION SELECT 1) TABLE q
WITH RECURSIVE q (n) AS (SELECT 1 UNION SELECT n + 0.5 FROM q) TABLE q
WITH RECURSIVE q (n) AS (SELECT 1 UNION SELECT max(n) FROM q) TABLE q
WITH RECURSIVE q (n) AS (SELECT 1 UNION SELECT q.n FROM t LEFT JOIN q ON true) TABLE q
WITH RECURSIVE q (n) AS (SELECT 1 UNION SELECT (SELECT n FROM q)) TABLE q

-- Grammar
SELECT 'é' FORM t
SELECT 'open
SELECT (1
SELECT 1::float(99)
SELECT E'\u12'
SELECT U&'\12'
