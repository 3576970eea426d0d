package server_test

import (
	"encoding/binary"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/wire"
)

// deadAddress is a port of the test's own that hangs up on everyone.
func deadAddress(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestOneSourceDownLeavesTheOthers(t *testing.T) {
	t.Parallel()
	crm, dead := testserver.Postgres(t), deadAddress(t)
	psql(t, crm, "CREATE TABLE t AS SELECT 7 AS n")
	proxy := harness.Start(t, "--source", "crm="+crm, "--source", "erp=postgres://ann:hunter2@"+dead+"/erp",
		"--source", "shop=mongodb://ann:hunter2@"+dead+"/shop?serverSelectionTimeoutMS=200")
	conn := testserver.Connect(t, proxy.URL("db")).PgConn()
	for sql, want := range map[string]string{
		"SELECT * FROM erp.t":  `"erp"`,
		"SELECT * FROM shop.t": `"shop"`,
		"CREATE SERVER s FOREIGN DATA WRAPPER postgres OPTIONS (url 'mongodb://ann:hunter2@" + dead + "/x')":    "mongodb",
		"CREATE SERVER s FOREIGN DATA WRAPPER postgres OPTIONS (url 'postgres://" + dead + "/x', colour 'red')": "colour",
	} {
		if got := harness.Run(conn, sql, nil, false).Message(); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %s", sql, got)
		}
		dial(t, proxy.URL("db")).expect("(7)", "TABLE crm.t")
	}
	if log := proxy.Log(); !strings.Contains(log, "erp") || strings.Contains(log, "hunter2") {
		t.Errorf("the log must name the source, and not its password:\n%s", log)
	}
	for _, path := range []string{"/healthz", "/readyz"} {
		if got := get(t, proxy, path); got != "200 OK\nok\n" {
			t.Errorf("%s: %s", path, got)
		}
	}
}

func TestDeepStatementsAreRefused(t *testing.T) {
	t.Parallel()
	d := dial(t, harness.Start(t).URL("db"))
	const n = 64_000
	for _, sql := range []string{
		"SELECT 1" + strings.Repeat("+1", n),
		"SELECT " + strings.Repeat("(", n) + "1" + strings.Repeat(")", n),
		"SELECT 1" + strings.Repeat(" UNION SELECT 1", n),
		"SELECT " + strings.Repeat("NOT ", n) + "true",
		"SELECT 1" + strings.Repeat("::int", n),
	} {
		d.expect("ERROR 54001 · Ready I", sql)
		d.expect("ERROR 54001 · Ready I", "Parse - "+sql, "Sync")
	}
	d.expect("(1)", "SELECT 1")
}

func TestBadMessagesEndOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t)
	bystander := dial(t, proxy.URL("db"))
	for data, want := range map[string]string{
		string(binary.BigEndian.AppendUint32([]byte("Q"), uint32(wire.DefaultLimits.MessageBytes)+5)): "FATAL 54000",
		"?\x00\x00\x00\x04":             "FATAL 08P01",
		"Q\x00\x00\x00\x03":             "FATAL 08P01",
		"Q\x00\x00\x00\x05a":            "FATAL 08P01",
		"B\x00\x00\x00\x07\x00\x00\x7f": "FATAL 08P01",
	} {
		d := dial(t, proxy.URL("db"))
		must(d.Write([]byte(data)))(t)
		if got := d.answer(2); got != want+separator+"Closed" {
			t.Errorf("%q: %s", data, got)
		}
	}
	garbage := rand.NewChaCha8([32]byte{})
	for range 20 {
		d, data := dial(t, proxy.URL("db")), make([]byte, 200)
		must(garbage.Read(data))(t)
		must(d.Write(data))(t)
		check(t, d.Close())
	}
	bystander.expect("(1)", "SELECT 1")
	await(t, "clients", gauge(t, proxy, "pgweave_connections"), func(n int) bool { return n == 1 })
}
