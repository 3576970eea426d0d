// Package infer finds the tables and columns that a collection's documents make.
package infer

import (
	"maps"
	"regexp"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/fdw/types"
)

// kinds is a set of sorts of value.
type kinds uint16

const (
	integer     kinds = 1 << iota
	longInteger       // one that a double would round
	double
	decimal
	text
	date
	distantDate // one whose year has more than four digits, or a sign
	boolean
	uuid
	binary
	rare // a type that SQL has no match for
	object
	array
	opaque // known to be jsonb

	numbers = integer | longInteger | double | decimal
)

func kindOf(v document.Value) kinds {
	switch v.Type {
	case bson.TypeInt32, bson.TypeInt64:
		if !document.ExactFloat(v.Int()) {
			return longInteger
		}
	case bson.TypeDateTime:
		if v.Int() < document.MinDate || v.Int() > document.MaxDate {
			return rare
		}
		if !document.ISODate(v.Int()) {
			return distantDate
		}
	case bson.TypeBinary:
		if v.IsUUID() {
			return uuid
		}
	}
	return kindsByType[v.Type]
}

var kindsByType = [256]kinds{
	bson.TypeInt32: integer, bson.TypeInt64: integer, bson.TypeDouble: double, bson.TypeDecimal128: decimal,
	bson.TypeString: text, bson.TypeSymbol: text, bson.TypeObjectID: text, bson.TypeDateTime: date,
	bson.TypeBoolean: boolean, bson.TypeBinary: binary, bson.TypeEmbeddedDocument: object, bson.TypeArray: array,
	bson.TypeRegex: rare, bson.TypeDBPointer: rare, bson.TypeJavaScript: rare, bson.TypeCodeWithScope: rare,
	bson.TypeTimestamp: rare, bson.TypeMinKey: rare, bson.TypeMaxKey: rare,
}

func (k kinds) only(allowed kinds) bool { return k&^allowed == 0 }

// distinctInSQL reports whether values that differ in MongoDB differ in their column too, unlike 1 and "1".
func (k kinds) distinctInSQL() bool {
	return k != 0 && (k.only(integer|longInteger) || k == text || k == uuid || k == date || k == double)
}

// scalarType is the narrowest type that holds all these kinds.
func (k kinds) scalarType() types.OID {
	switch {
	case k == 0:
		return types.Text
	case k&(object|array|opaque) != 0 || k == rare:
		return types.JSONB
	case k.only(integer | longInteger):
		return types.Int8
	case k.only(integer | double):
		return types.Float8
	case k.only(numbers):
		return types.Numeric
	case k.only(date | distantDate):
		return types.TimestampTZ
	case k == boolean:
		return types.Bool
	case k == uuid:
		return types.UUID
	case k == binary:
		return types.Bytea
	}
	return types.Text
}

// kindsOfType inverts scalarType.
var kindsOfType = map[types.OID]kinds{
	types.Int8: integer, types.Float8: double, types.Numeric: decimal, types.TimestampTZ: date,
	types.Bool: boolean, types.UUID: uuid, types.Bytea: binary, types.Text: text, types.JSONB: opaque,
}

// A shape sums up the values found at one place in the documents.
type shape struct {
	name    string
	kinds   kinds
	seen    int // how often the field was present
	objects int // how often it was a document
	comment string

	fields []*shape // in the order first seen
	byName map[string]*shape
	record bool // known to have fixed keys
	elem   *shape
}

// maxFields bounds the memory that a map with endless keys takes.
const maxFields = 5000

func (s *shape) field(name string) *shape {
	f := s.byName[name]
	if f == nil {
		if s.byName == nil {
			s.byName = map[string]*shape{}
		}
		f = &shape{name: name}
		s.byName[name], s.fields = f, append(s.fields, f)
	}
	return f
}

func (s *shape) element() *shape {
	if s.elem == nil {
		s.elem = &shape{}
	}
	return s.elem
}

func (s *shape) observe(v document.Value) {
	s.seen++
	s.kinds |= kindOf(v)
	switch v.Type {
	case bson.TypeArray:
		for _, item := range v.All() {
			s.element().observe(item)
		}
	case bson.TypeEmbeddedDocument:
		s.objects++
		next := 0
		for key, item := range v.All() {
			if next < len(s.fields) && s.fields[next].name == string(key) {
				s.fields[next].observe(item)
				next++
			} else if f := s.byName[string(key)]; f != nil {
				f.observe(item)
			} else if len(s.fields) < maxFields {
				s.field(string(key)).observe(item)
			}
		}
	}
}

// rows is the shape of a child table's rows: the array's elements, and the values
// that stand where an array should.
func (s *shape) rows() *shape {
	single := *s
	single.kinds, single.elem = s.kinds&^(array|opaque), nil
	return merge(s.elem, &single)
}

func merge(a, b *shape) *shape {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	both := *a
	both.kinds, both.seen, both.objects = a.kinds|b.kinds, a.seen+b.seen, a.objects+b.objects
	both.record, both.elem = a.record || b.record, merge(a.elem, b.elem)
	both.fields, both.byName = slices.Clone(a.fields), maps.Clone(a.byName)
	for _, f := range b.fields {
		at := slices.Index(both.fields, both.field(f.name))
		if at < 0 {
			at = len(both.fields) - 1
		}
		both.fields[at] = merge(both.fields[at], f)
		both.byName[f.name] = both.fields[at]
	}
	return &both
}

// dataKey matches keys that are values rather than names: numbers, dates, ids and addresses.
var dataKey = regexp.MustCompile(`^[-+]?\d[\d\-/:.,_TZ ]*$|^[[:xdigit:]-]{16,}$|.@.|://`)

// isMap reports whether a subdocument's keys are data.
func (s *shape) isMap() bool {
	keys, uses, data := len(s.fields), 0, 0
	for _, f := range s.fields {
		uses += f.seen
		if dataKey.MatchString(f.name) {
			data++
		}
	}
	switch {
	case keys > 500:
		return true
	case s.record:
		return false
	case keys >= 3 && data == keys && uses < keys*s.objects, keys >= 20 && 2*data > keys:
		return true
	}
	// A record's keys come again and again. Most of a map's are in few of its documents.
	return keys >= 20 && 10*uses < keys*s.objects || keys >= 100 && 3*uses < keys*s.objects
}
