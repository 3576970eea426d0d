package copyfmt

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/wire"
)

// A batch ends once it has this many rows or bytes.
const (
	batchRows  = 2048
	batchBytes = 1 << 20
)

// Reader decodes the data of COPY FROM STDIN into batches.
type Reader struct {
	records
	env     *types.Env
	table   string
	notNull []bool
	// Skipped counts the rows that ON_ERROR ignore has left out.
	Skipped int64

	values   []types.Value
	builders []array.Builder
	direct   []direct // nil where a row may be skipped after some of its values
	ended    bool
}

// NewReader decodes data for a table. Its Read must repeat its error once it has one.
func (f *Format) NewReader(data io.Reader, env *types.Env, table string, notNull []bool) *Reader {
	r := &Reader{records: f.newRecords(data), env: env, table: table, notNull: notNull, values: make([]types.Value, len(f.columns))}
	r.direct = make([]direct, len(f.columns))
	for i, column := range f.columns {
		if r.builders = append(r.builders, types.NewBuilder(column.Type)); !f.Binary && !f.ignoreErrors {
			r.direct[i] = newDirect(env, column.Type, r.builders[i])
		}
	}
	return r
}

// Next returns some rows, or io.EOF once the client has ended its data.
func (r *Reader) Next() (arrow.RecordBatch, error) {
	for _, builder := range r.builders {
		builder.Reserve(batchRows) // which direct relies on
	}
	rows := 0
	for start := r.Bytes; !r.ended && rows < batchRows && r.Bytes-start < batchBytes; {
		kept, err := r.addRow()
		if r.ended = errors.Is(err, io.EOF); r.ended {
			r.reportSkipped()
		} else if err != nil {
			return nil, err
		} else if kept {
			rows++
		}
	}
	if rows == 0 && r.ended {
		return nil, io.EOF
	}
	columns := make([]arrow.Array, len(r.builders))
	for i, builder := range r.builders {
		columns[i] = builder.NewArray()
		if text, ok := builder.(*array.StringBuilder); ok {
			text.ReserveData(len(columns[i].(*array.String).ValueBytes()) * 9 / 8)
		}
	}
	return types.NewBatch(columns, rows), nil
}

const wholeRow = -1

// added stands for a value that is in its column already.
type added struct{}

func (r *Reader) addRow() (kept bool, err error) {
	if r.number == 0 {
		err = r.readHeader()
	}
	if err == nil {
		err = r.readFields()
	}
	if err = r.drain(err); errors.Is(err, io.EOF) {
		return false, err
	} else if err != nil {
		return false, r.placed(err, wholeRow)
	}
	if kept, err = r.decode(); !kept {
		return false, err
	}
	for i, value := range r.values {
		if _, done := value.(added); done {
			continue
		}
		if value == nil && r.notNull[i] {
			return false, r.placed(fdw.NullViolation(r.table, r.columns[i].Name), i)
		}
		if err := types.Append(r.builders[i], value); err != nil {
			return false, r.placed(err, i)
		}
	}
	return true, nil
}

// decode reads the values of a row, unless ON_ERROR ignore skips it.
func (r *Reader) decode() (kept bool, err error) {
	if len(r.fields) > len(r.columns) {
		return false, r.placed(malformed("extra data after last expected column"), wholeRow)
	}
	for i, f := range r.fields {
		switch t := r.columns[i].Type; {
		case f.null:
			r.values[i] = nil
		case r.direct[i] != nil && r.direct[i](r.data[f.start:f.end]):
			r.values[i] = added{}
		case r.Binary:
			r.values[i], err = types.ParseBinary(r.env, t, r.data[f.start:f.end])
		default:
			text := string(r.data[f.start:f.end])
			if err := types.CheckText(text); err != nil {
				return false, r.placed(err, i)
			}
			r.values[i], err = types.ParseText(r.env, t, text)
		}
		if err != nil {
			return false, r.skipRow(err, i)
		}
	}
	if len(r.fields) < len(r.columns) {
		return false, r.placed(malformed(`missing data for column "%s"`, r.columns[len(r.fields)].Name), wholeRow)
	}
	return true, nil
}

// skipRow forgives a value that is not of its column's type, if the options say so.
func (r *Reader) skipRow(err error, column int) error {
	if !r.ignoreErrors || !pgerrcode.IsDataException(wire.ClientError(err).Code) {
		return r.placed(err, column)
	}
	if r.Skipped++; r.verbose {
		r.notify(`skipping row due to data type incompatibility at line %d for column "%s": "%s"`, r.number, r.columns[column].Name, r.shown(column))
	}
	return nil
}

func (r *Reader) reportSkipped() {
	if r.Skipped == 1 {
		r.notify("1 row was skipped due to data type incompatibility")
	} else if r.Skipped > 1 {
		r.notify("%d rows were skipped due to data type incompatibility", r.Skipped)
	}
}

func (r *Reader) notify(format string, args ...any) {
	r.env.Notice(types.Errorf(pgerrcode.SuccessfulCompletion, format, args...))
}

func (r *Reader) shown(column int) string {
	const most = 100
	value := r.data[r.fields[column].start:r.fields[column].end]
	if len(value) > most {
		return strings.ToValidUTF8(string(value[:most]), "") + "..."
	}
	return string(value)
}

// placed adds the line and the column to an error. The hint repeats them, as many clients show no context.
func (r *Reader) placed(err error, column int) error {
	failure, place := *wire.ClientError(err), fmt.Sprintf("row %d of the data", r.number)
	failure.Where = fmt.Sprintf("COPY %s, line %d", r.table, r.number)
	if column != wholeRow {
		failure.Where += ", column " + r.columns[column].Name
		if place += fmt.Sprintf(`, in column "%s"`, r.columns[column].Name); !r.Binary && !r.fields[column].null {
			failure.Where += `: "` + r.shown(column) + `"`
		}
	}
	failure.Hint = strings.TrimSpace(failure.Hint + " The error is in " + place + ".")
	return &failure
}
