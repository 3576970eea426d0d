package values_test

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
)

func column(t types.Type, v types.Value) (arrow.Array, error) {
	builder := types.NewBuilder(t)
	err := types.Append(builder, v)
	return builder.NewArray(), err
}

// checkText reads texts, and prints them both from values and from columns.
func (o *oracle) checkText(t types.Type, texts []string) {
	o.t.Helper()
	o.check("$1::"+t.String(), each(texts), func(row []string) (string, error) {
		v, err := o.read(t, row[0])
		if err != nil {
			return "", err
		}
		c, err := column(t, v)
		if err != nil {
			return "", err
		}
		text := o.print(t, v)
		if encoded := string(types.NewEncoder(o.env, t, false, c)(nil, 0)); encoded != text {
			return "", fmt.Errorf("%s %s is %s in a column", t, text, encoded)
		}
		return text, nil
	})
}

// checkBinary writes binary forms, and reads them back both into values and into columns.
func (o *oracle) checkBinary(t types.Type, texts []string) {
	o.t.Helper()
	send := pgdef.FunctionByOID(pgdef.TypeByOID(t.OID).Send).Name
	o.check(fmt.Sprintf("%s($1::%s)", send, t), each(texts), func(row []string) (string, error) {
		v, err := o.read(t, row[0])
		if err != nil {
			return "", err
		}
		data := types.AppendBinary([]byte{}, o.env, t, v)
		back, err := types.ParseBinary(o.env, t, data)
		o.must(err)
		builder := types.NewBuilder(t)
		o.must(types.NewBinaryDecoder(t, builder)(data))
		if again := types.NewEncoder(o.env, t, true, builder.NewArray())(nil, 0); !bytes.Equal(again, data) || o.print(t, back) != o.print(t, v) {
			return "", fmt.Errorf("%s %s comes back as %s, and from a column as %x", t, row[0], o.print(t, back), again)
		}
		return fmt.Sprintf(`\x%x`, data), nil
	})
}

func TestEveryTypeInTextAndBinary(t *testing.T) {
	o := newOracle(t)
	for _, scalar := range scalars {
		for _, oid := range []types.OID{scalar, scalar.Array()} {
			texts := o.samples(oid, 500)
			o.checkText(oid.Type(), texts)
			o.checkBinary(oid.Type(), texts)
		}
	}
	for _, packed := range []types.Type{types.NumericOf(38, 0), types.NumericOf(38, 19), types.NumericOf(15, 2), types.NumericOf(5, 5)} {
		texts := repeat("0|-0.001|0.00005|1|99999999999999999999999999999999999999|-10000|Infinity", 500, o.randomDecimal)
		o.checkText(packed, texts)
		o.checkBinary(packed, texts)
	}
}

func TestDamagedBinaryFormsAreErrorsOrValues(t *testing.T) {
	o := newOracle(t)
	for _, scalar := range scalars {
		for _, typ := range []types.Type{scalar.Type(), scalar.Array().Type()} {
			for _, text := range o.samples(typ.OID, 20) {
				v, err := o.read(typ, text)
				o.must(err)
				data := append(types.AppendBinary(nil, o.env, typ, v), 0)
				data[o.IntN(len(data))] = byte(o.Uint32())
				if v, err = types.ParseBinary(o.env, typ, data[:len(data)-o.IntN(min(3, len(data)))]); err == nil {
					// PostgreSQL too prints the least time of an interval, and does not read it.
					if _, err := types.ParseText(o.env, typ, o.print(typ, v)); err != nil && !strings.Contains(err.Error(), "-2562047788:00:54.775808") {
						t.Errorf("%s %x is accepted, but its text is not: %v", typ, data, err)
					}
				}
			}
		}
	}
}

func TestOrderOfValuesAndKeys(t *testing.T) {
	o := newOracle(t)
	for _, scalar := range scalars {
		if scalar == types.JSON || scalar == types.Xid {
			continue
		}
		for _, typ := range []types.Type{scalar.Type(), scalar.Array().Type()} {
			texts := o.samples(typ.OID, 15)
			o.check(fmt.Sprintf("($1::%[1]s > $2::%[1]s)::int - ($1::%[1]s < $2::%[1]s)::int", typ), o.combine(800, texts, texts), func(row []string) (string, error) {
				a, err := o.read(typ, row[0])
				o.must(err)
				b, err := o.read(typ, row[1])
				o.must(err)
				order := bytes.Compare(types.AppendKey(nil, typ, a), types.AppendKey(nil, typ, b))
				if types.Compare(typ, a, b) != order {
					return "", fmt.Errorf("%s %q: Compare differs from the keys' order", typ, row)
				}
				return strconv.Itoa(order), nil
			})
		}
	}
}

func TestOutputSettings(t *testing.T) {
	o := newOracle(t)
	for _, style := range list("ISO, DMY|SQL, MDY|SQL, DMY|Postgres, MDY|Postgres, DMY|Postgres, YMD|German, DMY|German, MDY") {
		o.use(func(env *types.Env) { env.DateStyle = style })
		for _, zone := range append(list("UTC+3|<+0530>-5:30|Europe/London"), zones...) {
			o.useZone(zone)
			o.checkText(types.TimestampTZ.Type(), o.samples(types.TimestampTZ, 30))
		}
		o.checkText(types.Date.Type(), o.samples(types.Date, 30))
		o.checkText(types.Timestamp.Type(), o.samples(types.Timestamp, 30))
	}
	o.useZone("CET-1CEST,M3.5.0,M10.5.0/3")
	o.checkText(types.TimestampTZ.Type(), list("2024-03-31 01:59|2024-03-31 02:30|2024-07-01|2024-10-27 02:30|2100-01-01"))
	for _, style := range intervalStyles {
		o.use(func(env *types.Env) { env.IntervalStyle = style })
		o.checkText(types.Interval.Type(), o.samples(types.Interval, 500))
	}
	for _, digits := range []int{-15, -3, 0, 3} {
		o.use(func(env *types.Env) { env.ExtraFloatDigits, env.ByteaEscape = digits, true })
		for _, oid := range []types.OID{types.Float4, types.Float8, types.Bytea} {
			o.checkText(oid.Type(), o.samples(oid, 500))
		}
	}
}

var intervalStyles = list("postgres|postgres_verbose|sql_standard|iso_8601")
