package copyfmt_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/copyfmt"
	"github.com/pgweave/pgweave/wire"
)

func BenchmarkReadCSV(b *testing.B) {
	var columns []wire.Column
	for _, oid := range []types.OID{types.Int8, types.Int4, types.Float8, types.Date, types.Timestamp, types.Text, types.Text} {
		columns = append(columns, wire.Column{Type: oid.Type()})
	}
	columns = append(columns, wire.Column{Type: types.NumericOf(12, 2)})
	format, err := copyfmt.NewFormat([]copyfmt.Option{{Name: "format", Value: "csv"}}, columns, true)
	if err != nil {
		b.Fatal(err)
	}
	data := strings.Repeat(`1234567,98765,123.45,2024-01-02,2024-01-02 03:04:05,shipped,"parcel 0123456789abcdef, left at door 12",1999.99`+"\n", 10000)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		reader := format.NewReader(strings.NewReader(data), types.DefaultEnv(), "t", make([]bool, len(columns)))
		for err = nil; err == nil; {
			_, err = reader.Next()
		}
		if !errors.Is(err, io.EOF) {
			b.Fatal(err)
		}
	}
}
