package server_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

var update = flag.Bool("update", false, "write PostgreSQL's answers into the scripts")

// newWorld has a table at each kind of source.
func newWorld(t *testing.T) *harness.World {
	w := harness.New(t)
	w.Load(harness.Postgres, "CREATE TABLE nums AS SELECT n, 'n' || n AS name FROM generate_series(1, 5) n")
	w.Load(harness.MongoDB, "CREATE TABLE docs AS SELECT n::bigint AS id, 'd' || n AS title FROM generate_series(1, 5) n")
	return w
}

// TestScripts plays each file of testdata to PostgreSQL and to pgweave. An indented line
// is what both must answer to the messages above it.
func TestScripts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, path := range must(filepath.Glob("testdata/*.txt"))(t) {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			lines := strings.Split(string(must(os.ReadFile(path))(t)), "\n")
			if *update {
				lines = record(dial(t, w.OracleURL), lines)
				if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			play(dial(t, w.OracleURL), "PostgreSQL", path, lines)
			play(dial(t, w.URL), "pgweave", path, lines)
		})
	}
}

const indent = "    "

func isMessage(line string) bool {
	return line != "" && line[0] != '#' && !strings.HasPrefix(line, indent)
}

func play(d *dialogue, server, path string, lines []string) {
	for i, line := range lines {
		if isMessage(line) {
			d.send(line)
		} else if want, ok := strings.CutPrefix(line, indent); ok {
			if got := d.answer(strings.Count(want, separator) + 1); got != want {
				d.t.Errorf("%s:%d: %s on %s\n got: %s\nwant: %s", path, i+1, lines[i-1], server, got, want)
				if strings.Contains(want, "CopyIn") || strings.HasSuffix(got, "Closed") {
					return // no more answers would come
				}
			}
		}
	}
	if d.awaited > 0 {
		d.t.Errorf("%s: the last answer is missing", path)
	}
}

// record keeps only the answers to Flush, whose end cannot be told.
func record(d *dialogue, lines []string) (recorded []string) {
	for i, line := range lines {
		if !strings.HasPrefix(line, indent) {
			recorded = append(recorded, line)
		}
		if !isMessage(line) {
			continue
		}
		d.send(line)
		if line == "Flush" && strings.HasPrefix(lines[i+1], indent) {
			recorded = append(recorded, indent+d.answer(strings.Count(lines[i+1], separator)+1))
		} else if d.awaited > 0 && !strings.HasPrefix(line, "CopyData") {
			recorded = append(recorded, indent+d.answer(0))
		}
	}
	return recorded
}
