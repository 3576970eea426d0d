package segment

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/pgweave/pgweave/fdw/types"
)

// sides finds the further entries of a column, whose names begin with its own.
type sides struct {
	segment *Segment
	base    string
}

func (s sides) entry(suffix string) *reader { return s.segment.entry(s.base + "." + suffix) }

// readAuto reads a column whose type Druid chose from its values.
func readAuto(r *reader, p *part) Column {
	r.version("an auto column", 0, 0)
	side := sides{r.segment, string(r.take(r.varint()))}
	switch {
	case p.IsVariantType || strings.HasPrefix(p.LogicalType, "ARRAY<"):
		c := &Variants{Type: p.LogicalType, values: readValues(side, p)}
		c.ids = readCompressedIDs(side.entry("__encodedColumn"), p, c.Len())
		return c
	case p.LogicalType == "STRING":
		c := &Strings{dictionary: readDictionary(side.entry("__stringDictionary"), p), part: p}
		c.ids = readCompressedIDs(side.entry("__encodedColumn"), p, c.dictionary.length)
		c.readBitmaps(side.entry("__valueIndexes"))
		return c
	case p.LogicalType == "LONG":
		return newNumbers(readNumbers[int64](side.entry("__longColumn"), p), p, side.entry("__valueIndexes").list().at(0))
	case p.LogicalType == "DOUBLE":
		return newNumbers(readNumbers[float64](side.entry("__doubleColumn"), p), p, side.entry("__valueIndexes").list().at(0))
	case p.LogicalType == "COMPLEX<json>":
		return readDocuments(r, side, p)
	default:
		unknown("an auto column of the type %q in %q", p.LogicalType, r.name)
		return nil
	}
}

// Variants is a column of arrays, or of values of several types, stored as ids of its distinct values.
type Variants struct {
	// Type is the narrowest of Druid's types that holds them all: STRING, DOUBLE, ARRAY<LONG> and so on.
	Type   string
	values *values
	ids    *sequence[uint32]
}

// Cursor reads each row's id, which is below Len.
func (c *Variants) Cursor() *Cursor[uint32] { return c.ids.cursor() }

// Len counts the ids.
func (c *Variants) Len() int { return c.values.len() }

// Value gives what an id stands for, as it was stored and not converted to Type:
// nil, a string, an int64, a float64, or a []types.Value of those.
func (c *Variants) Value(id int) types.Value { return c.values.at(id) }

func (c *Variants) rows() int { return c.ids.length }

// values numbers the distinct values of an auto column: null and strings, then longs,
// then doubles, then arrays of the ids of those.
type values struct {
	strings        *Dictionary
	longs, doubles []byte
	arrays         *frontCoded
	order          binary.ByteOrder
}

func readValues(side sides, p *part) *values {
	return &values{
		strings: readDictionary(side.entry("__stringDictionary"), p),
		longs:   readFixed(side.entry("__longDictionary"), p, 8),
		doubles: readFixed(side.entry("__doubleDictionary"), p, 8),
		arrays:  readFrontCoded(side.entry("__arrayDictionary"), p, 4),
		order:   p.order(),
	}
}

// readFixed reads a dictionary of numbers that has no null.
func readFixed(r *reader, p *part, width int) []byte {
	r.version("a dictionary of numbers", 0, 0)
	check(r.byte()&1 == 0, "%q has a stray null", r.name)
	return r.take(width * r.size(p.order()))
}

func (v *values) scalars() int { return v.strings.length + len(v.longs)/8 + len(v.doubles)/8 }

func (v *values) len() int { return v.scalars() + v.arrays.length }

func (v *values) at(id int) types.Value {
	if id < v.scalars() {
		return v.scalar(id)
	}
	if id -= v.scalars(); id < v.arrays.nulls {
		return nil
	}
	ids := v.arrays.append(nil, id)
	elements := make([]types.Value, len(ids)/4)
	for i := range elements {
		elements[i] = v.scalar(int(v.order.Uint32(ids[4*i:])))
	}
	return elements
}

func (v *values) scalar(id int) types.Value {
	switch at := 8 * (id - v.strings.length); {
	case id == 0 && v.strings.hasNull:
		return nil
	case at < 0:
		return string(v.strings.Value(id))
	case at < len(v.longs):
		return int64(v.order.Uint64(v.longs[at:]))
	case at < len(v.longs)+len(v.doubles):
		return math.Float64frombits(v.order.Uint64(v.doubles[at-len(v.longs):]))
	default:
		damaged("%q refers to value %d of %d", v.arrays.name, id, v.scalars())
		return nil
	}
}
