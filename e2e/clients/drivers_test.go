package clients_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func (s shop) pgx(t *testing.T) {
	s.alike(t, func(url string) string {
		var out strings.Builder
		show := func(rows pgx.Rows, _ error) {
			values, err := pgx.CollectRows(rows, pgx.CollectableRow.Values)
			if err != nil {
				t.Error(err)
			}
			fmt.Fprintln(&out, values)
		}
		for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
			conn := testserver.Connect(t, url+"&default_query_exec_mode="+mode)
			show(conn.Query(t.Context(), `SELECT * FROM "Every Type" ORDER BY n4`))
			var batch pgx.Batch
			batch.Queue("SELECT name FROM customers WHERE id = ANY($1) AND name <> $2 ORDER BY id", []int32{1, 2, 3}, "it's")
			batch.Queue("SELECT sum(n) FROM events WHERE at > $1", time.Unix(0, 0))
			results := conn.SendBatch(t.Context(), &batch)
			for range batch.Len() {
				show(results.Query())
			}
			fmt.Fprintln(&out, results.Close())
			loaded, err := conn.LoadType(t.Context(), "_int4")
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprintln(&out, loaded.OID)
		}
		return out.String()
	}, eventsSum, "zoë")
}

func (s shop) postgresFDW(t *testing.T) {
	s.alike(t, func(address string) string {
		conn, remote := testserver.Connect(t, testserver.Postgres(t)), must(url.Parse(address))
		must(conn.Exec(t.Context(), fmt.Sprintf(`CREATE EXTENSION postgres_fdw;
			CREATE SERVER s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%s', dbname '%s');
			CREATE USER MAPPING FOR PUBLIC SERVER s OPTIONS (user 'pgweave', password '%s');
			IMPORT FOREIGN SCHEMA public FROM SERVER s INTO public`, remote.Hostname(), remote.Port(), remote.Path[1:], s.Proxy.Password)))
		var out strings.Builder
		for _, sql := range []string{
			`SELECT relname, attname, format_type(atttypid, atttypmod), attnotnull, attcollation FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
				WHERE relkind = 'f' AND attnum > 0 ORDER BY relname, attnum`,
			`TABLE "Every Type" ORDER BY n4`,
			"SELECT name, sum(total) FROM customers c JOIN orders ON customer_id = c.id WHERE name LIKE 'a%' GROUP BY 1",
			"SELECT id, (SELECT count(*) FROM orders WHERE customer_id = c.id) FROM customers c ORDER BY 1",
			"TABLE big_orders",
			"ALTER SERVER s OPTIONS (use_remote_estimate 'true')",
			"SELECT name FROM customers WHERE id = 3",
			"ANALYZE customers",
			"ALTER SERVER s OPTIONS (ADD fetch_size '2')",
			"SELECT sum(id * 100) FROM customers WHERE random() < 2",
		} {
			result := harness.Run(conn.PgConn(), sql, nil, false)
			fmt.Fprintln(&out, result.Message(), strings.Join(result.Lines(), "\n"))
		}
		if events := harness.Run(conn.PgConn(), "TABLE events", nil, false); address == s.ours && events.Code() != "0A000" {
			t.Errorf("a standalone MongoDB holds no snapshot, yet gave %s", events)
		}
		return out.String()
	}, "600", "ann|129.50", "events|kind|text")
}
