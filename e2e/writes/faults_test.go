package writes_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pgweave/pgweave/e2e/harness"
)

const (
	tally  = "SELECT count(*), sum(n) FROM s.%s"
	absent = "42P01"
)

// write is a statement, with what a tally of its table gives before it and after it.
type write struct{ sql, before, after string }

const manyRows = "SELECT g AS n, repeat('x', 60) AS word FROM generate_series(1, 10000) g"

var writes = []write{
	{"INSERT INTO s.%s " + manyRows, "300|45150", "10300|50050150"},
	{"CREATE TABLE s.%s AS " + manyRows, absent, "10000|50005000"},
	{"UPDATE s.%s SET n = to_char(n + 1, '9999')::int, word = repeat('y', 200)", "300|45150", "300|45450"},
}

// trials runs writes that are interrupted, each on a table of its own, and sees what they leave through another pgweave.
type trials struct {
	witness client
	with    string
	checks  []func() (undone bool)
}

func (ts *trials) run(w write, attempt func(sql string) error) {
	ts.witness.t.Helper()
	table := fmt.Sprint("t", len(ts.checks))
	if w.before != absent {
		ts.witness.must("CREATE TABLE s.%s %s AS SELECT g AS n, 'x' AS word FROM generate_series(1, 300) g", table, ts.with)
	}
	sql := strings.Replace(fmt.Sprintf(w.sql, table), " AS SELECT", " "+ts.with+" AS SELECT", 1)
	err := attempt(sql)
	ts.checks = append(ts.checks, func() bool {
		result := ts.witness.query(tally, table)
		state := strings.Join(result.Lines(), "") + result.Code()
		if state != w.after && (state != w.before || err == nil) {
			ts.witness.t.Errorf("%s\nended with %v, and left %s", sql, err, result)
		}
		return state == w.before
	})
}

// check comes last, as a server may still be committing when its client has gone.
func (ts *trials) check() {
	undone := 0
	for _, check := range ts.checks {
		if check() {
			undone++
		}
	}
	if undone == 0 {
		ts.witness.t.Error("no write was interrupted")
	}
}

func TestInterruptedWritesToServers(t *testing.T) {
	t.Parallel()
	for _, s := range stores[:4] {
		t.Run(s.name, func(t *testing.T) {
			address, err := url.Parse(s.open(t))
			if err != nil {
				t.Fatal(err)
			}
			_, witness := start(t, "s", address.String())
			ts, cable := &trials{witness: witness}, harness.NewCable(t, address.Host)
			cable.CountBothWays()
			address.Host = cable.Address
			proxy, victim := start(t, "s", address.String())
			// attempt plans a fault once the table is known and the connection is open, and counts the bytes.
			var carried int64
			attempt := func(at int64, fault harness.Fault) func(string) error {
				return func(sql string) error {
					victim.query(tally, fmt.Sprint("t", len(ts.checks)))
					cable.FailAfter(at, fault)
					defer func() { carried = cable.Mend() }()
					return victim.try("%s", sql)
				}
			}
			for _, w := range writes {
				ts.run(w, attempt(0, nil))
				ts.run(w, attempt(0, nil))
				whole := carried
				for _, at := range []int64{50, whole / 4, whole * 3 / 4, whole - 400, whole - 100, whole - 25, whole - 5} {
					ts.run(w, attempt(at, harness.Reset))
				}
				for _, at := range []int64{whole / 2, whole - 100} {
					doomed := proxy
					ts.run(w, attempt(at, func(*net.TCPConn) bool {
						doomed.StopWith(syscall.SIGKILL)
						return false
					}))
					doomed.StopWith(syscall.SIGKILL)
					proxy, victim = start(t, "s", address.String())
				}
			}
			ts.check()
		})
	}
}

// No link leads to a folder, so pgweave is killed in mid-stream, and at moments after the last row.
func TestKilledWritesToFiles(t *testing.T) {
	t.Parallel()
	var rows strings.Builder
	for n := range 10000 {
		fmt.Fprintf(&rows, "%d\t%s\n", n+1, strings.Repeat("x", 60))
	}
	for _, s := range stores[4:] {
		t.Run(s.name, func(t *testing.T) {
			address := s.open(t)
			_, witness := start(t, "s", address)
			ts := &trials{witness: witness, with: s.with}
			ts.run(write{"COPY s.%s FROM STDIN", writes[0].before, writes[0].after}, func(sql string) error {
				proxy, victim := start(t, "s", address)
				_, err := victim.PgConn().CopyFrom(t.Context(), io.MultiReader(strings.NewReader(rows.String()), killer{proxy}), sql)
				return err
			})
			for _, w := range writes[:2] {
				var whole time.Duration
				for _, share := range []float64{0, 0.4, 0.7, 0.9} {
					ts.run(w, func(sql string) error {
						proxy, victim := start(t, "s", address)
						began := time.Now()
						if share == 0 {
							defer func() { whole = time.Since(began) }()
						} else {
							time.AfterFunc(time.Duration(share*float64(whole)), func() { proxy.StopWith(syscall.SIGKILL) })
						}
						return victim.try("%s", sql)
					})
				}
			}
			ts.check()
		})
	}
}

type killer struct{ *harness.Proxy }

func (k killer) Read([]byte) (int, error) {
	k.StopWith(syscall.SIGKILL)
	return 0, io.EOF
}
