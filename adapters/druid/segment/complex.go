package segment

import (
	"bytes"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// Decoder gives the stored bytes of a complex metric a SQL type.
type Decoder struct {
	Type types.Type
	// Decode must not keep its argument, which is never empty.
	Decode func(stored []byte) (types.Value, error)
}

var decoders = map[string]Decoder{}

// RegisterDecoder sets the decoder of a complex type, such as "hyperUnique". Call it from an init function.
func RegisterDecoder(typeName string, d Decoder) { decoders[typeName] = d }

// DecoderOf gives a complex type's decoder. By default, values are their bytes as bytea.
func DecoderOf(typeName string) Decoder {
	if d, ok := decoders[typeName]; ok {
		return d
	}
	return Decoder{types.Type{OID: types.Bytea}, func(stored []byte) (types.Value, error) { return bytes.Clone(stored), nil }}
}

// Complex is a column of sketches or other metrics that Druid stores as opaque bytes.
type Complex struct {
	TypeName   string
	plain      *list
	compressed *blobs
}

func readComplex(r *reader, typeName string) *Complex {
	if !r.skip(0x7F) {
		return &Complex{TypeName: typeName, plain: r.list()}
	}
	r.version("a complex column", 0, 0)
	side, p := readMetadata(r)
	return &Complex{TypeName: typeName, compressed: readBlobs(side, "__complexColumn", p)}
}

func (c *Complex) rows() int {
	if c.plain != nil {
		return c.plain.length
	}
	return c.compressed.length
}

// ComplexCursor reads a complex column. It belongs to one goroutine at a time.
type ComplexCursor struct {
	column     *Complex
	decoder    Decoder
	compressed *blobCursor
}

// Cursor reads the values.
func (c *Complex) Cursor() *ComplexCursor {
	cursor := &ComplexCursor{column: c, decoder: DecoderOf(c.TypeName)}
	if c.compressed != nil {
		cursor.compressed = c.compressed.cursor()
	}
	return cursor
}

// Bytes gives what a row stores, until the next call. Null is empty.
func (c *ComplexCursor) Bytes(row int) []byte {
	if c.compressed != nil {
		return c.compressed.at(row)
	}
	return c.column.plain.at(row)
}

// Value gives a row's value, in the type of the column's decoder.
func (c *ComplexCursor) Value(row int) types.Value {
	stored := c.Bytes(row)
	if len(stored) == 0 {
		return nil
	}
	value, err := c.decoder.Decode(stored)
	if err != nil {
		fail(pgerrcode.DataCorrupted, "has a bad value of the type %q: %v", c.column.TypeName, err)
	}
	return value
}

// Close hands the cursor's buffers to later cursors.
func (c *ComplexCursor) Close() { c.compressed.close() }
