package harness

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

// The kinds of source that are a folder of files. Each is named after its format.
const (
	CSV     Kind = "csv"
	JSONL   Kind = "jsonl"
	Parquet Kind = "parquet"
)

func newFolder(t testing.TB) string { return "file://" + t.TempDir() }

// IsFiles reports whether the kind is a format of files.
func (kind Kind) IsFiles() bool { return kinds[kind].wrapper == "files" }

// CopyToFiles has pgweave store a table of the oracle in so many writes, each a file of
// its own, and with folders for the columns in partitionBy.
func (w *World) CopyToFiles(kind Kind, name string, writes int, partitionBy string) {
	w.t.Helper()
	var columns []string
	for _, c := range w.describe(name).columns {
		columns = append(columns, identifier(c.Name)+" "+c.Type)
	}
	definition := fmt.Sprintf("(%s) SERVER %%s OPTIONS (path %s, format '%s', partition_by %s)",
		strings.ReplaceAll(strings.Join(columns, ", "), "%", "%%"), Literal(name), kind, Literal(partitionBy))
	w.Exec(w.Ours, fmt.Sprintf("CREATE SERVER loader FOREIGN DATA WRAPPER files OPTIONS (url %s, writable 'true', partial_writes 'true')", Literal(w.Source(kind))))
	w.Exec(w.Ours, "CREATE FOREIGN TABLE loading "+fmt.Sprintf(definition, "loader")+"; TRUNCATE loading")
	for i := range writes {
		var rows bytes.Buffer
		_, err := w.Oracle.PgConn().CopyTo(w.t.Context(), &rows, fmt.Sprintf(
			"COPY (SELECT (t).* FROM (SELECT t, ntile(%d) OVER () FROM %s t) pieces WHERE ntile = %d) TO STDOUT", writes, identifier(name), i+1))
		w.must(err)
		_, err = w.Ours.PgConn().CopyFrom(w.t.Context(), &rows, "COPY loading FROM STDIN")
		w.must(err)
	}
	w.Exec(w.Ours, "DROP SERVER loader CASCADE; CREATE FOREIGN TABLE "+identifier(name)+fmt.Sprintf(definition, kind))
}
