package model

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// State is the whole catalog at one moment. It is safe for concurrent use.
type State struct {
	Version uint64 // no other state in the process has it
	objects map[uint32]Object
	named   map[identity]Object
	index   func() *index
	derived sync.Map
}

var lastVersion atomic.Uint64

func newState(objects map[uint32]Object, named map[identity]Object) *State {
	s := &State{Version: lastVersion.Add(1), objects: objects, named: named}
	s.index = sync.OnceValue(s.buildIndex)
	return s
}

// New returns the state that holds just these objects.
func New(objects ...Object) *State {
	return newState(map[uint32]Object{}, map[identity]Object{}).With(objects...)
}

// With returns s with these objects added or replaced.
func (s *State) With(objects ...Object) *State { return s.changed(objects, nil) }

// Without returns s with these objects removed.
func (s *State) Without(objects ...Object) *State { return s.changed(nil, objects) }

func (s *State) changed(put, removed []Object) *State {
	if len(put)+len(removed) == 0 {
		return s
	}
	next := newState(maps.Clone(s.objects), maps.Clone(s.named))
	for _, o := range slices.Concat(put, removed) {
		if old := next.objects[o.ID()]; old != nil {
			delete(next.objects, o.ID())
			delete(next.named, identify(old))
		}
	}
	for _, o := range put {
		next.objects[o.ID()], next.named[identify(o)] = o, o
	}
	return next
}

// Get finds an object of a given kind, or returns nil.
func Get[T Object](s *State, oid uint32) T {
	found, _ := s.objects[oid].(T)
	return found
}

// All lists the objects of a given kind, oldest first.
func All[T Object](s *State) []T {
	var all []T
	for _, o := range s.index().ordered {
		if match, ok := o.(T); ok {
			all = append(all, match)
		}
	}
	return all
}

// Derive computes something from a state once, and keeps it as long as the state.
func Derive[T any](s *State, key any, compute func() T) T {
	once, ok := s.derived.Load(key)
	if !ok {
		once, _ = s.derived.LoadOrStore(key, sync.OnceValue(compute))
	}
	return once.(func() T)()
}

// identity is what no two objects may share.
type identity struct {
	kind          string
	parent, other uint32
	name          string
}

type index struct {
	ordered    []Object
	dependents map[uint32][]Object
	consistent bool
}

func (s *State) buildIndex() *index {
	x := &index{dependents: map[uint32][]Object{}, consistent: len(s.named) == len(s.objects)}
	for _, oid := range slices.Sorted(maps.Keys(s.objects)) {
		o := s.objects[oid]
		needs := o.Needs()
		slices.Sort(needs)
		if slices.ContainsFunc(needs, func(n uint32) bool { return s.objects[n] == nil }) {
			x.consistent = false
			continue
		}
		if slices.ContainsFunc(RolesOf(o), func(role uint32) bool { return s.objects[role] == nil }) {
			x.consistent = false
		}
		x.ordered = append(x.ordered, o)
		for _, needed := range slices.Compact(needs) {
			x.dependents[needed] = append(x.dependents[needed], o)
		}
	}
	return x
}

func identify(o Object) identity {
	switch o := o.(type) {
	case *Server:
		return identity{kind: "server", name: o.Name}
	case *Schema:
		return identity{kind: "schema", name: o.Name}
	case *Role:
		return identity{kind: "role", name: o.Name}
	case *Mapping:
		return identity{kind: "mapping", parent: o.Server, other: o.Role}
	case *Relation:
		return identity{kind: "relation", parent: o.Schema, name: o.Name}
	default:
		return identity{parent: o.ID()}
	}
}

func named[T Object](s *State, like T) T {
	found, _ := s.named[identify(like)].(T)
	return found
}

// Server finds a server, or returns nil.
func (s *State) Server(name string) *Server { return named(s, &Server{Entry: Entry{Name: name}}) }

// Schema finds a schema, or returns nil.
func (s *State) Schema(name string) *Schema { return named(s, &Schema{Entry{Name: name}}) }

// Mapping finds a user mapping, or returns nil.
func (s *State) Mapping(server, role uint32) *Mapping {
	return named(s, &Mapping{Server: server, Role: role})
}

// Relation finds a foreign table or a view, or returns nil.
func (s *State) Relation(schema uint32, name string) *Relation {
	return named(s, &Relation{Entry: Entry{Name: name}, Schema: schema})
}

// Table returns a relation as queries see it, or nil.
func (s *State) Table(oid uint32) *plan.Table {
	r := Get[*Relation](s, oid)
	if r == nil {
		return nil
	}
	return Derive(s, r, func() *plan.Table { return s.TableOf(r) })
}

// TableOf is Table for a relation that need not be in the state yet.
func (s *State) TableOf(r *Relation) *plan.Table {
	table := &plan.Table{
		OID: r.OID, Schema: Get[*Schema](s, r.Schema).Name, Name: r.Name,
		Options: r.Options, Columns: r.Columns, Untidy: r.Untidy, View: r.View,
	}
	if r.Materialized != nil {
		table.View, table.Materialized = nil, true
	}
	if server := Get[*Server](s, r.Server); server != nil {
		table.Server = server.Name
	}
	if r.PrimaryKey != nil {
		table.PrimaryKey = r.Indexes(r.PrimaryKey.Columns)
	}
	return table
}

// Dependents lists the objects of a given kind that need an object directly, oldest first.
func Dependents[T Object](s *State, oid uint32) []T {
	var all []T
	for _, o := range s.index().dependents[oid] {
		if match, ok := o.(T); ok {
			all = append(all, match)
		}
	}
	return all
}

// Consistent reports whether names are unique and every object has what it needs.
func (s *State) Consistent() bool { return s.index().consistent }

// Changes lists the objects that s adds to base or replaces, and those that it removes.
func (s *State) Changes(base *State) (put, removed []Object) {
	for oid, o := range s.objects {
		if base.objects[oid] != o {
			put = append(put, o)
		}
	}
	for oid, o := range base.objects {
		if s.objects[oid] == nil {
			removed = append(removed, o)
		}
	}
	return put, removed
}

// Rebase repeats the changes between base and s on a later state. It fails if
// that state changed the same objects, or a relation that a changed view reads.
func (s *State) Rebase(base, onto *State) (*State, error) {
	if onto == base {
		return s, nil
	}
	put, removed := s.Changes(base)
	moved := func(oid uint32) bool { return onto.objects[oid] != base.objects[oid] }
	// A refresh or a grant leaves a view's query as it was.
	defined := func(r *Relation) bool {
		old := Get[*Relation](base, r.OID)
		return r.View != nil && (old == nil || old.View != r.View)
	}
	clash := slices.ContainsFunc(slices.Concat(put, removed), func(o Object) bool {
		if r, ok := o.(*Relation); ok && defined(r) && slices.ContainsFunc(r.Needs(), moved) {
			return true
		}
		_, isRelation := o.(*Relation)
		return moved(o.ID()) || isRelation && slices.ContainsFunc(Dependents[*Relation](onto, o.ID()), defined)
	})
	merged := onto.changed(put, removed)
	if clash || !merged.Consistent() {
		return nil, types.Errorf(pgerrcode.SerializationFailure, "could not serialize access due to a concurrent change of the catalog").
			WithHint("The transaction might succeed if retried.")
	}
	return merged, nil
}
