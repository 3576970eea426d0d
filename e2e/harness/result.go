package harness

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgweave/pgweave/fdw/types"
)

// Null stands for NULL in a Result's rows and in a Query's parameters.
const Null = "\x00NULL\x00"

// Column is a result column as the client is told of it.
type Column struct {
	Name string
	OID  uint32
	Mod  int32
}

// Result is a server's whole answer to one statement.
type Result struct {
	Columns []Column
	Rows    [][]string
	Tag     string
	Binary  bool
	Err     error
}

const statementTimeout = 3 * time.Minute

// Run sends one statement by the extended protocol, with parameters as text.
func Run(conn *pgconn.PgConn, sql string, params []string, binary bool) Result {
	ctx, cancel := context.WithTimeout(context.Background(), statementTimeout)
	defer cancel()
	values := make([][]byte, len(params))
	for i, param := range params {
		if param != Null {
			values[i] = []byte(param)
		}
	}
	format := []int16{pgtype.TextFormatCode}
	if binary {
		format[0] = pgtype.BinaryFormatCode
	}
	reader := conn.ExecParams(ctx, sql, values, nil, nil, format)
	r := Result{Binary: binary}
	for _, f := range reader.FieldDescriptions() {
		r.Columns = append(r.Columns, Column{f.Name, f.DataTypeOID, f.TypeModifier})
	}
	for reader.NextRow() {
		row := make([]string, len(reader.Values()))
		for i, value := range reader.Values() {
			if row[i] = string(value); value == nil {
				row[i] = Null
			}
		}
		r.Rows = append(r.Rows, row)
	}
	tag, err := reader.Close()
	r.Tag, r.Err = tag.String(), err
	return r
}

// Code is the SQLSTATE, "" after success, and the error's text if the connection failed.
func (r Result) Code() string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](r.Err); ok {
		return pgErr.Code
	}
	if r.Err != nil {
		return r.Err.Error()
	}
	return ""
}

// Message is the error's message, detail and hint.
func (r Result) Message() string {
	if e, ok := errors.AsType[*pgconn.PgError](r.Err); ok {
		return strings.Join([]string{e.Message, e.Detail, e.Hint}, "\n")
	}
	return r.Code()
}

// Header lists the columns as in "id integer, name text".
func (r Result) Header() string {
	parts := make([]string, len(r.Columns))
	for i, c := range r.Columns {
		parts[i] = c.Name + " " + types.Type{OID: types.OID(c.OID), Mod: c.Mod}.String()
	}
	return strings.Join(parts, ", ")
}

// Lines gives the rows as in "1|ann|NULL".
func (r Result) Lines() []string {
	lines := make([]string, len(r.Rows))
	for i, row := range r.Rows {
		lines[i] = r.line(row)
	}
	return lines
}

func (r Result) line(row []string) string {
	cells := slices.Clone(row)
	for i, cell := range cells {
		if cell == Null {
			cells[i] = "NULL"
		} else if r.Binary {
			cells[i] = fmt.Sprintf("%x", cell)
		}
	}
	return strings.Join(cells, "|")
}

func (r Result) String() string {
	if r.Err != nil {
		return r.Err.Error()
	}
	return fmt.Sprintf("%s (%s)%s", r.Tag, r.Header(), excerpt(r.Lines()))
}

func excerpt(lines []string) string {
	const most = 8
	if len(lines) > most {
		lines = append(lines[:most:most], fmt.Sprintf("and %d more", len(lines)-most))
	}
	return strings.Join(append([]string{""}, lines...), "\n      ")
}

// float reads a cell of a floating-point column.
func (r Result) float(cell string, column int) (float64, bool) {
	oid := r.Columns[column].OID
	switch {
	case cell == Null || oid != pgtype.Float4OID && oid != pgtype.Float8OID:
		return 0, false
	case !r.Binary:
		f, err := strconv.ParseFloat(cell, 64)
		return f, err == nil
	case len(cell) == 4:
		return float64(math.Float32frombits(binary.BigEndian.Uint32([]byte(cell)))), true
	case len(cell) == 8:
		return math.Float64frombits(binary.BigEndian.Uint64([]byte(cell))), true
	}
	return 0, false
}
