package translate

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

func (t *Translator) join(n *plan.Join) (*pipeline, error) {
	if n.Lateral || n.Kind != plan.InnerJoin && n.Kind != plan.LeftJoin {
		return nil, fdw.Refuse("MongoDB is sent only inner and left joins")
	}
	left, err := t.node(n.Left)
	if err != nil {
		return nil, err
	}
	right, err := t.node(n.Right)
	if err != nil {
		return nil, err
	}
	keys, err := joinKeys(n.On, left, right)
	if err != nil {
		return nil, err
	}
	if left.isParentOf(right, keys) {
		return t.joinChild(n.Kind, left, right, keys)
	}
	if n.Kind == plan.InnerJoin {
		swapped := make([]joinKey, len(keys))
		for i, key := range keys {
			swapped[i] = joinKey{key.right, key.left}
		}
		if right.isParentOf(left, swapped) {
			return t.joinChild(n.Kind, right, left, swapped)
		}
		if left.lookupKey(right, keys) < 0 || right.lookupKey(left, swapped) >= 0 && right.rows() < left.rows() {
			left, right, keys = right, left, swapped
		}
	}
	return left, left.lookup(n.Kind, right, keys)
}

type joinKey struct{ left, right *field }

func joinKeys(on plan.Expr, left, right *pipeline) ([]joinKey, error) {
	var keys []joinKey
	refusal := fdw.Refuse("MongoDB is sent only joins on equal columns")
	for _, conjunct := range plan.Conjuncts(on) {
		equal, ok := conjunct.(*plan.Compare)
		if !ok || equal.Op != plan.Eq {
			return nil, refusal
		}
		key := joinKey{left.keyField(equal.Left), right.keyField(equal.Right)}
		if key.left == nil {
			key = joinKey{left.keyField(equal.Right), right.keyField(equal.Left)}
		}
		// An integer that is cast to a double may lose digits.
		if key.left == nil || key.right == nil || isFloat(equal.Left.Type().OID) && key.left.Type.OID != key.right.Type.OID {
			return nil, refusal
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// keyField is stored, and also finds a position that the decoder has yet to count.
func (p *pipeline) keyField(e plan.Expr) *field {
	if column, ok := e.(*plan.Column); ok && p.fields[column.ID] != nil && p.fields[column.ID].Position != 0 {
		return p.fields[column.ID]
	}
	return p.stored(e)
}

func (p *pipeline) onlyScans() bool { return len(p.stages) == p.scanned && !p.limited }

func isID(f *field) bool { return !f.trusted() && slices.Equal(f.At, document.ID) }

// isParentOf reports whether the keys match each row of child with the row that it lies in, and no other.
func (p *pipeline) isParentOf(child *pipeline, keys []joinKey) bool {
	outer, inner := p.table.Unwind, child.table.Unwind
	if !p.onlyScans() || !child.onlyScans() || !p.ownsCollation() || !child.ownsCollation() || p.table.Namespace != child.table.Namespace ||
		len(outer) >= len(inner) || !slices.EqualFunc(outer, inner[:len(outer)], slices.Equal) {
		return false
	}
	covered := map[int]bool{}
	for _, key := range keys {
		a, b := key.left, key.right
		// As text, two _id values may be the same, as 1 and "1" are. Inference gives a primary key where they cannot.
		unique := a.Type.OID.IsInteger() || isMoment(a.Type.OID) || p.scans[0].Table.PrimaryKey != nil ||
			len(outer) > 0 && isText(a.Type.OID) && !a.AnyScalar
		if a.Position != b.Position || a.Position == 0 && (!isID(a) || !isID(b) || a.Type != b.Type || !unique) {
			return false
		}
		covered[a.Position] = true
	}
	return len(covered) == len(outer)+1
}

// joinChild reads a table and its child table in one pass.
func (t *Translator) joinChild(kind plan.JoinKind, parent, child *pipeline, keys []joinKey) (*pipeline, error) {
	if kind == plan.LeftJoin {
		return parent, parent.leftJoinChild(child, keys[0].left)
	}
	p, err := t.scan(slices.Concat(parent.scans, child.scans)...)
	if err != nil {
		return nil, err
	}
	for _, side := range []*pipeline{parent, child} {
		for id, f := range side.fields {
			if err := p.survivesUnwinding(f); err != nil {
				return nil, err
			}
			// A projection's new names lead to the same fields.
			for _, own := range p.fields {
				if own.Column == f.Column && own.Mode == f.Mode && p.fields[id] == nil {
					p.fields[id] = own
				}
			}
		}
	}
	for _, key := range keys {
		if key.left.Position == 0 {
			p.narrow(key.left.joins())
			continue
		}
		// A value that stands in place of an array has no position.
		if err := p.unwind(); err != nil {
			return nil, err
		}
		p.match(doc(positionName(key.left.Position), doc("$ne", nil)))
	}
	p.scanned = len(p.stages)
	return p, nil
}

// narrow adds to the first $match of a pipeline that has no stages of the user's.
func (p *pipeline) narrow(filter bson.D) {
	if len(p.stages) > 0 && p.stages[0].Key == "$match" {
		p.stages[0].Value = allOf(p.stages[0].Value.(bson.D), filter)
	} else {
		p.stages = slices.Insert(p.stages, 0, remote.Stage{Key: "$match", Value: filter})
	}
}

// joins matches the documents whose _id equals itself, being neither NULL nor a misfit.
func (f *field) joins() bson.D {
	if f.Type == types.Text.Type() && !f.AnyScalar {
		return noneOf(doc("_id", doc("$type", append(bson.A{"null", "object"}, rareTypes...))))
	}
	if r, err := f.read(); err == nil {
		valid := doc("$expr", op("$and", r.fits, op("$ne", r.value, nil)))
		if f.Type.OID == types.Int8 {
			return anyOf(doc("_id", doc("$type", bson.A{"int", "long"})), valid)
		}
		return valid
	}
	if f.Type.OID == types.UUID {
		return noneOf(doc("_id", doc("$not", doc("$type", "binData"))))
	}
	return noneOf(doc("_id", nil))
}

func (p *pipeline) leftJoinChild(child *pipeline, id *field) error {
	array := child.table.Unwind[0]
	r, err := id.read()
	if err != nil || len(child.table.Unwind) > 1 || len(array) > 1 || len(child.scans) > 1 || child.scans[0].Filters != nil {
		return fdw.Refuse("MongoDB is sent a left join only to a whole child table of the top level")
	}
	if err := child.unwindable(); err != nil {
		return err
	}
	// The child's rows go into a field of their own, so the parent keeps its array.
	rows, elements, position := p.newName(), p.newName(), positionName(1)
	p.set(doc(elements, cond(op("$and", r.fits, op("$ne", r.value, nil)), "$"+array[0], nil)))
	p.add("$unwind", doc("path", "$"+elements, "includeArrayIndex", position, "preserveNullAndEmptyArrays", true))
	row := bson.D{}
	for column, f := range child.fields {
		moved := *f
		switch {
		case f.Position != 0:
			moved.At = document.Path{position}
		case f.level() > 0:
			moved.At = slices.Concat(document.Path{elements}, f.At[1:])
		case len(f.At.PlainPrefix()) == 0:
			return fdw.Refuse("a MongoDB query cannot name the field of %s", f.Name)
		default:
			moved.At = slices.Concat(document.Path{rows}, f.At)
			if !slices.ContainsFunc(row, func(e bson.E) bool { return e.Key == f.At[0] }) {
				row = append(row, bson.E{Key: f.At[0], Value: "$" + f.At[0]})
			}
		}
		p.fields[column] = &moved
	}
	present := op("$ne", op("$ifNull", "$"+position, "$"+elements, nil), nil)
	p.add("$set", doc(rows, cond(present, row, nil)))
	parents := p.rows
	p.rows = func() float64 { return parents() * rowsPerArray }
	return nil
}

// maxLookups is about as many as MongoDB makes while pgweave would send the keys back and join the rows.
const maxLookups = 200

// lookupKey picks a key by which an index finds the rows of other, or gives -1.
func (p *pipeline) lookupKey(other *pipeline, keys []joinKey) int {
	if !other.onlyScans() || other.table.Unwind != nil || !other.ownsCollation() || other.facts.Collated || other.table.Database != p.table.Database {
		return -1
	}
	return slices.IndexFunc(keys, func(key joinKey) bool {
		return key.right.index().Leads && !key.right.index().Sparse && key.right.Type.OID != types.Numeric
	})
}

func (p *pipeline) lookup(kind plan.JoinKind, right *pipeline, keys []joinKey) error {
	indexed := p.lookupKey(right, keys)
	switch {
	case indexed < 0:
		return fdw.Refuse("no index would serve a $lookup")
	case p.witness != nil || p.limited && len(distinct(p.checks)) > 0:
		return fdw.Refuse("MongoDB could drop a misfit here")
	case p.facts.Kind != schema.Ordinary || p.rows() > maxLookups:
		return fdw.Refuse("pgweave joins many rows faster than $lookup")
	}
	if err := p.prepare(); err != nil {
		return err
	}
	if err := p.needBinary(); err != nil {
		return err
	}
	var set, vars bson.D
	var equal []any
	local, as := p.newName(), p.newName()
	for i, key := range keys {
		ours, err := p.keyValue(key.left, bson.MinKey{})
		if err != nil {
			return err
		}
		theirs, err := p.keyValue(key.right, bson.MaxKey{})
		if err != nil {
			return err
		}
		name := "k" + p.newName()
		vars, equal = append(vars, bson.E{Key: name, Value: ours}), append(equal, op("$eq", theirs, "$$"+name))
		if i == indexed {
			set = doc(local, storedForms(ours, key.right.Type))
		}
	}
	right.match(doc("$expr", op("$and", equal...)))
	p.set(set)
	p.add("$lookup", doc("from", right.table.Collection, "localField", local, "foreignField", keys[indexed].right.key(),
		"let", vars, "pipeline", remote.Pipeline(right.stages), "as", as))
	p.add("$unwind", doc("path", "$"+as, "preserveNullAndEmptyArrays", kind == plan.LeftJoin))
	moved := map[*field]bool{}
	for id, f := range right.fields {
		if p.fields[id] = f; !moved[f] {
			f.At, f.ID, moved[f] = slices.Concat(document.Path{as}, f.At), slices.Concat(document.Path{as}, f.ID), true
		}
	}
	p.checks, p.wantsID = append(p.checks, right.checks...), true
	if rows := p.rows; !keys[indexed].right.index().Unique {
		p.rows = func() float64 { return rows() * rowsPerKey }
	}
	return nil
}

// keyValue is unmatched for NULL and for a misfit.
func (p *pipeline) keyValue(f *field, unmatched any) (any, error) {
	r, err := f.read()
	if err == nil {
		err = p.comparable(f.Type)
	}
	return cond(r.fits, op("$ifNull", r.value, unmatched), unmatched), err
}

// storedForms lists the stored values that a column may show as this value, and perhaps others.
func storedForms(value any, column types.Type) any {
	if !isText(column.OID) {
		return value
	}
	return let(value, func(text any) any {
		forms := bson.A{text, cond(op("$in", text, bson.A{"true", "false"}), op("$eq", text, "true"), text)}
		for _, to := range []string{"objectId", "decimal", "double", "date"} {
			forms = append(forms, doc("$convert", doc("input", text, "to", to, "onError", text)))
		}
		return forms
	})
}
