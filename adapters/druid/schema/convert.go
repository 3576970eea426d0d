package schema

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

var plainEnv = types.DefaultEnv()

// Convert gives the column's value for a stored one, or an error if the column cannot hold it
// exactly. A stored value is nil, int64, float64, float32, string, []byte (Complex), []any of
// stored values, or map[string]any of them (JSON). A multi-value row with one value is that value.
// It is the slow path, for nested data and for segments that the column does not hold as they are.
func (c Column) Convert(stored any) (types.Value, error) {
	if stored == nil {
		return nil, nil
	}
	if text, ok := stored.(string); ok && (!utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0) {
		return nil, c.BadText()
	}
	var value types.Value
	var fits bool
	switch c.Kind {
	case Long:
		value, fits = asLong(stored)
	case Double, Float:
		f, ok := asDouble(stored)
		value, fits = f, ok && (c.Kind == Double || float64(float32(f)) == f || math.IsNaN(f))
	case String:
		value, fits = asText(stored)
	case JSON:
		text, err := json.Marshal(asJSON(stored))
		if err != nil {
			return nil, err
		}
		return types.ParseText(plainEnv, c.Kind.Type(), string(text))
	case Complex:
		value, fits = stored.([]byte)
	case StringArray, LongArray, DoubleArray:
		return c.convertArray(stored)
	}
	if !fits {
		return nil, types.Errorf(pgerrcode.DatatypeMismatch, "column %q of datasource %q holds a value that is not of type %s", c.Name, c.Datasource, c.Kind.Type().OID.SQLName()).
			WithHint("If the datasource has changed, CALL pgweave.refresh with the table's name. Or declare the column as text or jsonb.")
	}
	return value, nil
}

// Instant gives the value of __time for a stored one.
func Instant(millis int64) (types.Micros, error) {
	if millis < int64(types.FirstTimestamp/1000) || millis >= int64(types.EndTimestamp/1000) {
		return 0, types.ErrTimestampRange
	}
	return types.Micros(millis * 1000), nil
}

// BadText is the error for a string that is not UTF-8 or holds a NUL.
func (c Column) BadText() error {
	return types.Errorf(pgerrcode.CharacterNotInRepertoire, "column %q of datasource %q holds text with a NUL character or invalid UTF-8", c.Name, c.Datasource)
}

func (c Column) convertArray(stored any) (types.Value, error) {
	elems, ok := stored.([]any)
	if !ok {
		elems = []any{stored}
	}
	c.Kind = c.Kind.Elem()
	values := make([]types.Value, len(elems))
	for i, elem := range elems {
		var err error
		if values[i], err = c.Convert(elem); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func asLong(stored any) (int64, bool) {
	if n, ok := stored.(int64); ok {
		return n, true
	}
	f, ok := asDouble(stored)
	return int64(f), ok && f == math.Trunc(f) && f >= math.MinInt64 && f < math.MaxInt64
}

func asDouble(stored any) (float64, bool) {
	switch v := stored.(type) {
	case int64:
		return float64(v), float64(v) < math.MaxInt64 && int64(float64(v)) == v
	case float32:
		return float64(v), true
	case float64:
		return v, true
	}
	return 0, false
}

func asText(stored any) (string, bool) {
	switch v := stored.(type) {
	case string:
		return v, true
	case int64:
		return types.FormatText(plainEnv, types.Int8.Type(), v), true
	case float64:
		return floatText(v, 64), true
	case float32:
		return floatText(float64(v), 32), true
	}
	return "", false
}

// floatText spells a number as Druid does when it filters or groups a column of text and numbers: 1.0, 0.25, 1.0E10.
func floatText(f float64, bits int) string {
	size := math.Abs(f)
	if !(size <= math.MaxFloat64) {
		return types.FormatText(plainEnv, types.Float8.Type(), f)
	}
	format := byte('E')
	if size == 0 || size >= 1e-3 && size < 1e7 {
		format = 'f'
	}
	digits, exponent, scaled := strings.Cut(strconv.FormatFloat(f, format, -1, bits), "E")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if power, _ := strconv.Atoi(exponent); scaled {
		digits += "E" + strconv.Itoa(power)
	}
	return digits
}

// asJSON spells NaN and the infinities as strings, as to_jsonb does.
func asJSON(stored any) any {
	switch v := stored.(type) {
	case float32, float64:
		if f, _ := asDouble(v); math.IsNaN(f) || math.IsInf(f, 0) {
			text, _ := asText(v)
			return text
		}
	case []any:
		elems := make([]any, len(v))
		for i, elem := range v {
			elems[i] = asJSON(elem)
		}
		return elems
	case map[string]any:
		fields := make(map[string]any, len(v))
		for name, field := range v {
			fields[name] = asJSON(field)
		}
		return fields
	}
	return stored
}
