package sqlfront

import (
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
)

// These collations sort by code point, as the default does. They differ from it
// in what counts as a letter, so they are refused wherever that matters.
var codePointCollations = []string{"C", "POSIX", "ucs_basic", "pg_c_utf8"}

var letterFunctions = []string{"upper", "lower", "initcap", "~~*", "!~~*", "~", "!~", "~*", "!~*"}

func (s *scope) collate(n *pg.CollateClause) (plan.Expr, error) {
	e, err := s.expr(n.Arg)
	if err != nil {
		return nil, err
	}
	if !isUntyped(e) && !collatable(e) {
		return nil, s.errorAt(n.Location, pgerrcode.DatatypeMismatch, "collations are not supported by type %s", typeNameOf(e))
	}
	schema, name, err := s.qualifiedName(n.Collname, n.Location)
	switch {
	case err != nil:
		return nil, err
	case !builtIn(schema) || name != "default" && !slices.Contains(codePointCollations, name):
		return nil, s.unsupported(n.Location, `collation "%s"`, dotted(schema, name))
	case name == "default":
		return e, nil
	}
	// The column's other uses keep their collation.
	if c, ok := e.(*plan.Column); ok {
		own := *c
		e = &own
	}
	s.collations[e] = name
	return e, nil
}

func collatable(e plan.Expr) bool { return pgdef.TypeByOID(e.Type().OID).Collation != 0 }

// collationOf finds a collation that may reach e's value from within it.
func (b *binder) collationOf(e plan.Expr) (name string) {
	if len(b.collations) > 0 {
		plan.Contains(e, func(e plan.Expr) bool {
			name = b.collations[e]
			return name != ""
		})
	}
	return name
}

func (b *binder) checkCollation(call *plan.Call, at int32) error {
	name := b.collationOf(call)
	if f := call.Func; name != "" &&
		(slices.Contains(letterFunctions, f.Name) || strings.HasPrefix(f.Name, "regexp_") || strings.HasPrefix(f.Sig, "substring(text,text")) {
		return b.unsupported(at, `%s with collation "%s"`, f.Name, name)
	}
	return nil
}
