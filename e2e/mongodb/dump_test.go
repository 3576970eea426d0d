package mongodb_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func TestDumpReadsLikeItsServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Documents("orders", `{"_id": 1, "ship": {"zip": "Z"}, "items": [{"n": 1}, {"n": 2.5}]}`, `{"_id": 2, "at": {"$date": "2024-05-06T07:08:09Z"}}`)
	w.Documents("a b+c/d", `{"_id": 1}`)
	w.Documents("empty")
	w.importAll()
	var folder string
	for _, flags := range [][]string{{"--gzip"}, nil} {
		folder = t.TempDir()
		dump := exec.Command(must(testserver.Program("mongodb7", "mongodump")), append(flags, "--uri", w.Source(harness.MongoDB), "--out", folder)...)
		if out, err := dump.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		w.exec(`DROP SERVER IF EXISTS dump CASCADE; CREATE SCHEMA IF NOT EXISTS dump;
			CREATE SERVER dump FOREIGN DATA WRAPPER mongodb OPTIONS (url 'mongodump://` + folder + `');
			CREATE USER MAPPING FOR PUBLIC SERVER dump;
			IMPORT FOREIGN SCHEMA ` + w.Mongo().Name() + ` FROM SERVER dump INTO dump`)
		for _, table := range []string{"orders", "orders_items", `"a b+c/d"`, "empty"} {
			if live, dumped := w.run("SELECT * FROM "+table), w.run("SELECT * FROM dump."+table); live.Err != nil || live.String() != dumped.String() {
				t.Errorf("%s:\nlive %s\ndump %s", table, live, dumped)
			}
		}
	}
	file := filepath.Join(folder, w.Mongo().Name(), "orders.bson")
	if err := os.Truncate(file, must(os.Stat(file)).Size()-3); err != nil {
		t.Fatal(err)
	}
	w.expectError("SELECT count(*) FROM dump.orders", "XX001", "document 2 of "+file)
	w.expect(`SELECT * FROM dump."a b+c/d"`, "1")
}
