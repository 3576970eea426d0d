package mysql

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// quoteText writes a string that reads the same in every SQL mode, and on one line.
func quoteText(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || r < ' ' }) {
		return "CAST(_utf8mb4 X'" + hex.EncodeToString([]byte(text)) + "' AS CHAR)"
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// The limits of DECIMAL.
const (
	maxPrecision = 65
	maxScale     = 30
)

// decimalType is the type of numbers with so many digits before and after the point.
func decimalType(whole, scale int) (types.Type, error) {
	if whole+scale > maxPrecision || scale > maxScale {
		return types.Type{}, fdw.Refuse("the source's DECIMAL has too few digits")
	}
	return types.NumericOf(max(whole+scale, 1), scale), nil
}

// digits counts those that a number may have before and after the point.
func digits(t types.Type) (whole, scale int) {
	if t.OID.IsInteger() {
		return len(strconv.FormatUint(1<<(types.IntegerBits(t.OID)-1), 10)), 0
	}
	precision, scale, _ := t.Digits()
	return precision - scale, scale
}

var (
	pinnedEnv = types.DefaultEnv()
	firstDay  = types.Days(types.DayNumber(1, 1, 1))
	lastDay   = types.Days(types.DayNumber(9999, 12, 31))
)

func constant(c *plan.Const) (v sqlgen.Value, err error) {
	v = sqlgen.Value{Type: c.T}
	n := note{literal: true, length: 1}
	switch value := c.Value.(type) {
	case nil:
		v.SQL = "NULL"
	case bool:
		v.SQL = strings.ToUpper(strconv.FormatBool(value))
	case int64:
		v.SQL = strconv.FormatInt(value, 10)
	case float64:
		if !math.IsNaN(value) && !math.IsInf(value, 0) && (value != 0 || !math.Signbit(value)) {
			v.SQL = strconv.FormatFloat(value, 'e', -1, 64)
		}
	case types.Decimal:
		if value.Form == apd.Finite {
			scale := -int(value.Exponent)
			v.SQL = value.Text('f')
			v.Type, err = decimalType(max(int(value.NumDigits())-scale, 0), scale)
		}
	case string:
		if c.T.OID == types.BPChar {
			value = strings.TrimRight(value, " ")
		}
		v.SQL, n.length = quoteText(value), utf8.RuneCountInString(value)+1
	case []byte:
		v.SQL, n.length = "_binary X'"+hex.EncodeToString(value)+"'", len(value)+1
	case [16]byte:
		v.SQL, n.length = quoteText(types.FormatText(pinnedEnv, c.T, value)), 36
	case types.Clock:
		v.SQL = "TIME" + quoteText(types.FormatText(pinnedEnv, c.T, value))
	case types.Days:
		if value >= firstDay && value <= lastDay {
			v.SQL = "DATE" + quoteText(types.FormatText(pinnedEnv, c.T, value))
		}
	case types.Micros:
		if day, _ := value.Split(); value.Finite() && day >= firstDay && day <= lastDay {
			v.SQL = "TIMESTAMP" + quoteText(types.FormatText(pinnedEnv, types.Timestamp.Type(), value))
		}
	}
	if v.SQL == "" {
		return v, fdw.Refuse("the source has no value %s", plan.Describe(c))
	}
	v.Note = n
	return v, err
}
