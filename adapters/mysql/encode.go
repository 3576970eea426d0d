package mysql

import (
	"bytes"
	"encoding/hex"
	"encoding/json/jsontext"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// field is a remote column that gets values of a declared type.
type field struct {
	column
	declared types.Type
	flavor
}

func (f field) quoted() string { return quoteName(f.name) }

var numberKinds = []string{"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "float", "double", "year", "bit"}

// isNumber reports whether values are written without quotes.
func (f field) isNumber() bool {
	numbers := []types.OID{types.Bool, types.Int2, types.Int4, types.Int8, types.Numeric, types.Float4, types.Float8}
	return slices.Contains(numberKinds, f.kind) && slices.Contains(numbers, f.declared.OID)
}

// conversion names the function that makes the column's value of the text that is sent, if it needs one.
func (f field) conversion() (before, after string) {
	switch {
	case f.declared.OID == types.Bytea:
		return "UNHEX(", ")"
	case f.kind == "bit":
		return "CAST(", " AS UNSIGNED)"
	}
	return "", ""
}

// encoder appends the text of a row's value, which is not NULL.
type encoder func(dst []byte, row int) ([]byte, error)

func (f field) lacks(text []byte, code string) error {
	return types.Errorf(code, "MySQL's %s cannot hold the value %.100s, for column %q", strings.ToUpper(f.kind), text, f.name)
}

// encoder gives text that is escaped both for a string literal and for LOAD DATA.
func (f field) encoder(column arrow.Array) encoder {
	t := f.declared
	if t.OID == types.TimestampTZ && f.mayMisfit() {
		t = types.Timestamp.Type() // the session is in UTC
	}
	text := types.NewEncoder(pinnedEnv, t, false, column)
	switch c := column.(type) {
	case *array.Boolean:
		return func(dst []byte, row int) ([]byte, error) {
			if c.Value(row) {
				return append(dst, '1'), nil
			}
			return append(dst, '0'), nil
		}
	case *array.Binary:
		return func(dst []byte, row int) ([]byte, error) { return hex.AppendEncode(dst, c.Value(row)), nil }
	case *array.Float32:
		if f.isNumber() { // the server reads a double, and rounds that
			text = func(dst []byte, row int) []byte { return appendDouble(dst, float64(c.Value(row))) }
		}
	case *array.Float64:
		if f.isNumber() {
			text = func(dst []byte, row int) []byte { return appendDouble(dst, c.Value(row)) }
		}
	}
	fits, code := f.limits()
	return func(dst []byte, row int) ([]byte, error) {
		start := len(dst)
		if dst = text(dst, row); fits != nil && !fits(dst[start:]) {
			return nil, f.lacks(dst[start:], code)
		}
		return escape(dst, start), nil
	}
}

func appendDouble(dst []byte, f float64) []byte {
	if math.IsInf(f, 0) {
		return types.AppendText(dst, pinnedEnv, types.Float8.Type(), f)
	}
	return strconv.AppendFloat(dst, f, 'e', -1, 64)
}

// limits gives a test of the values that the server would refuse obscurely, or change in silence.
func (f field) limits() (fits func(text []byte) bool, code string) {
	endsInDigit := func(text []byte) bool { return text[len(text)-1] <= '9' } // unlike NaN, infinity and BC
	switch layout := f.declared.Layout(); {
	case f.isNumber():
		return endsInDigit, pgerrcode.NumericValueOutOfRange
	case f.mayMisfit() && (layout == types.LayoutDate || layout == types.LayoutTimestamp):
		return func(text []byte) bool { return endsInDigit(text) && text[len("2006")] == '-' }, pgerrcode.DatetimeFieldOverflow
	case f.kind == "json" && !f.mariaDB:
		return keepsNumbers, pgerrcode.NumericValueOutOfRange
	}
	return nil, ""
}

// keepsNumbers reports whether each number of a JSON text is a 64-bit integer, or survives as a double.
func keepsNumbers(text []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		if token.Kind() != '0' {
			continue
		}
		written := token.String()
		_, notSigned := strconv.ParseInt(written, 10, 64)
		if _, notUnsigned := strconv.ParseUint(written, 10, 64); notSigned == nil || notUnsigned == nil {
			continue
		}
		double, _ := strconv.ParseFloat(written, 64)
		exact, errExact := types.ParseNumeric(written)
		kept, errKept := types.ParseNumeric(strconv.FormatFloat(double, 'e', -1, 64))
		if errExact != nil || errKept != nil || exact.Cmp(kept) != 0 {
			return false
		}
	}
	return true
}

var escapes = [256]byte{'\\': '\\', '\'': '\'', '\t': 't', '\n': 'n', '\r': 'r'}

// escape rewrites the end of dst.
func escape(dst []byte, start int) []byte {
	first := slices.IndexFunc(dst[start:], func(b byte) bool { return escapes[b] != 0 })
	if first < 0 {
		return dst
	}
	rest := slices.Clone(dst[start+first:])
	dst = dst[:start+first]
	for _, b := range rest {
		if escapes[b] != 0 {
			dst, b = append(dst, '\\'), escapes[b]
		}
		dst = append(dst, b)
	}
	return dst
}

// rowWriter writes the rows of a batch.
type rowWriter struct {
	fields   []field
	columns  []arrow.Array
	encoders []encoder
	around   [][2]string // what makes a literal of each field's text
}

func newRowWriter(fields []field, batch arrow.RecordBatch) *rowWriter {
	w := &rowWriter{fields: fields, columns: batch.Columns()}
	for i, f := range fields {
		before, after := f.conversion()
		if !f.isNumber() {
			before, after = before+"'", "'"+after
		}
		w.encoders, w.around = append(w.encoders, f.encoder(w.columns[i])), append(w.around, [2]string{before, after})
	}
	return w
}

func (w *rowWriter) literal(dst []byte, field, row int) ([]byte, error) {
	if w.columns[field].IsNull(row) {
		return append(dst, "NULL"...), nil
	}
	dst, err := w.encoders[field](append(dst, w.around[field][0]...), row)
	return append(dst, w.around[field][1]...), err
}

// tuple appends a row of VALUES.
func (w *rowWriter) tuple(dst []byte, row int) (_ []byte, err error) {
	dst = append(dst, '(')
	for i := range w.fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = w.literal(dst, i, row); err != nil {
			return nil, err
		}
	}
	return append(dst, ')'), nil
}

// line appends a row for LOAD DATA.
func (w *rowWriter) line(dst []byte, row int) (_ []byte, err error) {
	for i, encode := range w.encoders {
		if w.columns[i].IsNull(row) {
			dst = append(dst, `\N`...)
		} else if dst, err = encode(dst, row); err != nil {
			return nil, err
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst, nil
}
