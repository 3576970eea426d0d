package fdwtest

import "fmt"

const (
	largeRows   = 20000
	fillerBytes = 64
)

// The names differ in case, accents and trailing spaces, which many collations ignore.
var fixture = fmt.Sprintf(`
CREATE TABLE people (id int PRIMARY KEY, name varchar(20), team int, age smallint, big bigint, pay numeric(8,2), score float8,
	active bool, born date, seen timestamptz, "Odd ""Name""" text);
INSERT INTO people VALUES
	(1, 'ann', 1, 30, 9223372036854775807, 10.50, 1.5, true, '1990-01-31', '2024-01-01 00:00:00+00', 'x'),
	(2, 'Ann', 1, 41, 9223372036854775807, -3.25, -2.25, false, '1969-12-31', '2023-12-31 23:59:59.999+00', ''),
	(3, 'ann ', 2, NULL, -9223372036854775808, 0, 0, NULL, NULL, '2024-06-15 12:30:00+00', NULL),
	(4, 'ánn', 2, 30, 0, NULL, 1e100, true, '2000-02-29', NULL, 'é'),
	(5, 'Bob', NULL, -7, NULL, 999999.99, NULL, false, '1990-06-01', '2024-06-16 01:00:00+00', '😀'),
	(6, NULL, 3, 32767, 1, 10.50, 0.1, true, '2024-12-31', '2025-01-01 00:00:00+00', 'x'),
	(7, '', 1, 0, 2, 0.01, 1.5, true, '1990-01-31', '2024-01-01 00:00:00+00', 'X'),
	(8, 'ann', 9, 18, 3, 7, 3, false, '1975-07-04', '1999-12-31 23:00:00+00', 'y');
CREATE TABLE teams (id int PRIMARY KEY, title varchar(20));
INSERT INTO teams VALUES (1, 'ann'), (2, 'ANN'), (3, NULL), (4, 'empty');
CREATE TABLE nothing (id int, name varchar(20));
CREATE TABLE words (word varchar(40));
INSERT INTO words VALUES ('it''s'), ('back\'), ('\'''), ('"; --'), ('$1'), ('$word'), ('?'), ('%%_'), ('.*'), ('{"$ne": 1}'), (E'two\nlines'), ('ü😀');
CREATE TABLE large (id int PRIMARY KEY, filler text);
INSERT INTO large SELECT n, rpad(n::text, %d, md5(n::text)) FROM generate_series(1, %d) n;
ANALYZE large`, fillerBytes, largeRows)

type pushdownCase struct {
	name, sql string
	params    []string
}

var pushdownCases = []pushdownCase{
	{name: "all columns", sql: `SELECT * FROM people`},
	{name: "no columns", sql: `SELECT FROM people`},
	{name: "equality", sql: `SELECT name FROM people WHERE id = 3`},
	{name: "parameter", sql: `SELECT id FROM people WHERE age = $1 AND name = $2`, params: []string{"30", "ann"}},
	{name: "inequality", sql: `SELECT id FROM people WHERE age <> 30`},
	{name: "range", sql: `SELECT id FROM people WHERE age BETWEEN 0 AND 30`},
	{name: "numeric range", sql: `SELECT id FROM people WHERE pay > 0.005`},
	{name: "float range", sql: `SELECT id FROM people WHERE score >= 0.1`},
	{name: "boolean", sql: `SELECT id FROM people WHERE NOT active`},
	{name: "text equality", sql: `SELECT id FROM people WHERE name = 'ann'`},
	{name: "text range", sql: `SELECT id FROM people WHERE name > 'Bob'`},
	{name: "date range", sql: `SELECT id FROM people WHERE born < '1990-02-01'`},
	{name: "year", sql: `SELECT id FROM people WHERE extract(year FROM seen) = 2024`},
	{name: "day", sql: `SELECT id FROM people WHERE seen::date = '2024-06-15'`},
	{name: "in", sql: `SELECT id FROM people WHERE name IN ('Ann', 'Bob', NULL)`},
	{name: "not in", sql: `SELECT id FROM people WHERE team NOT IN (1, 2)`},
	{name: "null test", sql: `SELECT id FROM people WHERE born IS NULL OR pay IS NULL`},
	{name: "distinct from", sql: `SELECT id FROM people WHERE team IS DISTINCT FROM 1`},
	{name: "negation", sql: `SELECT id FROM people WHERE NOT (age > 20 AND team = 1)`},
	{name: "like", sql: `SELECT id FROM people WHERE name LIKE '_nn'`},
	{name: "like prefix", sql: `SELECT id FROM people WHERE name LIKE 'an%'`},
	{name: "regular expression", sql: `SELECT id FROM people WHERE name ~ '^[AB].[nb]$'`},
	{name: "two columns", sql: `SELECT id FROM people WHERE team < id`},
	{name: "arithmetic", sql: `SELECT id FROM people WHERE id + team = 3`},
	{name: "limit", sql: `SELECT 1 FROM people LIMIT 3`},
	{name: "top n", sql: `SELECT id, age FROM people ORDER BY age, id LIMIT 7`},
	{name: "top n descending", sql: `SELECT id, pay FROM people ORDER BY pay DESC, id LIMIT 3`},
	{name: "top n by text", sql: `SELECT id, name FROM people ORDER BY name NULLS FIRST, id LIMIT 5`},
	{name: "offset", sql: `SELECT id FROM people ORDER BY id DESC LIMIT 2 OFFSET 3`},
	{name: "count", sql: `SELECT count(*) FROM people WHERE team = 1`},
	{name: "aggregates", sql: `SELECT count(age), sum(age), sum(big), sum(pay), min(born), max(name) FROM people`},
	{name: "average", sql: `SELECT avg(age), avg(pay) FROM people`},
	{name: "groups", sql: `SELECT name, count(*), max(seen) FROM people GROUP BY name`},
	{name: "groups by month", sql: `SELECT date_trunc('month', seen), sum(age) FROM people GROUP BY 1`},
	{name: "having", sql: `SELECT team FROM people GROUP BY team HAVING count(*) > 1`},
	{name: "filtered aggregate", sql: `SELECT count(*) FILTER (WHERE active), sum(age) FILTER (WHERE team = 1) FROM people`},
	{name: "distinct", sql: `SELECT DISTINCT name FROM people`},
	{name: "count distinct", sql: `SELECT count(DISTINCT name) FROM people`},
	{name: "rollup", sql: `SELECT team, active, count(*) FROM people GROUP BY ROLLUP (team, active)`},
	{name: "join", sql: `SELECT p.id, title FROM people p JOIN teams t ON t.id = p.team`},
	{name: "join on text", sql: `SELECT p.id, t.id FROM people p JOIN teams t ON t.title = p.name`},
	{name: "left join", sql: `SELECT p.id, title FROM people p LEFT JOIN teams t ON t.id = p.team AND title <> 'ann'`},
	{name: "full join", sql: `SELECT p.id, t.id FROM people p FULL JOIN teams t ON t.id = p.team`},
	{name: "join and groups", sql: `SELECT title, sum(pay) FROM people p JOIN teams t ON t.id = p.team GROUP BY title ORDER BY title LIMIT 2`},
	{name: "exists", sql: `SELECT id FROM teams t WHERE NOT EXISTS (SELECT FROM people WHERE team = t.id)`},
	{name: "in subquery", sql: `SELECT id FROM people WHERE name IN (SELECT title FROM teams)`},
	{name: "scalar subquery", sql: `SELECT id FROM people p WHERE pay = (SELECT max(pay) FROM people WHERE team = p.team)`},
	{name: "union all", sql: `SELECT name FROM people UNION ALL SELECT title FROM teams`},
	{name: "except", sql: `SELECT name FROM people EXCEPT SELECT title FROM teams`},
	{name: "window", sql: `SELECT id, rank() OVER (PARTITION BY team ORDER BY name), sum(pay) OVER (ORDER BY id) FROM people`},
}

// answerCases must be right wherever they run. Each is where some source departs from PostgreSQL.
const answerCases = `
SELECT count(*), count(name), sum(id), avg(id), min(name) FROM nothing
SELECT name, count(*) FROM nothing GROUP BY name
SELECT sum(age), max(age), bool_and(active) FROM people WHERE id = 3
SELECT id FROM people WHERE team NOT IN (1, NULL)
SELECT id FROM people WHERE name NOT IN (SELECT title FROM teams)
SELECT id FROM people WHERE NOT (name = 'ann' OR age > 30)
SELECT id FROM people WHERE age = 30.5 OR age > 32766.5 OR age < -100000
SELECT id FROM people WHERE big = 9223372036854775806 OR big < -9223372036854775807
SELECT id FROM people WHERE pay = 10.5 OR pay = 0.011
SELECT id FROM people WHERE score < 'NaN' AND pay < 'Infinity' AND born > '-infinity'
SELECT id FROM people WHERE seen > '2023-12-31 23:59:59.9985+00' AND seen < '2024-01-01 00:00:00.0005+00'
SELECT id FROM people WHERE name LIKE 'ANN' OR name LIKE 'ann_' OR name ILIKE 'BOB'
SELECT id FROM people WHERE upper(name) = 'ÁNN' OR length("Odd ""Name""") = 1
SELECT id, age / 4, age % 4, pay / 3, score / 2, name || 'x' FROM people
SELECT id FROM people WHERE 10 / age = 0
SELECT id FROM people WHERE age + age > 0
SELECT sum(id * 1000000000) FROM people
SELECT max(big + 1) FROM people
SELECT sum(CASE WHEN id = 0 THEN pay ELSE 0 END), min(coalesce(pay, 1.125)) FROM people WHERE id > 3
SELECT id FROM people ORDER BY "Odd ""Name""" DESC NULLS LAST, id LIMIT 4
SELECT id FROM people ORDER BY active, seen DESC, id LIMIT 6
SELECT 2 AS two, count(*) FROM people GROUP BY 1 ORDER BY 1
SELECT p.id, t.one FROM people p LEFT JOIN (SELECT id, 1 AS one FROM teams) t ON t.id = p.team ORDER BY t.id, p.id LIMIT 7
SELECT count(*) FROM (SELECT id FROM people ORDER BY id LIMIT 3) first WHERE id > 1
`
