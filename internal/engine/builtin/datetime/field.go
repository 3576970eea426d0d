package datetime

import (
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// The fields that extract knows besides the units of time.
const (
	zoneOffset = types.Millennium + 1 + iota
	zoneHour
	zoneMinute
	dayOfWeek
	isoDayOfWeek
	dayOfYear
	isoYear
	julian
	epoch
	reservedWord // known to PostgreSQL, but a field of no type
)

// Of these names, as of the units', only ten letters count.
var (
	zoneFields  = map[string]types.Unit{"timezone": zoneOffset, "timezone_h": zoneHour, "timezone_m": zoneMinute}
	otherFields = map[string]types.Unit{
		"dow": dayOfWeek, "isodow": isoDayOfWeek, "doy": dayOfYear, "isoyear": isoYear, "mm": types.Minute,
		"j": julian, "jd": julian, "julian": julian, "epoch": epoch,
		"now": reservedWord, "today": reservedWord, "tomorrow": reservedWord, "yesterday": reservedWord,
		"allballs": reservedWord, "infinity": reservedWord, "+infinity": reservedWord, "-infinity": reservedWord,
	}
)

// field is a unit or another field, as a query named it for a type.
type field struct {
	unit types.Unit
	name string
	of   types.OID
}

func fieldParser(of types.OID, others map[string]types.Unit) func(string) (*field, error) {
	return func(name string) (*field, error) {
		name = strings.ToLower(name)
		key := name[:min(len(name), 10)]
		f := &field{unit: max(types.UnitNamed(key), zoneFields[key], others[key]), name: name, of: of}
		if f.unit == types.NoUnit || f.unit == reservedWord && (of == types.Time || of == types.TimeTZ) {
			return nil, f.unrecognized()
		}
		return f, nil
	}
}

func (f *field) unrecognized() error {
	return invalid(`unit "%s" not recognized for type %s`, f.name, f.of.SQLName())
}

func (f *field) unsupported() error {
	return types.Errorf(pgerrcode.FeatureNotSupported, `unit "%s" not supported for type %s`, f.name, f.of.SQLName())
}

func (f *field) ofClock() bool { return f.unit <= types.Hour }
func (f *field) ofZone() bool  { return f.unit >= zoneOffset && f.unit <= zoneMinute }

// grows reports whether the field of a date or timestamp only ever increases with it.
func (f *field) grows() bool {
	return f.unit >= types.Year && f.unit <= types.Millennium || f.unit >= isoYear
}
