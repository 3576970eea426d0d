package system

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

type visibleTo uint32

// visible is the scope without what its role may not know of. System tables and
// catalog functions read only this, so none of them needs a filter of its own.
func (s *Scope) visible() *Scope {
	rights := s.Rights()
	if rights.Superuser || s.narrowed {
		return s
	}
	seen := *s
	seen.narrowed, seen.State = true, model.Derive(s.State, visibleTo(s.Role), func() *model.State { return visibleState(s.State, rights) })
	return &seen
}

func visibleState(state *model.State, rights *model.Rights) *model.State {
	mayUse := func(object model.Named) bool {
		return rights.ActsAs(object.Head().Owner) || rights.Has(object, model.AllPrivileges(object))
	}
	shown := map[uint32]bool{}
	for _, r := range model.All[*model.Relation](state) {
		if held, _ := rights.OnAnyColumn(r); held != 0 || mayUse(r) {
			shown[r.OID], shown[r.Schema], shown[r.Server] = true, true, true
		}
	}
	var objects []model.Object
	for _, object := range model.All[model.Object](state) {
		switch o := object.(type) {
		case *model.Role, *model.Database:
			objects = append(objects, o)
		case *model.Schema:
			if shown[o.OID] || mayUse(o) {
				objects = append(objects, o)
			}
		case *model.Server:
			if mayUse(o) {
				objects = append(objects, o)
			} else if shown[o.OID] {
				objects = append(objects, &model.Server{Entry: o.Entry, Wrapper: o.Wrapper})
			}
		case *model.Mapping:
			if (o.Role == model.Public || rights.ActsAs(o.Role)) && mayUse(model.Get[*model.Server](state, o.Server)) {
				objects = append(objects, &model.Mapping{OID: o.OID, Server: o.Server, Role: o.Role})
			}
		case *model.Relation:
			if shown[o.OID] {
				objects = append(objects, visiblePart(o, rights, shown))
			}
		}
	}
	return model.New(objects...)
}

func visiblePart(whole *model.Relation, rights *model.Rights, shown map[uint32]bool) *model.Relation {
	r, owns := whole.Copy(), rights.ActsAs(whole.Owner)
	r.Columns = slices.DeleteFunc(r.Columns, func(c plan.TableColumn) bool {
		held, _ := rights.OnColumn(whole, c.Number)
		return held == 0 && !owns
	})
	if r.PrimaryKey != nil && r.Indexes(r.PrimaryKey.Columns) == nil {
		r.PrimaryKey = nil
	}
	if r.View != nil {
		r.View = new(*r.View)
		r.View.Relations = slices.DeleteFunc(slices.Clone(r.View.Relations), func(used plan.ViewRelation) bool { return !owns || !shown[used.OID] })
		if !owns {
			r.View.SQL = ""
		}
	}
	return r
}
