package system

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
)

// modifierFacts is what information_schema tells of a type and its modifier, as a
// column and as a function of that schema.
var modifierFacts = []struct {
	column, function string
	of               func(types.Type) types.Value
}{
	{"character_maximum_length", "_pg_char_max_length", maximumLength},
	{"character_octet_length", "_pg_char_octet_length", octetLength},
	{"numeric_precision", "_pg_numeric_precision", numericPrecision},
	{"numeric_precision_radix", "_pg_numeric_precision_radix", numericRadix},
	{"numeric_scale", "_pg_numeric_scale", numericScale},
	{"datetime_precision", "_pg_datetime_precision", datetimePrecision},
	{"interval_type", "_pg_interval_type", intervalType},
}

// modifierHeader is added to the length in the modifier of a string or numeric type.
const modifierHeader = 4

func maximumLength(t types.Type) types.Value {
	if t.Mod == types.NoMod || t.OID != types.Varchar && t.OID != types.BPChar {
		return nil
	}
	return int64(t.Mod - modifierHeader)
}

func octetLength(t types.Type) types.Value {
	switch {
	case t.OID != types.Text && t.OID != types.Varchar && t.OID != types.BPChar:
		return nil
	case t.Mod == types.NoMod:
		return int64(1 << 30)
	}
	return int64(t.Mod-modifierHeader) * utf8.UTFMax
}

var binaryDigits = map[types.OID]int64{types.Int2: 16, types.Int4: 32, types.Int8: 64, types.Float4: 24, types.Float8: 53}

func numericPrecision(t types.Type) types.Value {
	if precision, _, ok := t.Digits(); ok && t.OID == types.Numeric {
		return int64(precision)
	}
	return orNull(binaryDigits[t.OID])
}

func numericRadix(t types.Type) types.Value {
	switch {
	case t.OID == types.Numeric:
		return int64(10)
	case binaryDigits[t.OID] != 0:
		return int64(2)
	}
	return nil
}

func numericScale(t types.Type) types.Value {
	switch {
	case t.OID.IsInteger():
		return int64(0)
	case t.OID == types.Numeric && t.Mod != types.NoMod:
		return int64(uint16(t.Mod - modifierHeader))
	}
	return nil
}

func datetimePrecision(t types.Type) types.Value {
	switch t.OID {
	case types.Date:
		return int64(0)
	case types.Time, types.TimeTZ, types.Timestamp, types.TimestampTZ, types.Interval:
		if digits := int16(t.Mod); digits >= 0 {
			return int64(digits)
		}
		return int64(6)
	}
	return nil
}

func intervalType(t types.Type) types.Value {
	if t.OID != types.Interval {
		return nil
	}
	_, fields, _ := strings.Cut(t.String(), " ")
	return orNull(strings.ToUpper(fields))
}

// formatType is format_type. A nil modifier is unknown, which differs from none.
func (s *Scope) formatType(oid types.OID, modifier types.Value) string {
	t := pgdef.TypeByOID(oid)
	switch {
	case oid == 0:
		return "-"
	case t == nil:
		return "???"
	case modifier != nil && oid.Type().Layout() != types.LayoutNone:
		return types.Type{OID: oid, Mod: int32(modifier.(int64))}.String()
	case slices.Contains(s.namedPath(), informationOID):
		return strings.TrimPrefix(t.SQLName, pgdef.InformationSchema+".")
	}
	return t.SQLName
}
