package functions_test

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/internal/engine"
)

var (
	combinations = flag.Int("combinations", 40, "how many combinations of edge values to try for each signature")
	only         = flag.String("only", "", "try only the signatures that match this regular expression")
)

func allProbes(t *testing.T) []probe {
	probes := syntaxProbes()
	for _, sig := range append(engine.Signatures(), syntaxSignatures...) {
		own := probesOf(sig)
		if len(own) == 0 {
			t.Errorf("%s has no edge values", sig)
		}
		probes = append(probes, own...)
	}
	wanted := regexp.MustCompile(*only)
	return slices.DeleteFunc(probes, func(p probe) bool { return !wanted.MatchString(p.String()) })
}

// TestSignatures calls every signature on constants, which are folded in Go, and on the
// columns of a PostgreSQL source, where the engine or the source computes it.
func TestSignatures(t *testing.T) {
	t.Parallel()
	b := newBench(t, harness.Postgres, allProbes(t))
	b.walk(func(s sample) {
		switch {
		case s.volatile:
			b.volatile(s)
		case s.kind() == pgdef.AggregateFunction:
			b.aggregate(s)
		case s.kind() == pgdef.WindowFunction:
			b.window(s)
		default:
			b.scalar(s)
		}
	})
}

// volatile can compare only the type of a result, and whether there is one.
func (b *bench) volatile(s sample) {
	calls := s.calls()
	for i, call := range calls {
		calls[i] = fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN pg_typeof(%[1]s) END", call)
	}
	b.compareAll("", calls)
}

func (b *bench) scalar(s sample) {
	calls := s.calls()
	codes := b.outcomes("", calls)
	b.compareKnown("", calls, codes)
	if len(s.argTypes) == 0 {
		return
	}
	good := succeeding(codes)
	call := s.call(s.columns())
	if !b.compare(s.selecting(call, good)) {
		return
	}
	for _, n := range failing(codes) {
		b.compare(s.selecting(call, []int{n}))
	}
	if s.returnsSet() {
		b.compare(fmt.Sprintf("SELECT n, f.* FROM (SELECT * FROM %s WHERE %s) t, %s WITH ORDINALITY f", s.table, among(good), call))
		return
	}
	var mixed []string
	for _, use := range s.withConstants(good) {
		mixed = append(mixed, fmt.Sprintf("CASE WHEN %s THEN %s END", among(use.rows), use.call))
	}
	b.compareKnown(", * FROM "+s.table, mixed, make([]string, len(mixed)))
}

// groups are the sets of rows that an aggregate is tried on.
func (s sample) groups() []string {
	groups := []string{"n < 0", "true", "n % 2 = 0", "n % 3 = 1"}
	for n := range min(len(s.rows), *combinations/2) {
		groups = append(groups, fmt.Sprintf("n BETWEEN %d AND %d", n, n+n%3))
	}
	return groups
}

func (b *bench) aggregate(s sample) {
	var calls []string
	for i, group := range s.groups() {
		args := s.columns()
		if s.function.OrderedSet {
			copy(args[:len(args)-1], s.constants(s.rows[i*7%len(s.rows)]))
		}
		calls = append(calls, s.call(args)+" FILTER (WHERE "+group+")")
	}
	b.compareAll(" FROM "+s.table, calls)
	if s.function.OrderedSet {
		return
	}
	call := s.call(s.columns())
	b.compare(fmt.Sprintf("SELECT n / 2, %s FROM %s WHERE n < 8 GROUP BY 1", call, s.table))
	b.compare(s.selecting(call+" OVER (ORDER BY n ROWS 1 PRECEDING)", []int{0, 1, 2, 3, 4, 5, len(s.rows) - 1}))
	if len(s.argTypes) > 0 && s.name != "any_value" && !strings.HasSuffix(s.sig, "(float8,float8)") {
		b.compare(fmt.Sprintf("SELECT %s FROM %s, generate_series(1, 2) WHERE n IN (0, 3, 5)", strings.Replace(call, "(", "(DISTINCT ", 1), s.table))
	}
}

func (b *bench) window(s sample) {
	calls := []string{s.call(s.columns()) + " OVER (ORDER BY n)"}
	for _, row := range s.rows[max(0, len(s.rows)-*combinations/4):] {
		args := s.constants(row)
		if len(args) > 0 && s.name != "ntile" {
			args[0] = s.columns()[0]
		}
		calls = append(calls, s.call(args)+" OVER (PARTITION BY n % 2 ORDER BY n ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)")
	}
	b.compareAll(", * FROM "+s.table, calls)
}

// TestPushedSignatures gives the other sources every call that they take in a filter.
func TestPushedSignatures(t *testing.T) {
	for _, kind := range []harness.Kind{harness.MongoDB, harness.MySQL, harness.MariaDB} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			b := newBench(t, kind, slices.DeleteFunc(allProbes(t), func(p probe) bool {
				return p.volatile || p.kind() != pgdef.PlainFunction || p.returnsSet() || len(p.argTypes) == 0
			}))
			b.pushedOnly = true
			pushed := map[string]bool{}
			b.walk(func(s sample) {
				if b.pushed(s) {
					pushed[s.sig] = true
				}
			})
			if t.Logf("%d signatures were pushed", len(pushed)); len(pushed) == 0 {
				t.Fail()
			}
		})
	}
}

// pushed compares the filters on a call that reach the source, and reports whether any did.
func (b *bench) pushed(s sample) (some bool) {
	calls := s.calls()
	good := succeeding(b.outcomes("", calls))
	everything := "SELECT * FROM " + s.table
	unfiltered := b.Remote(everything)
	uses := append([]use{{s.call(s.columns()), good}}, s.withConstants(good)...)
	for _, use := range uses[:min(len(uses), *combinations/5)] {
		if len(use.rows) == 0 {
			continue
		}
		// The call on constants is folded, so the source compares its own result with the engine's.
		equals := func(n int) string { return fmt.Sprintf("(%s) = (%s)", use.call, calls[n]) }
		if remote := b.Remote(everything + " WHERE " + equals(use.rows[0])); len(remote) == 0 || slices.Equal(remote, unfiltered) {
			continue
		}
		some = true
		onRow := "n = %d AND %s"
		if b.outcomes(" FROM "+s.table, []string{use.call})[0] != "" {
			onRow = "CASE WHEN n = %d THEN %s END" // only CASE keeps a call from the rows on which it fails
		}
		var each []string
		for _, n := range use.rows {
			each = append(each, fmt.Sprintf(onRow, n, equals(n)))
		}
		b.compare(everything + " WHERE " + strings.Join(each, " OR "))
		b.compare(fmt.Sprintf("%s WHERE CASE WHEN %s THEN (%s) IS NULL END", everything, among(use.rows), use.call))
	}
	return some
}
