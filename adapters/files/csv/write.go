package csv

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/fdw/types"
)

type writer struct {
	*layout
	format.Target
	sources []int // the column of each field, or -1
	commas  []bool
	special [256]bool
}

// NewWriter implements format.Format. Rows that extend a file follow its layout.
func (Format) NewWriter(ctx context.Context, to io.Writer, target format.Target) (format.Writer, error) {
	w := &writer{Target: target, layout: &layout{}}
	out, err := format.NewLineWriter(to, target, w.encode)
	if err == nil && target.Extend {
		err = format.WithText(ctx, target.File, "", func(text *format.Text) (err error) {
			w.layout, err = readLayout(text, target.Options, target.Columns)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	if len(w.fields) == 0 {
		return out, w.start(out.Out)
	}
	places, err := w.places(target.File, target.Table)
	if err != nil {
		return nil, err
	}
	if i := slices.Index(places, -1); i >= 0 {
		return nil, types.Errorf(pgerrcode.BadCopyFileFormat, "file %q has no column %q", target.File.Name, target.Columns[i].Name)
	}
	w.prepare(places)
	return out, format.CopyText(ctx, out.Out, target, w.lineEnd)
}

func (w *writer) prepare(places []int) {
	w.sources = slices.Repeat([]int{-1}, len(w.fields))
	for column, style := range w.styles(format.Neutral, w.Table, places) {
		w.sources[places[column]] = column
		w.commas = append(w.commas, style.Decimal == ',' && format.IsNumber(w.Columns[column].Type.OID))
	}
	for _, c := range []byte{w.delimiter, quote, '\n', '\r'} {
		w.special[c] = true
	}
}

// start writes the header of a new file.
func (w *writer) start(to io.Writer) error {
	if skip := w.Options[SkipOption]; skip != "" && skip != "0" {
		return types.Unsupported("writing a new file for a table with the option %s", SkipOption)
	}
	w.layout = &layout{dialect: dialect{delimiter: delimiterOf(w.File, w.Options), null: w.Options[NullOption]}, lineEnd: "\n"}
	places := make([]int, len(w.Columns))
	for i, column := range w.Columns {
		places[i], w.fields = i, append(w.fields, format.FieldName(column))
	}
	if w.prepare(places); w.Options[HeaderOption] == "false" {
		return nil
	}
	var line []byte
	for i, name := range w.fields {
		if i > 0 {
			line = append(line, w.delimiter)
		}
		line = w.protect(append(line, name...), len(line))
	}
	_, err := to.Write(append(line, '\n'))
	return err
}

func (w *writer) encode(dst []byte, batch arrow.RecordBatch) ([]byte, error) {
	encoders := make([]format.Encoder, len(w.sources))
	for field, column := range w.sources {
		encoders[field] = func(dst []byte, _ int) []byte { return append(dst, w.null...) }
		if column >= 0 {
			encoders[field] = w.encoder(column, batch.Column(column))
		}
	}
	keepsEmpty := keepsEmptyRows(w.File, w.Table)
	for row := range int(batch.NumRows()) {
		start := len(dst)
		for _, encode := range encoders {
			dst = append(encode(dst, row), w.delimiter)
		}
		if len(dst)-start == len(encoders) && !keepsEmpty {
			return nil, types.Errorf(pgerrcode.DataException, "a row of only NULLs would be an empty row of file %q, which its table skips", w.File.Name).
				WithHint("Set the table's option %s 'keep'.", EmptyOption)
		}
		dst = append(dst[:len(dst)-1], w.lineEnd...)
	}
	return dst, nil
}

func (w *writer) encoder(column int, values arrow.Array) format.Encoder {
	t, comma, hasNulls := w.Columns[column].Type, w.commas[column], values.NullN() > 0
	text := types.NewEncoder(format.Neutral, t, false, values)
	if booleans, ok := values.(*array.Boolean); ok {
		text = format.NewJSONEncoder(t, booleans) // true and false, which more programs know than t and f
	}
	harmless := format.IsNumber(t.OID) && !comma && w.null == "" && bytes.IndexByte([]byte(delimiters), w.delimiter) >= 0
	if harmless && !hasNulls {
		return text
	}
	return func(dst []byte, row int) []byte {
		if hasNulls && values.IsNull(row) {
			return append(dst, w.null...)
		}
		out := text(dst, row)
		if comma {
			if point := bytes.IndexByte(out[len(dst):], '.'); point >= 0 {
				out[len(dst)+point] = ','
			}
		}
		return w.protect(out, len(dst))
	}
}

// protect puts the value at the end of dst in quotes, if it could be read as anything else.
func (w *writer) protect(dst []byte, start int) []byte {
	value := dst[start:]
	plain := len(value) > 0 && value[0] > ' ' && value[0] != "\ufeff"[0] && string(value) != w.null
	for i := 0; plain && i < len(value); i++ {
		plain = !w.special[value[i]]
	}
	if plain {
		return dst
	}
	doubled := bytes.ReplaceAll(value, []byte(`"`), []byte(`""`))
	return append(append(append(dst[:start], quote), doubled...), quote)
}
