package access_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// replicas starts two at the same moment.
func replicas(t *testing.T, flags ...string) (proxies [2]*harness.Proxy, clients [2]client) {
	var starting sync.WaitGroup
	var errs [2]error
	for i := range proxies {
		starting.Go(func() { proxies[i], errs[i] = harness.Launch(flags...) })
	}
	starting.Wait()
	for i, proxy := range proxies {
		if errs[i] != nil {
			t.Fatal(errs[i])
		}
		t.Cleanup(proxy.Stop)
		clients[i] = connect(t, proxy.URL("any"))
	}
	return proxies, clients
}

func TestReplicasShareOneCatalog(t *testing.T) {
	t.Parallel()
	script := tempFile(t, `CREATE USER ann PASSWORD 'a'; ALTER FOREIGN TABLE crm.t RENAME n TO m; GRANT USAGE ON SCHEMA crm TO ann`)
	proxies, c := replicas(t, "--catalog", testserver.Postgres(t), "--source", "crm="+source(t, "CREATE TABLE t AS SELECT 7 AS n"), "--init", script)
	c[1].eventually("SELECT m FROM crm.t", "7")
	ann := connect(t, as(proxies[1].URL("any"), "ann", "a"))
	began := time.Now()
	c[0].do("GRANT SELECT ON crm.t TO ann")
	ann.eventually("TABLE crm.t", "7")
	t.Logf("a GRANT took effect on the other replica after %s", time.Since(began))
	c[0].do("REVOKE SELECT ON crm.t FROM ann")
	await(t, "the REVOKE", func() bool { return ann.run("TABLE crm.t").Code() == "42501" })

	// DDL builds on DDL from the other replica at once, and unrelated DDL never conflicts.
	var writing sync.WaitGroup
	for i := range c {
		writing.Go(func() {
			for n := range 20 {
				if result := c[i].run(fmt.Sprintf("CREATE VIEW v%d_%d AS SELECT %d", i, n, n)); result.Err != nil {
					t.Error(result.Err)
				}
			}
		})
	}
	writing.Wait()
	c[0].do("CREATE SCHEMA fresh")
	c[1].do("CREATE VIEW fresh.v AS TABLE v0_19")
	for _, each := range c {
		each.eventually("SELECT count(DISTINCT oid) FROM pg_class WHERE relkind = 'v' AND oid >= 16384", "41")
	}
	c[0].do("BEGIN; CREATE VIEW clash AS SELECT 1")
	c[1].do("CREATE VIEW clash AS SELECT 2")
	c[0].refused("COMMIT", "40001", "concurrent")
}

func TestACancelRequestFindsItsReplica(t *testing.T) {
	t.Parallel()
	proxies, c := replicas(t, "--catalog", testserver.Postgres(t))
	request, _ := (&pgproto3.CancelRequest{ProcessID: c[0].PgConn().PID(), SecretKey: c[0].PgConn().SecretKey()}).Encode(nil)
	outcome := make(chan string, 1)
	go func() { outcome <- c[0].run("SELECT pg_sleep(100)").Code() }()
	await(t, "the cancellation", func() bool {
		if conn, err := net.Dial("tcp", proxies[1].Address); err == nil {
			_, _ = conn.Write(request)
			_, _ = conn.Read(make([]byte, 1))
			conn.Close()
		}
		return len(outcome) > 0
	})
	if code := <-outcome; code != "57014" {
		t.Errorf("the statement ended with %q", code)
	}
}

func TestReplicasOutliveTheirCatalogsDatabase(t *testing.T) {
	t.Parallel()
	address := testserver.Postgres(t)
	database, other := connect(t, address).Config().Database, connect(t, testserver.Postgres(t))
	_, c := replicas(t, "--catalog", address)
	c[0].do("CREATE VIEW v AS SELECT 1")
	c[1].eventually("TABLE v", "1")
	other.do("ALTER DATABASE " + database + " ALLOW_CONNECTIONS false")
	other.do("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '" + database + "'")
	c[1].do("CREATE TEMP TABLE mine AS TABLE v")
	c[1].expect("TABLE mine", "1")
	c[0].refused("DROP VIEW v", "08001", "could not store the catalog")
	c[0].expect("TABLE v", "1")
	other.do("ALTER DATABASE " + database + " ALLOW_CONNECTIONS true")
	await(t, "DDL", func() bool { return c[1].run("CREATE VIEW w AS TABLE v").Err == nil })
	c[0].eventually("TABLE w", "1")

	connect(t, address).do("UPDATE pgweave.head SET format = 99")
	if _, err := harness.Launch("--catalog", address); err == nil || !strings.Contains(err.Error(), "use a newer pgweave") {
		t.Errorf("a newer format: %v", err)
	}
}

func TestCommittedDDLSurvivesKillInASharedCatalog(t *testing.T) {
	t.Parallel()
	address, random, acknowledged := testserver.Postgres(t), rand.New(rand.NewPCG(1, 0)), 0
	for range 6 {
		proxy, c := start(t, "--catalog", address)
		roles := c.rows("SELECT count(*) FROM pg_roles WHERE rolname ~ '^r[0-9]'")[0]
		stored, _ := strconv.Atoi(roles)
		if stored != acknowledged && stored != acknowledged+1 {
			t.Fatalf("%d transactions were acknowledged, and %d stored", acknowledged, stored)
		}
		c.expect("SELECT count(*) FROM pg_namespace WHERE nspname = nspowner::regrole::text", roles)
		for acknowledged = stored; ; acknowledged++ {
			sql := fmt.Sprintf("CREATE ROLE r%[1]d; CREATE SCHEMA AUTHORIZATION r%[1]d", acknowledged)
			if _, err := c.PgConn().Exec(context.Background(), sql).ReadAll(); err != nil {
				if !c.IsClosed() {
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
