package server_test

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
)

var conversations = flag.Int("conversations", 100, "how many random conversations to compare with PostgreSQL")

// In these, ? stands for a name, so that statements, portals and savepoints meet and clash.
var (
	randomStatements = []string{
		"", "BEGIN", "BEGIN", "BEGIN READ ONLY", "COMMIT", "ROLLBACK", "COMMIT AND CHAIN", "ROLLBACK AND CHAIN",
		"SAVEPOINT ?", "SAVEPOINT ?", "RELEASE ?", "ROLLBACK TO ?", "ROLLBACK TO ?",
		"SELECT n FROM nums ORDER BY n", "SELECT id FROM docs ORDER BY id", "SELECT nothing", "SELEC",
		"SET application_name = ?", "SET LOCAL application_name = ?", "SHOW application_name", "RESET ALL",
		"SET TRANSACTION READ WRITE", "SHOW transaction_read_only",
		"PREPARE ? AS SELECT n FROM nums ORDER BY n", "PREPARE p AS SELECT id FROM docs ORDER BY id", "EXECUTE p",
		"DEALLOCATE ?", "DEALLOCATE ALL",
		"DECLARE ? NO SCROLL CURSOR FOR SELECT n FROM nums ORDER BY n",
		"DECLARE ? SCROLL CURSOR WITH HOLD FOR SELECT n FROM nums ORDER BY n",
		"FETCH 2 FROM ?", "FETCH 2 FROM ?", "MOVE 1 IN ?", "FETCH ALL FROM ?", "CLOSE ?", "CLOSE ALL",
		"CREATE TEMP TABLE ? (n int UNIQUE)", "CREATE TEMP TABLE ? (n int) ON COMMIT DELETE ROWS",
		"INSERT INTO ? VALUES (1)", "INSERT INTO ? VALUES (2)", "SELECT count(*) FROM ?", "TRUNCATE ?", "DROP TABLE ?",
		"COPY (SELECT 1) TO STDOUT", "DISCARD TEMP", "DISCARD ALL",
	}
	// The unnamed portal is left out of Execute: after a failed simple query, that can crash PostgreSQL.
	randomMessages = []string{
		"Bind ? ?", "Bind ? ?", "Describe S ?", "Describe P ?", "Execute a", "Execute a 2", "Execute b 2", "Close S ?", "Close P ?",
	}
)

type speaker struct{ *rand.Rand }

func (s speaker) pick(choices []string, names ...string) string {
	text := choices[s.IntN(len(choices))]
	for strings.Contains(text, "?") {
		text = strings.Replace(text, "?", names[s.IntN(len(names))], 1)
	}
	return text
}

func (s speaker) statement() string { return s.pick(randomStatements, "a", "b") }

// turn is a simple query, or some extended messages and a Sync.
func (s speaker) turn() (lines []string) {
	switch s.IntN(6) {
	case 0, 1, 2:
		return []string{s.statement() + ";"}
	case 3:
		return []string{s.statement() + "; " + s.statement() + "; " + s.statement()}
	}
	for range 1 + s.IntN(3) {
		switch name := s.pick([]string{"?"}, "-", "-", "a", "b"); s.IntN(3) {
		case 0:
			lines = append(lines, s.pick(randomMessages, "-", "a", "b"))
		case 1:
			lines = append(lines, "Parse "+name+" "+s.statement())
		default:
			lines = append(lines, "Parse - "+s.statement(), "Bind "+name+" -", "Execute "+name+s.pick([]string{"", " 2"}))
		}
	}
	return append(lines, "Sync")
}

func TestRandomConversations(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	failures := 0
	for seed := 0; seed < *conversations && failures < 5; seed++ {
		s := speaker{rand.New(rand.NewPCG(uint64(seed), 0))}
		oracle, ours := dial(t, w.OracleURL), dial(t, w.URL)
		var history []string
		for range 40 {
			lines := s.turn()
			want, got := oracle.say(lines...), ours.say(lines...)
			history = append(append(history, lines...), indent+want)
			if strings.Contains(want, "XX000") || strings.Contains(want, "WARNING 01000") {
				break // PostgreSQL has tripped over itself
			}
			if got != want {
				t.Errorf("seed %d:\n%s\nbut pgweave answers\n%s", seed, strings.Join(history, "\n"), indent+got)
				failures++
				break
			}
		}
		_, _ = oracle.Close(), ours.Close()
	}
}
