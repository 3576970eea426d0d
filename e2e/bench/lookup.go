package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/bson"
	mongooptions "go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// lookup finds orders by an indexed key, one at a time, through the driver and through a prepared statement.
func lookup(ctx context.Context, b *bench) error {
	s, err := b.openSite(ctx, workloadData, loopback)
	if err != nil {
		return err
	}
	rows, _ := s.conn.Query(ctx, "SELECT o_orderkey FROM docs.orders LIMIT 2000")
	keys, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return err
	}
	orders := s.docs.Collection("orders")
	fields := mongooptions.Find().SetProjection(bson.D{{Key: "_id", Value: 0}, {Key: "o_totalprice", Value: 1}})
	ways := [2]func(key int64) (float64, error){
		func(key int64) (float64, error) {
			cursor, err := orders.Find(ctx, bson.D{{Key: "o_orderkey", Value: key}}, fields)
			if err != nil {
				return 0, err
			}
			defer cursor.Close(ctx)
			if !cursor.Next(ctx) {
				return 0, errors.Join(errors.New("the driver finds nothing"), cursor.Err())
			}
			return cursor.Current.Lookup("o_totalprice").Double(), nil
		},
		func(key int64) (price float64, err error) {
			err = s.conn.QueryRow(ctx, "SELECT o_totalprice FROM docs.orders WHERE o_orderkey = $1", key).Scan(&price)
			return price, err
		},
	}
	var took [2][]time.Duration
	for range b.repeats {
		var totals [2]float64
		for i, way := range ways {
			for _, key := range keys {
				start := time.Now()
				price, err := way(key)
				if err != nil {
					return err
				}
				took[i], totals[i] = append(took[i], time.Since(start)), totals[i]+price
			}
		}
		if totals[0] != totals[1] {
			return fmt.Errorf("the prices add up to %g by the driver, and to %g by pgweave", totals[0], totals[1])
		}
	}
	printHeader("One lookup", "Median", "99th percentile")
	for i, name := range []string{"MongoDB's driver", "pgweave, prepared"} {
		slices.Sort(took[i])
		printRow(name, millis(took[i][len(took[i])/2]), millis(took[i][len(took[i])*99/100]))
	}
	atMost("pgweave ÷ driver, medians", ratio(took[1][len(took[1])/2], took[0][len(took[0])/2]), 2)
	return nil
}

// pgbench finds customers by their key with 32 clients: at the source, through postgres_fdw and through pgweave.
func pgbench(ctx context.Context, b *bench) error {
	s, err := b.openSite(ctx, workloadData, loopback)
	if err != nil {
		return err
	}
	var customers int64
	if err := s.conn.QueryRow(ctx, "SELECT count(*) FROM rel.customer").Scan(&customers); err != nil {
		return err
	}
	peer, err := b.startPostgresFDW(s.set)
	if err != nil {
		return err
	}
	printHeader("Lookups a second", "The source", "postgres_fdw", "pgweave", "pgweave ÷ postgres_fdw")
	least := math.Inf(1)
	for _, protocol := range []string{"simple", "prepared"} {
		var rates [3]float64
		for i, target := range [][2]string{{s.link.postgresURL(), s.set.name()}, {peer, "rel"}, {s.url, "rel"}} {
			// \gset fails unless there is exactly one row.
			script := fmt.Sprintf("\\set key random(1, %d)\nSELECT c_name, c_acctbal FROM %s.customer WHERE c_custkey = :key \\gset\n", customers, target[1])
			if rates[i], err = b.runPgbench(ctx, target[0], protocol, script); err != nil {
				return err
			}
		}
		lead := rates[2] / rates[1]
		least = min(least, lead)
		printRow(protocol, fmt.Sprintf("%.0f", rates[0]), fmt.Sprintf("%.0f", rates[1]), fmt.Sprintf("%.0f", rates[2]), fmt.Sprintf("%.2f", lead))
	}
	atLeast("pgweave ÷ postgres_fdw, least", least, 2)
	return nil
}

// startPostgresFDW gives the URL of a second PostgreSQL, which shows a data set as schema rel.
func (b *bench) startPostgresFDW(set dataSet) (string, error) {
	source, errSource := b.postgres()
	peer, errPeer := testserver.StartPostgres()
	if err := errors.Join(errSource, errPeer); err != nil {
		return "", err
	}
	b.atEnd(peer.Stop)
	return peer.URL("postgres"), peer.Exec("postgres", fmt.Sprintf(`CREATE EXTENSION postgres_fdw; CREATE SCHEMA rel;
		CREATE SERVER rel FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '%d', dbname 'postgres');
		CREATE USER MAPPING FOR PUBLIC SERVER rel OPTIONS (user 'postgres', password '%s');
		IMPORT FOREIGN SCHEMA %s FROM SERVER rel INTO rel; ANALYZE rel.customer`, source.Port, source.Password, set.name()))
}

var rateLine = regexp.MustCompile(`tps = ([\d.]+)`)

func (b *bench) runPgbench(ctx context.Context, url, protocol, script string) (float64, error) {
	program, errProgram := testserver.Program("postgres17", "pgbench")
	dir, errDir := testserver.TempDir("pgbench")
	if err := errors.Join(errProgram, errDir); err != nil {
		return 0, err
	}
	file := filepath.Join(dir, "script.sql")
	if err := os.WriteFile(file, []byte(script), 0o600); err != nil {
		return 0, err
	}
	seconds := strconv.Itoa(2 * b.repeats)
	out, err := exec.CommandContext(ctx, program, "--no-vacuum", "--client=32", "--time="+seconds, "--protocol="+protocol, "--file="+file, url).CombinedOutput()
	match := rateLine.FindSubmatch(out)
	if err != nil || match == nil {
		return 0, errors.Join(err, fmt.Errorf("pgbench printed:\n%.2000s", out))
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
