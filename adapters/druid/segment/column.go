package segment

import "encoding/binary"

// Column is a *Longs, *Doubles, *Floats, *Strings, *Variants, *Documents or *Complex.
type Column interface{ rows() int }

// descriptor is the JSON that says how a column is stored.
type descriptor struct{ Parts []*part }

type part struct {
	Type               string
	ByteOrder          string
	BitmapSerdeFactory struct{ Type string }

	TypeName string // of a complex column

	// Of an auto column:
	LogicalType      string
	IsVariantType    bool
	HasNulls         bool
	ColumnFormatSpec struct{ BitmapEncoding struct{ Type string } }
}

func (p *part) bigEndian() bool { return p.ByteOrder == "BIG_ENDIAN" }

func (p *part) order() binary.ByteOrder {
	if p.bigEndian() {
		return binary.BigEndian
	}
	check(p.ByteOrder == "LITTLE_ENDIAN", "a column has the byte order %q", p.ByteOrder)
	return binary.LittleEndian
}

func (p *part) bitmapKind() string {
	if kind := p.ColumnFormatSpec.BitmapEncoding.Type; kind != "" {
		return kind
	}
	return p.BitmapSerdeFactory.Type
}

func (s *Segment) parseColumn(name string, d *descriptor) Column {
	r := s.entry(s.base + name)
	if d == nil {
		d = new(descriptor)
		parseJSON(name, r.section().data, d)
	}
	check(len(d.Parts) == 1 && d.Parts[0] != nil, "column %q has a bad descriptor", name)
	column := readColumn(r, d.Parts[0])
	if column != nil && s.time != nil {
		check(column.rows() == s.rows, "column %q has %d rows of %d", name, column.rows(), s.rows)
	}
	return column
}

func readColumn(r *reader, p *part) Column {
	switch p.Type {
	case "null":
		return nil
	case "long":
		return &Longs{values: readNumbers[int64](r, p)}
	case "double":
		return &Doubles{values: readNumbers[float64](r, p)}
	case "float":
		return &Floats{values: readNumbers[float32](r, p)}
	case "longV2":
		return readNullable[int64](r, p)
	case "doubleV2":
		return readNullable[float64](r, p)
	case "floatV2":
		return readNullable[float32](r, p)
	case "stringDictionary":
		return readStrings(r, p)
	case "nestedCommonFormat":
		return readAuto(r, p)
	case "complex":
		if p.TypeName == "json" {
			return readOldDocuments(r)
		}
		return readComplex(r, p.TypeName)
	default:
		unknown("a column of the kind %q in %q", p.Type, r.name)
		return nil
	}
}
