package sqlfront

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// maxArguments is PostgreSQL's limit.
const maxArguments = 100

// invocation is a call whose function is still to be chosen.
type invocation struct {
	*pg.FuncCall
	schema, name string
	args         []plan.Expr
	names        []string // empty for positional arguments
}

// signature is a function as one call would use it.
type signature struct {
	*pgdef.Function
	slots  []int // for each argument, its index in Args
	spread bool  // the variadic arguments are listed one by one
}

func (s *scope) function(n *pg.FuncCall) (plan.Expr, error) {
	e, f, err := s.call(n)
	switch {
	case err != nil:
		return nil, err
	case isRecord(e.Type()) && e.Type().Row == nil:
		return nil, s.errorAt(n.Location, pgerrcode.FeatureNotSupported, "function returning record called in context that cannot accept type record")
	case f != nil && f.ReturnsSet:
		return s.setCall(e.(*plan.Call), n.Location)
	}
	return e, nil
}

// call binds a call, and leaves a set-returning one where it is. The function is nil if the call is a cast.
func (s *scope) call(n *pg.FuncCall) (plan.Expr, *pgdef.Function, error) {
	in, err := s.invocation(n)
	if err != nil {
		return nil, nil, err
	}
	candidates := in.candidates()
	actual := collect(in.args, plan.Expr.Type)
	if i := exactMatch(collect(actual, func(t types.Type) types.OID { return t.OID }), candidates); i >= 0 {
		candidates = candidates[i : i+1]
	} else if to := in.castTarget(); to != 0 {
		e, err := s.explicitCast(in.args[0], to.Type(), n.Location)
		return e, nil, cmp.Or(err, s.checkPlainSyntax(n, in.name))
	} else if candidates = bestMatches(actual, candidates); len(candidates) != 1 {
		return nil, nil, s.noOverload("function", in.describe(), len(candidates), n.Location)
	}
	f := candidates[0].overload.Function
	if err := s.checkCallSyntax(n, f); err != nil {
		return nil, nil, err
	}
	if f.Name == "pg_typeof" {
		s.anyTyped(in.args[0])
		return &plan.Const{T: types.RegType.Type(), Value: int64(actual[0].OID)}, nil, nil
	}
	call, err := s.apply(in, candidates[0])
	if err != nil {
		return nil, nil, err
	}
	if f.Kind != pgdef.PlainFunction {
		e, err := s.aggregateCall(n, f, call)
		return e, f, err
	}
	// date(x) and its kin are the functions behind casts.
	if len(f.Args) == 1 {
		if c := pgdef.CastBetween(f.Args[0].Type, f.Result); c != nil && c.Function == f.OID {
			return cast(call.Args[0], call.T, true), nil, nil
		}
	}
	return call, f, s.checkCollation(call, n.Location)
}

func (b *binder) noOverload(kind, call string, matches int, at int32) error {
	code, problem := pgerrcode.UndefinedFunction, "does not exist"
	hint := "No " + kind + " matches the given name and argument types."
	if matches > 1 {
		code, problem, hint = pgerrcode.AmbiguousFunction, "is not unique", "Could not choose a best candidate "+kind+"."
	}
	message := kind + " " + call + " " + problem
	if kind == "operator" {
		message = kind + " " + problem + ": " + call
	}
	return b.errorAt(at, code, "%s", message).WithHint("%s You might need to add explicit type casts.", hint)
}

func (s *scope) invocation(n *pg.FuncCall) (_ *invocation, err error) {
	in, nodes := &invocation{FuncCall: n}, n.Args
	if n.AggWithinGroup {
		nodes = slices.Concat(nodes, collect(n.AggOrder, func(by *pg.Node) *pg.Node { return by.GetSortBy().Node }))
	}
	if len(nodes) > maxArguments {
		return nil, s.errorAt(n.Location, pgerrcode.TooManyArguments, "cannot pass more than %d arguments to a function", maxArguments)
	}
	for i, node := range nodes {
		name := node.GetNamedArgExpr().GetName()
		switch {
		case name != "" && slices.Contains(in.names, name):
			return nil, s.errorAt(start(node), pgerrcode.SyntaxError, `argument name "%s" used more than once`, name)
		case name != "":
			node = node.GetNamedArgExpr().Arg
		case i > 0 && in.names[i-1] != "":
			return nil, s.errorAt(start(node), pgerrcode.SyntaxError, "positional argument cannot follow named argument")
		}
		arg, err := s.expr(node)
		if err != nil {
			return nil, err
		}
		in.args, in.names = append(in.args, arg), append(in.names, name)
	}
	in.schema, in.name, err = s.qualifiedName(n.Funcname, n.Location)
	return in, err
}

func (in *invocation) describe() string {
	args := collect(in.args, typeNameOf)
	for i, name := range in.names {
		if name != "" {
			args[i] = name + " => " + args[i]
		}
	}
	return dotted(in.schema, in.name) + "(" + strings.Join(args, ", ") + ")"
}

func (in *invocation) candidates() []candidate[signature] {
	var fixed, spread []candidate[signature]
	for _, f := range pgdef.FunctionsNamed(cmp.Or(in.schema, pgdef.CatalogSchema), in.name) {
		sig, ok := in.signature(f)
		if !ok {
			continue
		}
		params := collect(sig.slots, func(slot int) types.OID {
			t := f.Args[slot].Type
			if sig.spread && slot == len(f.Args)-1 {
				return cmp.Or(pgdef.TypeByOID(t).Elem, t)
			}
			return t
		})
		if sig.spread {
			spread = append(spread, candidate[signature]{sig, params})
		} else {
			fixed = append(fixed, candidate[signature]{sig, params})
		}
	}
	// A function with fixed parameters hides a variadic one that spreads to the same.
	return append(fixed, slices.DeleteFunc(spread, func(c candidate[signature]) bool { return exactMatch(c.params, fixed) >= 0 })...)
}

// signature gives each argument a parameter of f, and reports false if that leaves one without a value.
func (in *invocation) signature(f *pgdef.Function) (signature, bool) {
	sig := signature{Function: f, spread: f.Variadic && !in.FuncVariadic && len(in.args) >= len(f.Args)}
	for i, name := range in.names {
		slot := i
		if name != "" {
			slot = slices.IndexFunc(f.Args, func(arg pgdef.Arg) bool { return arg.Name == name })
			if sig.spread || slices.Contains(sig.slots, slot) {
				return sig, false
			}
		} else if sig.spread {
			slot = min(i, len(f.Args)-1)
		}
		if slot < 0 || slot >= len(f.Args) {
			return sig, false
		}
		sig.slots = append(sig.slots, slot)
	}
	for slot, arg := range f.Args {
		if arg.Default == "" && !slices.Contains(sig.slots, slot) {
			return sig, false
		}
	}
	return sig, true
}

// castTarget recognises a call such as int4('12') or text(x), where the name is a
// type and the conversion has no function of its own.
func (in *invocation) castTarget() types.OID {
	to := pgdef.TypeByName(cmp.Or(in.schema, pgdef.CatalogSchema), in.name)
	if to == nil || len(in.args) != 1 || in.names[0] != "" {
		return 0
	}
	from := in.args[0].Type().OID
	_, isLiteral := in.args[0].(*literal)
	c := pgdef.CastBetween(from, to.OID)
	viaText := c == nil && from != types.Record && (category(from) == stringCategory || to.Category == stringCategory)
	if isLiteral || from == to.OID || c != nil && c.Function == 0 || viaText {
		return to.OID
	}
	return 0
}

func (b *binder) apply(in *invocation, chosen candidate[signature]) (*plan.Call, error) {
	f := chosen.overload
	if f.Hypothetical {
		for i := range in.Args {
			pair, _, err := b.unify("WITHIN GROUP", []plan.Expr{in.args[len(in.Args)+i], in.args[i]})
			if err != nil {
				return nil, err
			}
			in.args[len(in.Args)+i], in.args[i] = pair[0], pair[1]
		}
	}
	args, g, err := b.fit(in.args, chosen.params)
	if err != nil {
		return nil, err
	}
	call := &plan.Call{Func: &f.Func}
	if call.Args, err = b.arrange(args, f, in.Location); err != nil {
		return nil, err
	}
	if len(f.Out) < 2 {
		call.T, err = b.resultType(g, f.Result, in.Location)
		return call, err
	}
	fields, err := each(f.Out, func(out pgdef.Arg) (types.Field, error) {
		t, err := b.resultType(g, out.Type, in.Location)
		return types.Field{Name: out.Name, Type: t}, err
	})
	call.T = types.RecordOf(fields...)
	return call, err
}

// arrange puts arguments in the order of the parameters, with defaults, and variadic ones as plan.Call wants them.
func (b *binder) arrange(args []plan.Expr, f signature, at int32) (out []plan.Expr, err error) {
	for slot, param := range f.Args {
		i, last := slices.Index(f.slots, slot), f.Variadic && slot == len(f.Args)-1
		switch {
		case i < 0:
			value, err := b.convert(&literal{text: param.Default, null: param.Default == pgdef.NullDefault, at: at}, param.Type.Type())
			if err != nil {
				return nil, err
			}
			out = append(out, value)
		case last && f.spread && param.Type == pgdef.Any:
			out = append(out, args[i:]...)
		case last && f.spread:
			out = append(out, &plan.Array{Elems: args[i:], T: param.Type.Type()})
		case last && param.Type == pgdef.Any:
			if args[i].Type().OID.Elem() == 0 {
				return nil, b.errorAt(b.locate(args[i]), pgerrcode.DatatypeMismatch, "VARIADIC argument must be an array")
			}
			array, ok := args[i].(*plan.Array)
			if !ok {
				return nil, b.unsupported(at, "VARIADIC with anything but ARRAY[...] in a call of %s", f.Name)
			}
			out = append(out, array.Elems...)
		default:
			out = append(out, args[i])
		}
	}
	return out, nil
}
