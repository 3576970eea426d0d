package temp

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	maxIndexBytes = 256 << 20
	keyOverhead   = 64
)

// Index defines an index. No query uses it, so only a unique one has any effect.
type Index struct {
	Name             string
	Columns          []int
	Unique           bool
	NullsNotDistinct bool
	Constraint       bool // it is a PRIMARY KEY or UNIQUE of its table
}

type index struct {
	Index
	keys  map[string]int64 // the row that has each key
	rows  int64            // no key belongs to a later row
	bytes int
}

// add records the keys of a batch that starts at a row, and refuses a repeated one.
func (x *index) add(of *plan.Table, batch arrow.RecordBatch, first int64) error {
	if !x.Unique {
		return nil
	}
	if x.keys == nil {
		x.keys = map[string]int64{}
	}
	var key []byte
	for row := range int(batch.NumRows()) {
		var counts bool
		if key, counts = x.appendKey(key[:0], of, batch, row); !counts {
			continue
		}
		if _, repeated := x.keys[string(key)]; repeated {
			return x.violation(of, batch, row)
		}
		if x.bytes+len(key) > maxIndexBytes {
			return types.Errorf(pgerrcode.OutOfMemory, `unique index "%s" needs more than %d MB of memory`, x.Name, maxIndexBytes>>20)
		}
		x.keys[string(key)] = first + int64(row)
		x.rows = first + int64(row) + 1
		x.bytes += len(key) + keyOverhead
	}
	return nil
}

func (x *index) appendKey(key []byte, of *plan.Table, batch arrow.RecordBatch, row int) (_ []byte, counts bool) {
	for _, i := range x.Columns {
		t := of.Columns[i].Type
		switch value := types.ValueAt(batch.Column(i), t, row); {
		case value != nil:
			start := len(key)
			key = types.AppendKey(key, t, value)
			key = binary.BigEndian.AppendUint32(key, uint32(len(key)-start)+1)
		case x.NullsNotDistinct:
			key = append(key, 0, 0, 0, 0)
		default:
			return key, false
		}
	}
	return key, true
}

func (x *index) violation(of *plan.Table, batch arrow.RecordBatch, row int) error {
	var names, values []string
	for _, i := range x.Columns {
		column, text := of.Columns[i], "null"
		if value := types.ValueAt(batch.Column(i), column.Type, row); value != nil {
			text = types.FormatText(types.DefaultEnv(), column.Type, value)
		}
		names, values = append(names, column.Name), append(values, text)
	}
	return types.Errorf(pgerrcode.UniqueViolation, `duplicate key value violates unique constraint "%s"`, x.Name).
		WithDetail("Key (%s)=(%s) already exists.", strings.Join(names, ", "), strings.Join(values, ", "))
}

func (x *index) truncate(rows int64) {
	if x.rows <= rows {
		return
	}
	x.rows = rows
	maps.DeleteFunc(x.keys, func(key string, row int64) bool {
		if row >= rows {
			x.bytes -= len(key) + keyOverhead
		}
		return row >= rows
	})
}

func (s *State) findIndex(name string) (owner uint32, found *index) {
	for _, t := range s.tables {
		for _, x := range t.indexes {
			if x.Name == name {
				return t.OID, x
			}
		}
	}
	return 0, nil
}

// HasIndex reports whether an index has the name.
func (s *State) HasIndex(name string) bool {
	_, found := s.findIndex(name)
	return found != nil
}

// CreateIndex adds an index, and checks the rows that the table already has.
func (t *Tables) CreateIndex(oid uint32, definition Index) error {
	if t.State().Taken(definition.Name) {
		return Exists(definition.Name)
	}
	return t.update(oid, func(on *table) error {
		x := &index{Index: definition}
		for row := int64(0); x.Unique && row < on.rows; {
			batch, err := on.spool.Slice(row, on.rows)
			if err != nil {
				return err
			}
			if err := x.add(on.Table, batch, row); err != nil {
				return err
			}
			row += batch.NumRows()
		}
		on.indexes = append(slices.Clip(on.indexes), x)
		return nil
	})
}

// DropIndex removes an index that HasIndex has found.
func (t *Tables) DropIndex(name string) error {
	owner, found := t.State().findIndex(name)
	return t.update(owner, func(on *table) error {
		if found.Constraint {
			return types.Errorf(pgerrcode.DependentObjectsStillExist,
				"cannot drop index %s because constraint %s on table %s requires it", name, name, on.Name)
		}
		on.indexes = slices.DeleteFunc(slices.Clone(on.indexes), func(x *index) bool { return x == found })
		return nil
	})
}
