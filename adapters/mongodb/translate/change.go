package translate

import (
	"slices"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/encode"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Change is a translated UPDATE or DELETE. Its filter leaves out the documents that
// would make the statement fail, and its Probes, which run first, find them.
type Change struct {
	remote.Change
	Probes []Probe
}

// Probe finds a document for which the statement fails: with Err, or else with a misfit among Checked.
type Probe struct {
	Request remote.Request
	Err     error
	Checked []decode.Field
}

// Update builds the stages that change only the named fields.
type Update struct {
	set   bson.D
	unset []string
}

// Set assigns a value. A missing one removes the field.
func (u *Update) Set(c *schema.Column, value document.Value) {
	if value.Type == 0 {
		u.unset = append(u.unset, c.Path.Dotted())
	} else {
		u.set = append(u.set, bson.E{Key: c.Path.Dotted(), Value: doc("$literal", value.Raw())})
	}
}

// Stages is nil if nothing is assigned.
func (u *Update) Stages() (stages []remote.Stage) {
	if u.set != nil {
		stages = append(stages, remote.Stage{Key: "$set", Value: u.set})
	}
	if u.unset != nil {
		stages = append(stages, remote.Stage{Key: "$unset", Value: u.unset})
	}
	return stages
}

// Assignable refuses the columns that an update cannot name.
func Assignable(c *schema.Column) error {
	if !c.Path.Plain() {
		return types.Unsupported("updating column %q, whose field %s a MongoDB update cannot name,", c.Name, c.Path)
	}
	return nil
}

// NoSubdocument is the error for a column whose field lies beneath a scalar or an array, which an update would destroy.
func NoSubdocument(c *schema.Column, above document.Path) *types.Error {
	return types.Errorf(pgerrcode.DataException, "cannot set column %q: in a document of collection %q, field %q is not a subdocument", c.Name, c.Table.Namespace, above.Dotted())
}

// Unchanged matches a document for as long as it is the one that was read.
func Unchanged(old []byte) bson.D {
	return doc("_id", doc("$eq", document.Of(old).Field("_id").Raw()), "$expr", op("$eq", "$$ROOT", doc("$literal", bson.Raw(old))))
}

// Change translates a statement, or refuses it.
func (t *Translator) Change(m fdw.Modification, encoder *encode.Encoder) (*Change, error) {
	if m.From != nil {
		return nil, fdw.Refuse("a MongoDB update reads no other table")
	}
	if len(m.Where) > 0 {
		return nil, fdw.Refuse("MongoDB cannot apply %s exactly", plan.Describe(m.Where[0]))
	}
	p, err := t.newPipeline(m.Scan)
	if err != nil {
		return nil, err
	}
	where, err := matcher{pipeline: p}.conjunction(m.Scan.Filters, false)
	if err == nil && where.inexact != "" {
		err = fdw.Refuse("%s", where.inexact)
	}
	if err != nil {
		return nil, err
	}
	x, update := expression{pipeline: p, checks: where.checks}, Update{}
	for _, a := range m.Set {
		if err := x.assign(&update, a, m.Scan.Table.Columns[a.Column].NotNull, encoder); err != nil {
			return nil, err
		}
	}
	var checked []decode.Field
	for _, f := range distinct(x.checks) {
		if _, err := f.read(); err != nil {
			return nil, err
		}
		checked = append(checked, f.Field)
	}
	if checked != nil {
		x.faults = slices.Insert(x.faults, 0, fault{when: op("$not", allFit(x.checks))})
	}
	change, sound := &Change{Change: remote.Change{Update: update.Stages(), Many: true, Binary: p.binary}}, []bson.D{where.match}
	for _, f := range x.faults {
		probe := Probe{Checked: checked, Request: p.request([]remote.Stage{{Key: "$match", Value: allOf(where.match, doc("$expr", f.when))}, {Key: "$limit", Value: 1}})}
		if f.err != nil {
			probe.Err = f.err
		}
		change.Probes, sound = append(change.Probes, probe), append(sound, doc("$expr", op("$not", f.when)))
	}
	change.Filter = allOf(sound...)
	return change, nil
}

func (x *expression) assign(update *Update, a fdw.Assignment, notNull bool, encoder *encode.Encoder) error {
	c := x.table.Columns[a.Column]
	if err := Assignable(c); err != nil {
		return err
	}
	for end := 1; end < len(c.Path); end++ {
		kind := op("$type", "$"+c.Path[:end].Dotted())
		x.faults = append(x.faults, fault{op("$not", op("$in", kind, bson.A{"object", "missing", "null", "undefined"})), NoSubdocument(c, c.Path[:end])})
	}
	var absent any
	if constant, ok := a.Expr.(*plan.Const); ok || a.Expr == nil {
		var value document.Value
		if ok {
			var err error
			if value, err = encoder.Value(c, constant.Value); err != nil {
				return err
			}
		}
		if update.Set(c, value); value.Type == 0 {
			absent = true
		}
	} else {
		value, err := x.storable(c, a.Expr)
		if err != nil {
			return err
		}
		update.set, absent = append(update.set, bson.E{Key: c.Path.Dotted(), Value: op("$ifNull", value, "$$REMOVE")}), isNull(op("$ifNull", value, nil))
	}
	if notNull && absent != nil {
		x.faults = append(x.faults, fault{absent, fdw.NullViolation(x.scans[0].Table.Name, c.Name)})
	}
	return nil
}

// storable computes a value in the BSON type that package encode would give it.
func (x *expression) storable(c *schema.Column, e plan.Expr) (any, error) {
	_, computes := e.(*plan.Call)
	switch oid := c.Type.OID; {
	case oid == types.Int2 || oid == types.Int4:
		value, err := x.value(e)
		return convert(value, "int"), err
	case oid == types.Int8 || oid == types.Float8 || oid == types.Bool || isMoment(oid):
		return x.value(e)
	case isText(oid) && computes: // text that is only passed on may be an ObjectId
		return x.value(e)
	}
	return nil, fdw.Refuse("MongoDB does not compute the new value of %s", c.Name)
}
