// Package tableau_test runs the statements that Tableau generates for PostgreSQL in the
// tests of its connector-plugin-sdk. They are not part of this repository.
package tableau_test

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

const (
	folderVariable = "TEST_TABLEAU_DIR"
	statementCount = 886
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) []byte {
	t.Helper()
	root, err := harness.Root()
	must(t, err)
	content, err := os.ReadFile(filepath.Join(cmp.Or(os.Getenv(folderVariable), filepath.Join(root, "..", "shared", "tableau")), name))
	if os.IsNotExist(err) && os.Getenv("CI") == "" {
		t.Skipf("%v; %s names the folder", err, folderVariable)
	}
	must(t, err)
	return content
}

type statement struct{ Name, SQL string }

func statements(t *testing.T) (all []statement) {
	for decoder := json.NewDecoder(bytes.NewReader(read(t, "queries.jsonl"))); decoder.More(); {
		all = append(all, statement{})
		must(t, decoder.Decode(&all[len(all)-1]))
	}
	if len(all) != statementCount {
		t.Fatalf("there are %d statements, not %d", len(all), statementCount)
	}
	return all
}

// loadCalcs makes the table in the database at a URL.
func loadCalcs(t *testing.T, url string) {
	var typeOf map[string]string
	must(t, json.Unmarshal(read(t, "calcs-columns.json"), &typeOf))
	rows := read(t, "calcs.csv")
	columns, err := csv.NewReader(bytes.NewReader(rows)).Read()
	must(t, err)
	for i, name := range columns {
		columns[i] = name + " " + typeOf[name]
	}
	conn := testserver.Connect(t, url)
	_, err = conn.Exec(t.Context(), `CREATE TABLE "Calcs" (`+strings.Join(columns, ", ")+")")
	must(t, err)
	_, err = conn.PgConn().CopyFrom(t.Context(), bytes.NewReader(rows), `COPY "Calcs" FROM STDIN (FORMAT csv, HEADER)`)
	must(t, err)
}

func TestStatements(t *testing.T) {
	all := statements(t)
	for _, kind := range []harness.Kind{harness.MongoDB, harness.Postgres} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			if loadCalcs(t, w.OracleURL); kind == harness.Postgres {
				loadCalcs(t, w.Source(kind))
				w.Import(kind, "Calcs")
			} else {
				w.Copy(kind, "Calcs")
			}
			for _, s := range all {
				want, difference := w.Diff(harness.Query{SQL: s.SQL, Unordered: true})
				if difference != nil {
					t.Errorf("%s: %s", s.Name, difference)
				} else if want.Err != nil {
					t.Errorf("%s fails on PostgreSQL too: %v", s.Name, want.Err)
				}
			}
		})
	}
}
