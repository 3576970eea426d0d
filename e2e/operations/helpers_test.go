// Package operations_test checks what an operator relies on: limits, faults, the drain, metrics and logs.
package operations_test

import (
	"math"
	"net/url"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

const (
	many = math.MaxInt
	// endless keeps the engine busy for hours.
	endless = "SELECT sum(n % 7) FROM generate_series(1, 1000000000000) n"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t testing.TB, proxy *harness.Proxy) *pgconn.PgConn {
	t.Helper()
	return testserver.Connect(t, proxy.URL("db")).PgConn()
}

func run(conn *pgconn.PgConn, sql string) harness.Result { return harness.Run(conn, sql, nil, false) }

func expect(t testing.TB, conn *pgconn.PgConn, sql, code string, rows ...string) {
	t.Helper()
	checkResult(t, sql, run(conn, sql), code, rows...)
}

func checkResult(t testing.TB, what string, got harness.Result, code string, rows ...string) {
	t.Helper()
	if got.Code() != code || code == "" && !slices.Equal(got.Lines(), rows) {
		t.Errorf("%.200s\ngot  %.500s %.500s\nwant %s %v", what, got, got.Message(), code, rows)
	}
}

// running is a statement on a connection of its own.
type running struct {
	*pgconn.PgConn
	answer chan harness.Result
}

func start(t testing.TB, proxy *harness.Proxy, sql string) running {
	r := running{connect(t, proxy), make(chan harness.Result, 1)}
	go func() { r.answer <- run(r.PgConn, sql) }()
	return r
}

func (r running) cancel(t testing.TB) {
	t.Helper()
	check(t, r.CancelRequest(t.Context()))
	checkResult(t, "a cancelled statement", <-r.answer, "57014")
}

// behindCable gives a World a source that it reaches through a cable.
func behindCable(t testing.TB, w *harness.World, kind harness.Kind) (cable *harness.Cable, direct string) {
	direct = kind.NewDatabase(t)
	address, err := url.Parse(direct)
	check(t, err)
	cable = harness.NewCable(t, address.Host)
	address.Host = cable.Address
	w.UseSource(kind, address.String())
	return cable, direct
}
