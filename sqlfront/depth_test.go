package sqlfront_test

import (
	"fmt"
	"strings"
	"testing"
)

// shapes make statements that are n levels deep.
var shapes = map[string]func(n int) string{
	"sum":           repeated("SELECT ", "", "1", " + 1"),
	"commented sum": repeated("SELECT ", "", "1", " /* , */ + 1"),
	"keyword names": repeated(`SELECT 1 FROM (SELECT 1 AS "and") t WHERE 1 < `, "", "1", " + t.and"),
	"brackets":      repeated("SELECT ", "(1 + ", "1", ")"),
	"calls":         repeated("SELECT ", "abs(", "1", ")"),
	"casts":         repeated("SELECT ", "", "1", "::int"),
	"negations":     repeated("SELECT ", "NOT ", "true", ""),
	"null tests":    repeated("SELECT ", "", "1", " ISNULL"),
	"cases":         repeated("SELECT ", "CASE WHEN true THEN ", "1", " END"),
	"subqueries":    repeated("SELECT ", "(SELECT ", "1", ")"),
	"tables":        repeated("", "SELECT 1, 2 FROM (", "SELECT", ") q"),
	"unions":        repeated("SELECT 1, 2", "", "", " UNION SELECT 1, 2"),
	"joins":         repeated("SELECT FROM (SELECT)", "", "", " JOIN (SELECT) ON true AND true"),
}

func repeated(start, before, middle, after string) func(int) string {
	return func(n int) string { return start + strings.Repeat(before, n) + middle + strings.Repeat(after, n) }
}

func TestDeepStatementsAreRefused(t *testing.T) {
	for name, shape := range shapes {
		if _, err := (tables{}).bind(shape(150)); err != nil {
			t.Errorf("%s, 150 deep: %v", name, err)
		}
		for _, depth := range []int{1001, 64_000} {
			if got := (tables{}).describe(shape(depth)); !strings.HasPrefix(got, "54001") {
				t.Errorf("%s, %d deep: %.100s", name, depth, got)
			}
		}
	}
}

func TestLongListsAreNotDeep(t *testing.T) {
	for _, sql := range []string{
		"SELECT 1 IN (0" + strings.Repeat(", -1", 100_000) + ")",
		"SELECT ARRAY['a'" + strings.Repeat(", 'b'::text", 20_000) + "]",
		"VALUES (0, 'a')" + strings.Repeat(", (1 + 1, NULL)", 20_000),
		"SELECT true" + strings.Repeat(" OR 1 = 1 AND 2 BETWEEN 1 AND 3", 5_000),
		"SELECT CASE" + strings.Repeat(" WHEN 1 = 1 THEN 2", 5_000) + " END",
		strings.Repeat("SELECT 1 + 1;", 5_000),
		"SELECT '" + strings.Repeat("(", 5_000) + "'",
	} {
		if _, err := (tables{}).bind(sql); err != nil {
			t.Errorf("%.60s: %v", sql, err)
		}
	}
}

func TestStatementsThatDoubleAtEachLevelAreRefused(t *testing.T) {
	all := tables{table(1, "v0", "x")}
	for i := range 11 {
		all = append(all, all.view(t, uint32(i+2), fmt.Sprint("v", i+1), fmt.Sprintf("TABLE v%[1]d UNION TABLE v%[1]d", i)))
	}
	all.expect(t, map[string]string{
		"TABLE v11 UNION TABLE v11":                                      "54001",
		repeated("SELECT ", "(", "true", " BETWEEN false AND true)")(40): "54001",
	})
}
