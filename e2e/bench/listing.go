package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pgweave/pgweave/e2e/clients"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// listingWarmUps is how many rounds the JVM gets to compile the driver.
const listingWarmUps = 5

// listing lists the tables and columns of a large schema through pgjdbc, on PostgreSQL
// and on a pgweave that has imported it. Each round makes a new connection.
func listing(ctx context.Context, b *bench) error {
	tables := max(1, int(2000*b.scale))
	source, err := startWideSchema(b, tables)
	if err != nil {
		return err
	}
	proxy, err := b.launch("--source", "wide="+source+"&schema=wide")
	if err != nil {
		return err
	}
	conn, err := b.connect(ctx, proxy.URL("postgres"))
	if err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, "CALL pgweave.refresh('wide')"); err != nil {
		return err
	}
	theirs, errTheirs := clients.JDBC(source)
	ours, errOurs := clients.JDBC(proxy.URL("postgres"))
	java, errJava := clients.Java(ctx, clients.CurrentJDBC, "Listing", "wide")
	if err := errors.Join(errTheirs, errOurs, errJava); err != nil {
		return err
	}
	java.Stdin = strings.NewReader(strings.Repeat(theirs+"\n", listingWarmUps) + strings.Repeat(theirs+"\n"+ours+"\n", 1+b.repeats))
	java.Stderr = os.Stderr
	out, err := java.Output()
	if err != nil {
		return err
	}
	var took [2][]time.Duration
	var answers [][2]int64
	for i, line := range slices.Collect(strings.Lines(string(out)))[listingWarmUps:] {
		var duration time.Duration
		var answer [2]int64
		if _, err := fmt.Sscan(line, &duration, &answer[0], &answer[1]); err != nil {
			return err
		}
		took[i%2], answers = append(took[i%2], duration), append(answers, answer)
	}
	if answers = slices.Compact(answers); len(answers) != 1 {
		return fmt.Errorf("the listings differ in their rows and hashes: %v", answers)
	}
	printHeader(fmt.Sprintf("%d tables, %d columns", tables, int(answers[0][0])-tables), "Best", "First after DDL")
	printRow("PostgreSQL", millis(slices.Min(took[0])), "")
	printRow("pgweave", millis(slices.Min(took[1])), millis(took[1][0]))
	atMost("pgweave ÷ PostgreSQL", ratio(slices.Min(took[1]), slices.Min(took[0])), 2)
	return nil
}

// startWideSchema gives the URL of a PostgreSQL whose schema wide has that many tables.
func startWideSchema(b *bench, tables int) (string, error) {
	server, err := testserver.StartPostgres("max_locks_per_transaction=1024")
	if err != nil {
		return "", err
	}
	b.atEnd(server.Stop)
	var sql strings.Builder
	for i := range tables {
		fmt.Fprintf(&sql, `CREATE TABLE wide.t%d (id bigint PRIMARY KEY, name text NOT NULL, code varchar(20), amount numeric(12,2),
			quantity int, ratio float8, day date, at timestamptz, active bool, details jsonb);`, i)
	}
	return server.URL("postgres"), server.Exec("postgres", "CREATE SCHEMA wide;"+sql.String()+"ANALYZE")
}
