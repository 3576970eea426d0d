package sqlfront_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/sqlfront"
)

// FuzzStatements wants a plan or an error with a SQLSTATE of its own, for any text.
func FuzzStatements(f *testing.F) {
	seeds, err := os.ReadFile("testdata/describe.sql")
	if err != nil {
		f.Fatal(err)
	}
	for line := range strings.Lines(string(seeds)) {
		f.Add(line)
	}
	t := table(1, "t", "id", "s", "v", "c", "n", "f", "b", "d", "ts", "a", "j")
	for i, oid := range []types.OID{
		types.Int4, types.Text, types.Varchar, types.BPChar, types.Numeric, types.Float8, types.Bool, types.Date, types.Timestamp, types.Int4.Array(), types.JSONB,
	} {
		t.Columns[i].Type = oid.Type()
	}
	all := tables{t, table(2, "u", "id", "s")}
	f.Fuzz(func(t *testing.T, sql string) {
		statements, err := sqlfront.Parse(sql)
		if len(statements) > 0 && (statements[0].Node.GetSelectStmt() != nil || statements[0].Node.GetInsertStmt() != nil) {
			_, err = all.bind(sql)
		}
		if coded, ok := errors.AsType[*types.Error](err); err != nil && (!ok || strings.HasPrefix(coded.Code, "XX")) {
			t.Errorf("an internal error: %v", err)
		}
	})
}

func TestOnlyTokensMakeAStatementTooLong(t *testing.T) {
	commas := strings.Repeat(",", 1_000_001)
	for _, around := range [][2]string{{"'it''s", "'"}, {`E'\'`, "'"}, {`'\' || '`, "'"}, {"$$", "$$"}, {"$a$ $$", "$a$"}, {"1 /* /* */", "*/"}, {"1 --", "\n"}, {`1 a$$, 2 "`, `"`}} {
		sql := "SELECT " + around[0] + commas + around[1]
		if _, err := sqlfront.Parse(sql); err != nil {
			t.Errorf("%q: %v", around, err)
		}
		if got := (tables{}).describe(sql + commas); !strings.HasPrefix(got, "54000") {
			t.Errorf("%q, and then too many signs: %.100s", around, got)
		}
	}
}
