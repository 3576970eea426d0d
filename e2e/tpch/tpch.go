// Package tpch makes the TPC-H tables and queries with DuckDB's generator, and
// stores the tables in MongoDB and PostgreSQL for tests and benchmarks.
package tpch

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2" // registers the driver
)

// Tables lists all the tables.
var Tables = []string{"region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"}

// The tables that the benchmarks keep in MongoDB, and in PostgreSQL.
var (
	Documents  = []string{"orders", "lineitem", "part"}
	Relational = []string{"region", "nation", "supplier", "customer", "partsupp"}
)

// LeastScale is the smallest scale to use: well below it, the generator repeats keys.
const LeastScale = 0.01

// Money is the SQL type of prices, quantities and rates.
type Money string

// The types of money. MongoDB holds them as Decimal128 and as doubles.
const (
	Exact    Money = "numeric(15,2)"
	Floating Money = "double precision"
)

// Data is a generated database. Close frees it.
type Data struct {
	db    *sql.DB
	money Money
}

// Generate makes the tables in memory. At scale 1, lineitem has 6 million rows.
func Generate(ctx context.Context, scale float64, money Money) (*Data, error) {
	return GenerateInto(ctx, "", scale, money)
}

// GenerateInto makes the tables in a file, unless an earlier call did.
func GenerateInto(ctx context.Context, file string, scale float64, money Money) (*Data, error) {
	db, err := sql.Open("duckdb", file+"?autoinstall_known_extensions=false")
	if err != nil {
		return nil, err
	}
	if _, missing := db.ExecContext(ctx, "FROM finished"); missing != nil {
		_, err = db.ExecContext(ctx, fmt.Sprintf("BEGIN; CALL dbgen(sf = %g); CREATE TABLE finished (mark int); COMMIT", scale))
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Data{db, money}, nil
}

// Close frees the tables.
func (d *Data) Close() error { return d.db.Close() }

// Queries gives the 22 queries in order.
func (d *Data) Queries(ctx context.Context) ([]string, error) {
	return d.strings(ctx, "SELECT query FROM tpch_queries() ORDER BY query_nr")
}

// Definition gives a table's columns as CREATE TABLE lists them.
func (d *Data) Definition(ctx context.Context, table string) (string, error) {
	columns, err := d.strings(ctx, `
		SELECT column_name || ' ' || CASE WHEN data_type LIKE 'DECIMAL%' THEN $1 WHEN data_type = 'VARCHAR' THEN 'text' ELSE data_type END
		FROM duckdb_columns() WHERE table_name = $2 ORDER BY column_index`, string(d.money), table)
	return strings.Join(columns, ", "), err
}

func (d *Data) strings(ctx context.Context, query string, args ...any) (all []string, err error) {
	rows, err := d.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		all = append(all, text)
	}
	return all, rows.Err()
}
