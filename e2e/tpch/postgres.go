package tpch

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
)

var primaryKeys = map[string]string{
	"region": "r_regionkey", "nation": "n_nationkey", "supplier": "s_suppkey", "customer": "c_custkey", "part": "p_partkey",
	"partsupp": "ps_partkey, ps_suppkey", "orders": "o_orderkey", "lineitem": "l_orderkey, l_linenumber",
}

// ToPostgres creates and fills tables, with primary keys and statistics.
func (d *Data) ToPostgres(ctx context.Context, conn *pgx.Conn, tables ...string) error {
	for _, table := range tables {
		if err := d.copyTable(ctx, conn, table); err != nil {
			return fmt.Errorf("storing %s in PostgreSQL: %w", table, err)
		}
	}
	return nil
}

func (d *Data) copyTable(ctx context.Context, conn *pgx.Conn, table string) error {
	columns, err := d.Definition(ctx, table)
	if err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, fmt.Sprintf("CREATE TABLE %s (%s)", table, columns)); err != nil {
		return err
	}
	csv, err := os.CreateTemp("", "pgweave-tpch-*.csv")
	if err != nil {
		return err
	}
	defer os.Remove(csv.Name())
	defer csv.Close()
	export := fmt.Sprintf("COPY %s TO '%s' (HEADER false, USE_TMP_FILE false)", table, strings.ReplaceAll(csv.Name(), "'", "''"))
	if _, err := d.db.ExecContext(ctx, export); err != nil {
		return err
	}
	if _, err := conn.PgConn().CopyFrom(ctx, csv, fmt.Sprintf("COPY %s FROM STDIN (FORMAT csv)", table)); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %[1]s ADD PRIMARY KEY (%[2]s); ANALYZE %[1]s", table, primaryKeys[table]))
	return err
}
