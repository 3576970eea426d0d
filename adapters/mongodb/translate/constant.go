package translate

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const dayMillis = 24 * 60 * 60 * 1000

// millis gives a date or a timestamp as a BSON date, rounded down.
func millis(v types.Value) (floor int64, exact bool) {
	if days, ok := v.(types.Days); ok {
		return int64(days) * dayMillis, true
	}
	floor, rest := types.FloorDiv(int64(v.(types.Micros)), 1000)
	return floor, rest == 0
}

// literal is a constant in the form of reading.value.
func literal(c *plan.Const) (any, error) {
	switch v := c.Value.(type) {
	case nil, bool, int64, float64:
		return v, nil
	case string:
		if isText(c.T.OID) {
			return doc("$literal", v), nil
		}
	case types.Decimal:
		if d, ok := decimal128(v); ok {
			return d, nil
		}
	case types.Days, types.Micros:
		if n, exact := millis(v); exact && n >= document.MinDate && n <= document.MaxDate {
			return bson.DateTime(n), nil
		}
	}
	return nil, fdw.Refuse("MongoDB has no value for %s", plan.Describe(c))
}

// candidates are the stored values that equal some constants in a column.
type candidates struct {
	values bson.A
	// blurred is set if MongoDB also finds other values equal to them, as the
	// Decimal128 10.0 to the 10 of the text '10'.
	blurred bool
	// rare is set if a value of a rare type may match too.
	rare  bool
	bytes int
}

// maxCandidateBytes keeps a query well below MongoDB's limit of 16 MB.
const maxCandidateBytes = 6 << 20

// candidatesFor takes constants that may have a wider type than the column.
func candidatesFor(f *field, t types.Type, constants []types.Value) (candidates, error) {
	c := candidates{values: make(bson.A, 0, len(constants))}
	for _, constant := range constants {
		if constant != nil && !c.add(f, t, constant) {
			return c, fdw.Refuse("MongoDB cannot compare %s with this value exactly", f.Name)
		}
	}
	if c.bytes+20*len(c.values) > maxCandidateBytes {
		return c, fdw.Refuse("the list is too long for one MongoDB query")
	}
	return c, nil
}

func (c *candidates) add(f *field, t types.Type, constant types.Value) bool {
	switch v := constant.(type) {
	case bool:
		c.values = append(c.values, v)
	case string:
		return c.addText(f, t, v)
	case types.Days, types.Micros:
		if n, exact := millis(v); exact && n >= document.MinDate && n <= document.MaxDate && n%decode.DateStep(t) == 0 {
			c.values = append(c.values, bson.DateTime(n))
		}
	case [16]byte:
		legacy := f.SwapLegacyUUID(v)
		c.values = append(c.values, bson.Binary{Subtype: bson.TypeBinaryUUID, Data: v[:]}, bson.Binary{Subtype: bson.TypeBinaryUUIDOld, Data: legacy[:]})
	case int64:
		if low, high := integerRange(t.OID); v >= low && v <= high {
			c.values = append(c.values, constant)
		}
	case float64:
		if t.OID.IsInteger() {
			if v == math.Trunc(v) && math.Abs(v) < 1<<53 {
				c.add(f, t, int64(v))
			}
			return !(math.Abs(v) >= 1<<53) // several integers round to such a double
		}
		if t.OID == types.Float8 || float64(float32(v)) == v || math.IsNaN(v) {
			c.values = append(c.values, v)
		}
	case types.Decimal:
		return c.addDecimal(f, t, v)
	default:
		return false
	}
	return true
}

func (c *candidates) addDecimal(f *field, t types.Type, d types.Decimal) bool {
	if t.OID.IsInteger() {
		if n, err := d.Int64(); err == nil {
			c.add(f, t, n)
		}
		return true
	}
	if held, err := types.ApplyMod(t, d, false); err != nil || types.Compare(t, held, d) != 0 || d.Form != apd.Finite && t.Mod != types.NoMod {
		return true
	}
	exact, ok := decimal128(d)
	c.values = append(c.values, exact)
	if d.Form == apd.Finite {
		nearest, order := nearestDouble(d)
		if same := !math.IsInf(nearest, 0) && decode.ExactDecimal(nearest).Cmp(d) == 0; same != (order == 0) {
			c.values, c.blurred = append(c.values, nearest), true
		}
	}
	return ok
}

// nearestDouble also tells how that double, as a numeric column shows it, compares with d.
func nearestDouble(d types.Decimal) (nearest float64, order int) {
	nearest, _ = strconv.ParseFloat(d.String(), 64) // out of range it is an infinity
	shown, _ := types.ParseNumeric(string(document.AppendDouble(nil, nearest)))
	return nearest, types.Compare(types.Numeric.Type(), shown, d)
}

// maxPadding bounds the spellings of one char(n) value.
const maxPadding = 256

func (c *candidates) addText(f *field, t types.Type, s string) bool {
	limit, limited := decode.MaxLength(t)
	if t.OID == types.BPChar {
		s = strings.TrimRight(s, " ")
	}
	length := len([]rune(s))
	switch {
	case t.OID == types.BPChar && (!limited || limit-length > maxPadding), t.OID != types.BPChar && !isText(t.OID):
		return false
	case limited && length > limit:
		return true
	}
	c.values, c.bytes = append(c.values, s), c.bytes+len(s)
	for padding := 1; t.OID == types.BPChar && length+padding <= limit; padding++ {
		c.values, c.bytes = append(c.values, s+strings.Repeat(" ", padding)), c.bytes+len(s)+padding
	}
	if f.trusted() {
		return true
	}
	c.rare = c.rare || f.AnyScalar && (strings.HasPrefix(s, "{") || strings.HasPrefix(s, `\x`) || len(s) == 36)
	c.addScalarsWritten(s)
	return true
}

// addScalarsWritten adds the values other than strings whose text is s.
func (c *candidates) addScalarsWritten(s string) {
	if id, err := bson.ObjectIDFromHex(s); err == nil && id.Hex() == s {
		c.values = append(c.values, id)
	}
	if s == "true" || s == "false" {
		c.values = append(c.values, s == "true")
	}
	if len(s) == len(document.DateLayout) {
		if at, err := time.Parse(document.DateLayout, s); err == nil && at.Format(document.DateLayout) == s {
			c.values = append(c.values, bson.NewDateTimeFromTime(at))
		}
	}
	if s == "" || !strings.ContainsAny(s[:1], "-0123456789IN") {
		return
	}
	if d, err := bson.ParseDecimal128(s); err == nil && d.String() == s {
		c.values, c.blurred = append(c.values, d), true
	}
	if n, err := strconv.ParseFloat(s, 64); err == nil && string(document.AppendDouble(nil, n)) == s {
		c.values, c.blurred = append(c.values, n), true
	}
}
