package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// The bits of WindowDef.FrameOptions. An end's bit is the start's, shifted by one.
const frameWritten = 0x1

var (
	frameModes  = map[int32]plan.FrameMode{0x2: plan.RangeFrame, 0x4: plan.RowsFrame, 0x8: plan.GroupsFrame}
	frameBounds = map[int32]plan.BoundKind{
		0x20: plan.UnboundedPreceding, 0x80: plan.UnboundedFollowing, 0x200: plan.CurrentRow,
		0x800: plan.Preceding, 0x2000: plan.Following,
	}
	frameExclusions = map[int32]string{0x8000: "CURRENT ROW", 0x10000: "GROUP", 0x20000: "TIES"}
)

func frameOption[T any](options int32, meanings map[int32]T) (meaning T) {
	for bit, m := range meanings {
		if options&bit != 0 {
			return m
		}
	}
	return meaning
}

func (b *block) nameWindows() error {
	for _, node := range b.stmt.WindowClause {
		def := node.GetWindowDef()
		if namedWindow(b.namedWindows, def.Name) >= 0 {
			return b.errorAt(def.Location, pgerrcode.WindowingError, `window "%s" is already defined`, def.Name)
		}
		b.namedWindows = append(b.namedWindows, def)
	}
	return nil
}

func namedWindow(defs []*pg.WindowDef, name string) int {
	return slices.IndexFunc(defs, func(def *pg.WindowDef) bool { return def.Name == name })
}

// checkNamedWindows finds the errors in windows that no call uses.
func (b *block) checkNamedWindows() error {
	for i, def := range b.namedWindows {
		if _, err := b.window(def, b.namedWindows[:i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *scope) windowCall(call plan.AggregateCall, inputs []plan.Expr, n *pg.FuncCall) (plan.Expr, error) {
	if src := s.findOwn(fromWindow, inputs...); src != nil {
		return nil, s.errorAt(src.at, pgerrcode.WindowingError, "window function calls cannot be nested")
	}
	if !s.clause.windows {
		return nil, s.errorAt(n.Location, pgerrcode.WindowingError, "window functions are not allowed in %s", s.clause.name)
	}
	def, earlier := n.Over, s.namedWindows
	if def.Name != "" {
		i := namedWindow(earlier, def.Name)
		if i < 0 {
			return nil, s.missingWindow(def.Name, def.Location)
		}
		def, earlier = earlier[i], earlier[:i]
	}
	w, err := s.window(def, earlier)
	if err != nil {
		return nil, err
	}
	w.Call = call
	if i := slices.IndexFunc(s.windows, func(other plan.WindowCall) bool { return s.sameWindow(other, w) }); i >= 0 {
		return s.windows[i].Call.Column, nil
	}
	s.windows = append(s.windows, w)
	s.sources[call.Column.ID] = &source{kind: fromWindow, scope: s, at: n.Location}
	return call.Column, nil
}

func (b *binder) missingWindow(name string, at int32) error {
	return b.errorAt(at, pgerrcode.UndefinedObject, `window "%s" does not exist`, name)
}

func (b *binder) sameWindow(x, y plan.WindowCall) bool {
	sameBound := func(x, y plan.Bound) bool { return x.Kind == y.Kind && b.sameOptional(x.Offset, y.Offset) }
	return b.sameAggregate(x.Call, y.Call) && slices.EqualFunc(x.Partition, y.Partition, b.same) &&
		slices.EqualFunc(x.Order, y.Order, b.sameKey) && x.Frame.Mode == y.Frame.Mode && x.Frame.Exclude == y.Frame.Exclude &&
		sameBound(x.Frame.Start, y.Frame.Start) && sameBound(x.Frame.End, y.Frame.End)
}

// window binds a window definition, which may extend one of the earlier ones.
func (s *scope) window(def *pg.WindowDef, earlier []*pg.WindowDef) (w plan.WindowCall, err error) {
	defer s.enter(inWindow)()
	if err := s.step(1); err != nil {
		return w, err
	}
	if def.Refname != "" {
		if w, err = s.inheritedWindow(def, earlier); err != nil {
			return w, err
		}
	} else if w.Partition, err = each(def.PartitionClause, s.value); err != nil {
		return w, err
	}
	if w.Order == nil {
		if w.Order, err = s.sortList(def.OrderClause); err != nil {
			return w, err
		}
	}
	if err := s.checkEquality(w.Partition...); err != nil {
		return w, err
	}
	w.Frame, err = s.frame(def, w.Order)
	return w, err
}

func (s *scope) inheritedWindow(def *pg.WindowDef, earlier []*pg.WindowDef) (w plan.WindowCall, err error) {
	i := namedWindow(earlier, def.Refname)
	if i < 0 {
		return w, s.missingWindow(def.Refname, def.Location)
	}
	w, err = s.window(earlier[i], earlier[:i])
	switch {
	case err != nil:
	case def.PartitionClause != nil:
		err = s.errorAt(def.Location, pgerrcode.WindowingError, `cannot override PARTITION BY clause of window "%s"`, def.Refname)
	case def.OrderClause != nil && w.Order != nil:
		err = s.errorAt(def.Location, pgerrcode.WindowingError, `cannot override ORDER BY clause of window "%s"`, def.Refname)
	case earlier[i].FrameOptions&frameWritten != 0:
		err = s.errorAt(def.Location, pgerrcode.WindowingError, `cannot copy window "%s" because it has a frame clause`, def.Refname)
	}
	return w, err
}

func (s *scope) frame(def *pg.WindowDef, order []plan.SortKey) (_ plan.Frame, err error) {
	options := def.FrameOptions
	frame := plan.Frame{
		Mode: frameOption(options, frameModes), Exclude: frameOption(options, frameExclusions),
		Start: plan.Bound{Kind: frameOption(options, frameBounds)}, End: plan.Bound{Kind: frameOption(options>>1, frameBounds)},
	}
	if frame.Mode == plan.RangeFrame && len(order) != 1 && (def.StartOffset != nil || def.EndOffset != nil) {
		return frame, s.errorAt(def.Location, pgerrcode.WindowingError,
			"RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
	}
	if frame.Mode == plan.GroupsFrame && len(order) == 0 {
		return frame, s.errorAt(def.Location, pgerrcode.WindowingError, "GROUPS mode requires an ORDER BY clause")
	}
	if frame.Start.Offset, err = s.frameOffset(def.StartOffset, frame.Mode, order); err != nil {
		return frame, err
	}
	frame.End.Offset, err = s.frameOffset(def.EndOffset, frame.Mode, order)
	return frame, err
}

func (s *scope) frameOffset(node *pg.Node, mode plan.FrameMode, order []plan.SortKey) (e plan.Expr, err error) {
	if node == nil {
		return nil, nil
	}
	defer s.enter(clause{name: "window " + string(mode)})()
	if mode == plan.RangeFrame {
		e, err = s.rangeOffset(node, order[0].Expr.Type().OID)
	} else {
		e, err = s.typedArgument(node, types.Int8, string(mode))
	}
	if err != nil {
		return nil, err
	}
	return e, s.checkNoColumns(e, node, string(mode))
}

// rangeOffset types the offset of a RANGE frame. The in_range functions tell which types a key allows.
func (s *scope) rangeOffset(node *pg.Node, key types.OID) (plan.Expr, error) {
	e, err := s.expr(node)
	if err != nil {
		return nil, err
	}
	preferred := e.Type().OID
	if isUntyped(e) {
		preferred = key
	}
	var allowed []types.OID
	for _, f := range pgdef.FunctionsNamed(pgdef.CatalogSchema, "in_range") {
		if offset := f.Args[2].Type; f.Args[0].Type == key && canCast(e.Type().OID, offset, pgdef.Implicit) {
			allowed = append(allowed, offset)
		}
	}
	switch {
	case slices.Contains(allowed, preferred):
		return s.convert(e, preferred.Type())
	case len(allowed) == 1:
		return s.convert(e, allowed[0].Type())
	}
	return nil, s.errorAt(start(node), pgerrcode.FeatureNotSupported,
		"RANGE with offset PRECEDING/FOLLOWING is not supported for column type %s and offset type %s", typeName(key), typeNameOf(e))
}
