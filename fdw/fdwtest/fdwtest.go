// Package fdwtest is the suite that every adapter passes. It drives the built
// server against a real source, and compares each answer with PostgreSQL's.
package fdwtest

import (
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// Adapter is an adapter with a server to test it on.
type Adapter struct {
	Kind harness.Kind
	// Gaps gives the reason for each case that stays local. Its rows must still be
	// right, and a gap that has closed fails the suite too.
	Gaps map[string]string
	// Pushed, if set, lists the only cases that are not gaps, for a source that cannot filter rows.
	Pushed []string
	// Rewrite, if set, makes the source store the same rows in another way. The answers are then checked again.
	Rewrite func(*harness.World)
	// Offline is set if rows do not come from the server's address, so that cutting it off proves nothing.
	Offline bool
}

type suite struct {
	*harness.World
	Adapter
	cable *harness.Cable
}

// Run runs the whole suite.
func Run(t *testing.T, adapter Adapter) {
	s := &suite{World: harness.New(t), Adapter: adapter}
	s.UseSource(s.Kind, s.newDatabase(t))
	s.Load(s.Kind, fixture)
	for name := range s.Gaps {
		if !slices.ContainsFunc(pushdownCases, func(c pushdownCase) bool { return c.name == name }) {
			t.Errorf("the gap %q names no case", name)
		}
	}
	for _, c := range pushdownCases {
		t.Run("pushdown/"+c.name, func(t *testing.T) { s.pushdown(t, c) })
	}
	t.Run("answers", s.answers)
	t.Run("text stays text", s.textStaysText)
	t.Run("join keys", s.joinKeys)
	t.Run("estimate", s.estimate)
	t.Run("unfinished results", s.unfinishedResults)
	t.Run("many clients", s.manyClients)
	t.Run("unknown option", s.unknownOption)
	if !s.Offline {
		t.Run("lost source", s.lostSource)
	}
	if s.Rewrite != nil {
		s.Rewrite(s.World)
		t.Run("rewritten", s.allAnswers)
	}
}

func (s *suite) allAnswers(t *testing.T) {
	for _, c := range pushdownCases {
		s.check(t, c.sql, c.params...)
	}
	s.answers(t)
	s.textStaysText(t)
}

// newDatabase gives an address that leads through the cable. Files lie in an object store.
func (s *suite) newDatabase(t *testing.T) string {
	if s.Kind.IsFiles() {
		bucket := testserver.S3(t)
		s.cable = harness.NewCable(t, strings.TrimPrefix(bucket.Endpoint, "http://"))
		return strings.Replace(bucket.URL(), url.QueryEscape(bucket.Endpoint), url.QueryEscape("http://"+s.cable.Address), 1)
	}
	address, err := url.Parse(s.Kind.NewDatabase(t))
	if err != nil {
		t.Fatal(err)
	}
	s.cable = harness.NewCable(t, address.Host)
	address.Host = s.cable.Address
	return address.String()
}

func (s *suite) check(t *testing.T, sql string, params ...string) harness.Result {
	t.Helper()
	want, difference := s.Diff(harness.Query{SQL: sql, Params: params})
	if difference != nil {
		t.Errorf("%s\n%s", difference, strings.Join(s.Remote(sql, params...), "\n"))
	}
	return want
}

func (s *suite) run(sql string, params ...string) harness.Result {
	return harness.Run(s.Ours.PgConn(), sql, params, false)
}

var (
	fetchedRows   = regexp.MustCompile(`actual rows=(\d+)`)
	estimatedRows = regexp.MustCompile(`\(rows=(\d+)\)`)
)

// figures runs a query, and gives its plan and one figure for each fragment.
func (s *suite) figures(t *testing.T, figure *regexp.Regexp, sql string, params ...string) (plan string, numbers []int) {
	t.Helper()
	result := s.run("EXPLAIN ANALYZE "+sql, params...)
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	plan = strings.Join(result.Lines(), "\n")
	for _, match := range figure.FindAllStringSubmatch(plan, -1) {
		n, _ := strconv.Atoi(match[1])
		numbers = append(numbers, n)
	}
	return plan, numbers
}

// pushdown takes a case as pushed if one fragment sends exactly the result's rows.
func (s *suite) pushdown(t *testing.T, c pushdownCase) {
	want := s.check(t, c.sql, c.params...)
	if len(want.Rows) == 0 {
		t.Fatalf("the answer proves nothing: %s", want)
	}
	plan, fetched := s.figures(t, fetchedRows, c.sql, c.params...)
	pushed := slices.Equal(fetched, []int{len(want.Rows)}) && !strings.Contains(plan, "Local Window")
	switch reason, declared := s.Gaps[c.name]; {
	case s.Pushed != nil && !slices.Contains(s.Pushed, c.name):
	case pushed && declared:
		t.Errorf("it is pushed, but declared as a gap (%s):\n%s", reason, plan)
	case !pushed && !declared:
		t.Errorf("it is not pushed:\n%s", plan)
	}
}

func (s *suite) answers(t *testing.T) {
	for sql := range strings.Lines(strings.TrimSpace(answerCases)) {
		if want := s.check(t, sql); want.Err != nil && !pgerrcode.IsDataException(want.Code()) {
			t.Errorf("%s: %v", sql, want.Err)
		}
	}
}

func (s *suite) textStaysText(t *testing.T) {
	for _, text := range s.check(t, "SELECT word FROM words").Rows {
		for _, test := range []string{"word = $1", "word IN ($1, 'x')", "word >= $1", "starts_with(word, $1)"} {
			s.check(t, "SELECT word, $1 FROM words WHERE "+test, text[0])
		}
	}
}

func (s *suite) joinKeys(t *testing.T) {
	const keys = "CREATE TEMP TABLE wanted (id int); INSERT INTO wanted VALUES (7), (4000), (NULL), (-1)"
	s.Exec(s.Ours, keys)
	s.Exec(s.Oracle, keys)
	const sql = "SELECT id, filler FROM wanted JOIN large USING (id)"
	s.check(t, sql)
	if plan, fetched := s.figures(t, fetchedRows, sql); slices.Max(fetched) > 4 && s.Pushed == nil {
		t.Errorf("the keys were not used:\n%s", plan)
	}
}

func (s *suite) estimate(t *testing.T) {
	const sql = "SELECT id FROM large"
	if plan, rows := s.figures(t, estimatedRows, sql); len(rows) != 1 || rows[0] < largeRows/3 || rows[0] > largeRows*3 {
		t.Errorf("the estimate is far from %d rows:\n%s", largeRows, plan)
	}
}

// unfinishedResults leaves more results unread than a pool has connections.
func (s *suite) unfinishedResults(t *testing.T) {
	s.Exec(s.Ours, "SET pgweave.pushdown = off")
	for range 60 {
		if result := s.run("SELECT filler FROM large LIMIT 1"); len(result.Rows) != 1 {
			t.Fatal(result)
		}
	}
	s.Exec(s.Ours, "SET pgweave.pushdown = on")
	s.check(t, "SELECT * FROM large")
}

func (s *suite) manyClients(t *testing.T) {
	var clients errgroup.Group
	for client := range 8 {
		conn := testserver.Connect(t, s.URL)
		clients.Go(func() error {
			for i := range 25 {
				id := strconv.Itoa(1 + client*100 + i)
				if got := harness.Run(conn.PgConn(), "SELECT id FROM large WHERE id = $1", []string{id}, false); !slices.Equal(got.Lines(), []string{id}) {
					return fmt.Errorf("for %s: %s", id, got)
				}
			}
			return nil
		})
	}
	if err := clients.Wait(); err != nil {
		t.Error(err)
	}
}

func (s *suite) unknownOption(t *testing.T) {
	result := s.run(fmt.Sprintf("ALTER SERVER %s OPTIONS (ADD colour 'red')", s.Kind))
	if result.Code() != pgerrcode.FDWInvalidOptionName || !strings.Contains(result.Message(), "colour") {
		t.Error(result)
	}
}

// cutEachScan also cuts the scan that is tried in place of the first.
func (s *suite) cutEachScan() {
	s.cable.FailAfter(largeRows*fillerBytes/4, func(*net.TCPConn) bool {
		s.cutEachScan()
		return false
	})
}

// lostSource cuts the connection in the middle of a result.
func (s *suite) lostSource(t *testing.T) {
	address, _ := url.Parse(s.Source(s.Kind))
	password, hasPassword := address.User.Password()
	for _, sql := range []string{"SELECT * FROM large", "SELECT max(md5(filler || random())) FROM large"} {
		s.cutEachScan()
		result := s.run(sql)
		s.cable.Mend()
		if !pgerrcode.IsConnectionException(result.Code()) || !strings.Contains(result.Message(), string(s.Kind)) {
			t.Errorf("%s: want a connection error that names the server, got %s", sql, result)
		}
		if hasPassword && strings.Contains(result.Message()+s.Proxy.Log(), password) {
			t.Error("the password is shown")
		}
		s.check(t, "SELECT count(*) FROM large")
	}
}
