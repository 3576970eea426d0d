package catalog_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pgweave/pgweave/e2e/harness"
)

func TestCommittedDDLSurvivesKill(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 0))
	acknowledged := 0
	for range 8 {
		proxy, conn := start(t, "--data-dir", dir)
		schemas := rows(t, conn, "SELECT count(*) FROM pg_namespace WHERE nspname ~ '^s[0-9]'")[0]
		stored, _ := strconv.Atoi(schemas)
		if stored != acknowledged && stored != acknowledged+1 {
			t.Fatalf("%d transactions were acknowledged, and %d stored", acknowledged, stored)
		}
		expect(t, conn, "SELECT count(*) FROM pg_views WHERE viewname = 'v'", schemas)
		if leftovers, _ := filepath.Glob(filepath.Join(dir, ".catalog*")); len(leftovers) > 0 {
			t.Errorf("half-written files remain: %q", leftovers)
		}

		for acknowledged = stored; ; acknowledged++ {
			sql := fmt.Sprintf("CREATE SCHEMA s%[1]d; CREATE VIEW s%[1]d.v AS SELECT %[1]d", acknowledged)
			if _, err := conn.PgConn().Exec(context.Background(), sql).ReadAll(); err != nil {
				if !conn.IsClosed() {
					t.Fatal(err)
				}
				break
			}
			if acknowledged == stored {
				time.AfterFunc(time.Duration(random.IntN(50_000))*time.Microsecond, func() { _ = syscall.Kill(proxy.Pid(), syscall.SIGKILL) })
			}
		}
		proxy.Stop()
	}
}

func TestAStoreThatCannotBeUsedIsLeftAlone(t *testing.T) {
	t.Parallel()
	proxy, conn := start(t)
	exec(t, conn, "CREATE SCHEMA mine")
	refused := func(want string) {
		t.Helper()
		second, err := harness.Launch("--data-dir", proxy.DataDir)
		if err == nil {
			second.Stop()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused("another pgweave")
	proxy.Stop()

	path := filepath.Join(proxy.DataDir, "catalog.json")
	good, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("others may read the catalog: %v, %v", info.Mode(), err)
	}
	for text, want := range map[string]string{
		strings.Replace(string(good), `"Format":2`, `"Format":3`, 1): "use a newer pgweave",
		strings.Replace(string(good), "mine", "mind", 1):             "damaged",
		string(good[:len(good)/2]):                                   "damaged",
		"":                                                           "damaged",
	} {
		writeFile(t, path, text)
		refused(want)
		if after, _ := os.ReadFile(path); string(after) != text {
			t.Errorf("the file was changed to %s", after)
		}
	}
}

func TestDDLThatCannotBeStoredIsUndone(t *testing.T) {
	t.Parallel()
	proxy, conn := start(t)
	if err := os.RemoveAll(proxy.DataDir); err != nil {
		t.Fatal(err)
	}
	expectError(t, conn, "CREATE SCHEMA lost", "58030", "could not store")
	expect(t, conn, "SELECT to_regnamespace('lost')", "NULL")
}
