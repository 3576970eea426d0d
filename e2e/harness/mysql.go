package harness

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// mysqlTypes holds the types that MySQL spells differently.
var mysqlTypes = map[string]string{
	"float4": "float", "timestamp": "datetime(6)", "timestamptz": "timestamp(6)", "time": "time(6)", "bytea": "blob", "jsonb": "json",
}

func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (w *World) copyToMySQL(kind Kind, t table) {
	w.t.Helper()
	db := testserver.ConnectMySQL(w.t, w.Source(kind))
	defer db.Close()
	var parts []string
	keys := map[string]string{}
	for _, c := range t.columns {
		if c.Type == "numeric" {
			w.t.Fatalf("column %s needs a precision: MySQL would round it to an integer", c.Name)
		}
		if native, ok := mysqlTypes[c.TypeName]; ok {
			c.Type = native
		}
		definition := backquote(c.Name) + " " + c.Type
		if c.NotNull {
			definition += " NOT NULL"
		}
		parts = append(parts, definition)
		if keys[c.Name] = backquote(c.Name); c.Type == "text" || c.Type == "blob" {
			keys[c.Name] += "(32)"
		}
	}
	for _, index := range t.indexes {
		for i, column := range index {
			index[i] = keys[column]
		}
		parts = append(parts, "INDEX ("+strings.Join(index, ", ")+")")
	}
	w.execMySQL(db, fmt.Sprintf("CREATE TABLE %s (%s)", backquote(t.name), strings.Join(parts, ", ")))
	tuple := ",(" + strings.Repeat(",?", len(t.columns))[1:] + ")"
	for rows := range slices.Chunk(w.rows(t, "numeric", "time", "jsonb", "float4"), 500) {
		w.execMySQL(db, "INSERT INTO "+backquote(t.name)+" VALUES "+strings.Repeat(tuple, len(rows))[1:], slices.Concat(rows...)...)
	}
	w.Import(kind, t.name)
}

func (w *World) execMySQL(db *sql.DB, statement string, args ...any) {
	w.t.Helper()
	if _, err := db.ExecContext(w.t.Context(), statement, args...); err != nil {
		w.t.Fatalf("%.2000s\n%v", statement, err)
	}
}

func (w *World) mysqlTables(db *sql.DB) []string {
	rows, err := db.QueryContext(w.t.Context(), "SHOW TABLES")
	w.must(err)
	defer rows.Close()
	var names []string
	for rows.Next() {
		var name string
		w.must(rows.Scan(&name))
		names = append(names, name)
	}
	w.must(rows.Err())
	return names
}
