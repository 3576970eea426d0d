package translate

import (
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

// A pipeline is a part of a plan, as stages over one collection.
type pipeline struct {
	*Translator
	scans  []*plan.Scan // one table, or a table and its child tables
	table  *schema.Table
	facts  *remote.Facts
	fields map[plan.ColumnID]*field
	rows   func() float64

	stages   []remote.Stage
	scanned  int  // how many of them the scan alone needs
	unwound  bool // by the server; else the decoder unwinds a child table's arrays
	binary   bool // strings must be compared by their bytes
	names    *int // counts the fields that the query has added
	wantsID  bool
	shortcut *shortcut

	checks  []*field // a misfit in them must be raised
	witness *witness // set once rows are grouped
	empty   bson.D   // the one row of an aggregate over no rows
	limited bool
	skip    int64
}

func (t *Translator) newPipeline(scans ...*plan.Scan) (*pipeline, error) {
	p := &pipeline{Translator: t, scans: scans, fields: map[plan.ColumnID]*field{}, names: new(int)}
	for _, scan := range scans {
		var err error
		if p.table, err = t.Table(scan.Table); err != nil {
			return nil, err
		}
		if p.facts, err = t.Client.Facts(t.Context, p.table.Namespace); err != nil {
			return nil, err
		}
		for _, list := range [][]plan.ScanField{scan.Fields, scan.Tested} {
			for _, f := range list {
				p.fields[f.Column.ID] = &field{decode.Stored(p.table.Columns[f.Index], f.Mode), p.facts}
			}
		}
	}
	return p, nil
}

// ownPrefix starts the name of each field that a query adds to stored documents.
const ownPrefix = "__pgweave_"

func (p *pipeline) newName() string {
	*p.names++
	if p.witness != nil {
		return "c" + strconv.Itoa(*p.names)
	}
	return ownPrefix + strconv.Itoa(*p.names)
}

func (p *pipeline) add(name string, value any) {
	p.stages = append(p.stages, remote.Stage{Key: name, Value: value})
}

// set adds fields to the documents. A column that shows a whole document gets a copy without them.
func (p *pipeline) set(fields bson.D) {
	const whole = ownPrefix + "doc"
	copied := false
	for _, f := range p.fields {
		if !f.trusted() && len(f.At) == 0 {
			f.At, copied = document.Path{whole}, true
		}
	}
	if copied {
		fields = append(fields, bson.E{Key: whole, Value: "$$ROOT"})
	}
	p.add("$set", fields)
}

func (p *pipeline) match(filter bson.D) {
	if len(filter) > 0 {
		p.add("$match", filter)
	}
}

const collated = "the collection's collation does not compare by bytes"

// ownsCollation is false where MongoDB forbids another collation, or the user's pipeline depends on it.
func (p *pipeline) ownsCollation() bool {
	return p.facts.Kind == schema.Ordinary && p.table.Pipeline == nil
}

func (p *pipeline) needBinary() error {
	if p.ownsCollation() {
		p.binary = true
	} else if p.facts.Collated {
		return fdw.Refuse(collated)
	}
	return nil
}

// inElements reports whether a condition reads the elements of a child table's array.
func (p *pipeline) inElements(cond plan.Expr) bool {
	return p.table.Unwind != nil && plan.Contains(cond, func(e plan.Expr) bool {
		column, ok := e.(*plan.Column)
		return ok && p.fields[column.ID] != nil && p.fields[column.ID].level() > 0
	})
}

func (t *Translator) scan(scans ...*plan.Scan) (*pipeline, error) {
	p, err := t.newPipeline(scans...)
	if err != nil {
		return nil, err
	}
	var filters, hints []plan.Expr
	for _, scan := range scans {
		filters, hints = append(filters, scan.Filters...), append(hints, scan.Hints...)
	}
	hints = p.payingHints(hints)
	p.rows = p.scanRows(slices.Concat(filters, hints))
	var outer, inner []plan.Expr
	for _, cond := range filters {
		if p.inElements(cond) {
			inner = append(inner, cond)
		} else {
			outer = append(outer, cond)
		}
	}
	documents, err := matcher{pipeline: p}.conjunction(outer, false)
	if err != nil {
		return nil, err
	}
	p.stages, p.checks = remote.UserStages(p.table), documents.checks
	if len(inner)+len(hints) > 0 {
		documents.match = allOf(documents.match, p.narrowing(inner, hints))
	}
	if p.match(documents.match); inner != nil {
		if err := p.unwind(); err != nil {
			return nil, err
		}
		elements, err := matcher{pipeline: p}.conjunction(inner, false)
		if err != nil {
			return nil, err
		}
		p.match(elements.match)
		p.checks = append(p.checks, elements.checks...)
	}
	p.scanned = len(p.stages)
	return p, nil
}

// narrowing matches at least the documents in which some row meets the conditions.
func (p *pipeline) narrowing(filters, hints []plan.Expr) bson.D {
	// A query looks into one level of an array of arrays only.
	if len(slices.CompactFunc(slices.Clone(p.table.Unwind), slices.Equal)) < len(p.table.Unwind) {
		filters, hints = nil, slices.DeleteFunc(hints, p.inElements)
	}
	loose := matcher{p, true}
	// A hint raises nothing, so its range needs no values of other types.
	spans, hints := p.spans(hints)
	var parts []bson.D
	for _, s := range spans {
		if tests, _ := s.brackets(); !isText(s.field.Type.OID) {
			parts = append(parts, anyOf(s.branches(tests)...))
		}
	}
	if wide, err := loose.conjunction(slices.Concat(filters, hints), false); err == nil {
		parts = append(parts, wide.match)
	}
	return allOf(parts...)
}

func (p *pipeline) unwindable() error {
	for _, path := range p.table.Unwind {
		if !path.Plain() {
			return fdw.Refuse("a MongoDB query cannot name the array %s", path)
		}
	}
	for _, f := range p.fields {
		if err := p.survivesUnwinding(f); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) survivesUnwinding(f *field) error {
	if f.trusted() {
		return nil
	}
	if rest := p.table.Unwind[min(f.level(), len(p.table.Unwind)):]; len(rest) > 0 && rest[0].HasPrefix(f.At) {
		return fdw.Refuse("%s holds the array that is unwound", f.Name)
	}
	return nil
}

func positionName(position int) string { return ownPrefix + "idx" + strconv.Itoa(position) }

func (p *pipeline) placePositions() {
	for _, f := range p.fields {
		if f.Position != 0 && f.At == nil {
			f.At = document.Path{positionName(f.Position)}
		}
	}
}

// unwind makes each row a document of its own, as every stage but a scan needs.
func (p *pipeline) unwind() error {
	if p.unwound || p.table.Unwind == nil {
		return nil
	}
	if err := p.unwindable(); err != nil {
		return err
	}
	for i, path := range p.table.Unwind {
		p.add("$unwind", doc("path", "$"+path.Dotted(), "includeArrayIndex", positionName(i+1)))
	}
	p.placePositions()
	p.unwound = true
	return nil
}

// prepare readies the rows for another stage.
func (p *pipeline) prepare() error {
	if p.skip > 0 || p.empty != nil {
		return fdw.Refuse("the step beneath it ends in pgweave")
	}
	p.shortcut = nil
	return p.unwind()
}

// project computes only for groups and for a top-N, since it would slow a scan.
func (p *pipeline) project(items []plan.Item, forTop bool) error {
	x := expression{pipeline: p, checks: p.checks}
	var set bson.D
	for _, item := range items {
		if column, ok := item.Expr.(*plan.Column); ok && p.fields[column.ID] != nil {
			p.fields[item.Column.ID] = p.fields[column.ID]
			continue
		}
		if p.witness == nil && !forTop {
			return fdw.Refuse("pgweave computes it faster than MongoDB")
		}
		if t := item.Column.T.OID; !schema.Readable(t) {
			return fdw.Refuse("MongoDB has no values of type %s", t.SQLName())
		}
		if err := p.prepare(); err != nil {
			return err
		}
		values, err := x.lazyValues([]plan.Expr{item.Expr})
		if err != nil {
			return err
		}
		name := p.newName()
		set, p.fields[item.Column.ID] = append(set, bson.E{Key: name, Value: values[0]}), computed(item.Column, name)
	}
	if p.checks = x.checks; set != nil {
		p.set(set)
	}
	return nil
}

func (p *pipeline) request(stages []remote.Stage) remote.Request {
	return remote.Request{Namespace: p.table.Namespace, Stages: stages, Binary: p.binary}
}

func (p *pipeline) query(output []*plan.Column) *Query {
	if p.unwindingPays() {
		_ = p.unwind() // what the server cannot unwind, the decoder does
	}
	q := &Query{pipeline: p, Skip: p.skip}
	q.Layout.Fields = make([]decode.Field, len(output))
	for i, column := range output {
		q.Layout.Fields[i] = p.fields[column.ID].Field
	}
	for _, f := range distinct(p.checks) {
		raised := func(out decode.Field) bool {
			return out.Column == f.Column && out.Mode == plan.RaiseMisfit && slices.Equal(out.At, f.At)
		}
		if !slices.ContainsFunc(q.Layout.Fields, raised) {
			checked := f.Field
			checked.Mode = plan.RaiseMisfit
			q.Layout.Checked = append(q.Layout.Checked, checked)
		}
	}
	if !p.unwound {
		q.Layout.Unwind = p.table.Unwind
	}
	if p.witness != nil {
		q.Layout.Checked, q.Layout.Faults = slices.Concat(p.witness.fields, p.witness.keys), p.witness.all()
	}
	last := p.projection(q.Layout)
	if p.empty != nil {
		q.Empty, _ = bson.Marshal(p.empty) // it holds only counts
	}
	if p.shortcut != nil {
		shortcut := p.request(slices.Concat(p.shortcut.stages, last))
		q.Shortcut, q.Enough = &shortcut, p.shortcut.enough
	}
	q.Requests = p.split(p.request(append(p.stages, last...)), q.Layout)
	return q
}

// projection is the stage that keeps only what the decoder reads, unless that is everything.
func (p *pipeline) projection(layout decode.Layout) []remote.Stage {
	paths := slices.Clone(layout.Unwind) // whole, since a projection drops an array's scalars
	for _, f := range slices.Concat(layout.Fields, layout.Checked) {
		if f.Position == 0 || f.At != nil {
			paths = append(paths, f.At.PlainPrefix())
		}
		// Where the _id would slow a large scan, a second query finds it for the error's message.
		if f.ID != nil && (p.wantsID || f.Mode == plan.DescribeMisfit || p.limited || !p.facts.Large()) {
			paths = append(paths, f.ID)
		}
	}
	if p.witness != nil {
		paths = append(paths, witnessPath)
	}
	for i := range layout.Unwind {
		paths[i] = paths[i].PlainPrefix()
	}
	slices.SortFunc(paths, slices.Compare)
	var kept bson.D
	var last document.Path
	hasID := false
	for _, path := range paths {
		if len(path) == 0 {
			return nil
		}
		if last == nil || !path.HasPrefix(last) {
			kept, last, hasID = append(kept, bson.E{Key: path.Dotted(), Value: int32(1)}), path, hasID || path[0] == "_id"
		}
	}
	if kept == nil {
		kept = doc("_id", int32(1))
	} else if !hasID {
		kept = append(kept, bson.E{Key: "_id", Value: int32(0)})
	}
	return []remote.Stage{{Key: "$project", Value: kept}}
}
