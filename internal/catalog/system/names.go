package system

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// ObjectName implements types.Names. What does not exist is shown as its number.
func (s *Scope) ObjectName(kind types.OID, oid uint32) string {
	if oid == 0 {
		return "-"
	}
	switch s = s.visible(); kind {
	case types.RegClass:
		if r, ok := s.relation(oid); ok {
			return s.shortName(r)
		}
	case types.RegType:
		if pgdef.TypeByOID(types.OID(oid)) != nil {
			return s.formatType(types.OID(oid), nil)
		}
	case types.RegNamespace:
		if name := schemaName(s.State, oid); name != "" {
			return pgdef.QuoteIdent(name)
		}
	case types.RegRole:
		if role := model.Get[*model.Role](s.State, oid); role != nil {
			return pgdef.QuoteIdent(role.Name)
		}
	case types.RegProc, types.RegProcedure:
		if f := pgdef.FunctionByOID(oid); f != nil {
			return s.functionName(f, kind == types.RegProcedure)
		}
	}
	return strconv.FormatUint(uint64(oid), 10)
}

func (s *Scope) functionName(f *pgdef.Function, withArguments bool) string {
	name := pgdef.QuoteIdent(f.Name)
	if !s.searches(f.Schema) || !withArguments && len(pgdef.FunctionsNamed(f.Schema, f.Name)) > 1 {
		name = f.Schema + "." + name
	}
	if withArguments {
		name += "(" + s.typeList(argumentTypes(f.Args), ",") + ")"
	}
	return name
}

func (s *Scope) typeList(oids []types.OID, separator string) string {
	return strings.Join(mapped(oids, func(oid types.OID) string { return s.formatType(oid, nil) }), separator)
}

// searches reports whether a built-in schema is on the search path.
func (s *Scope) searches(schema string) bool {
	return schema == pgdef.CatalogSchema || slices.Contains(s.namedPath(), informationOID)
}

// ObjectID implements types.Names.
func (s *Scope) ObjectID(kind types.OID, text string) (uint32, error) {
	if number, err := strconv.ParseUint(text, 10, 32); err == nil || text == "-" {
		return uint32(number), nil
	}
	return s.objectNamed(kind, text)
}

func (s *Scope) objectNamed(kind types.OID, text string) (uint32, error) {
	switch kind {
	case types.RegType:
		oid, err := s.typeNamed(text)
		return uint32(oid), err
	case types.RegProcedure:
		return s.procedureNamed(text)
	}
	schema, name, err := s.Qualified(SplitName(text))
	switch {
	case err != nil:
		return 0, err
	case kind == types.RegProc:
		return onlyFunction(s.functionsNamed(schema, name), text)
	case kind == types.RegClass:
		if err := s.CheckSchema(schema, model.Usage); err != nil {
			return 0, err
		}
		return found(s.RelationOID(schema, name), pgerrcode.UndefinedTable, "relation", strings.TrimPrefix(schema+"."+name, "."))
	case schema != "":
		return 0, errNameSyntax
	case kind == types.RegNamespace:
		return found(s.schemaOID(name), pgerrcode.InvalidSchemaName, "schema", name)
	}
	return found(cmp.Or(s.State.Role(name), &model.Role{}).OID, pgerrcode.UndefinedObject, "role", name)
}

var errNameSyntax = types.Errorf(pgerrcode.InvalidName, "invalid name syntax")

func found(oid uint32, code, kind, name string) (uint32, error) {
	if oid == 0 {
		return 0, types.Errorf(code, `%s "%s" does not exist`, kind, name)
	}
	return oid, nil
}

// Qualified splits a dotted name, which may begin with the client's database.
func (s *Scope) Qualified(names []string) (schema, name string, err error) {
	switch whole := strings.Join(names, "."); {
	case len(names) == 0:
		return "", "", errNameSyntax
	case len(names) == 1:
		return "", names[0], nil
	case len(names) > 3:
		return "", "", types.Errorf(pgerrcode.SyntaxError, "improper qualified name (too many dotted names): %s", whole)
	case len(names) == 3 && names[0] != s.Database:
		return "", "", types.Errorf(pgerrcode.FeatureNotSupported, `cross-database references are not implemented: "%s"`, whole)
	}
	return names[len(names)-2], names[len(names)-1], nil
}

// builtinPath lists where a type or a function is looked for.
func (s *Scope) builtinPath(schema string) []string {
	if schema != "" {
		return []string{schema}
	}
	return slices.DeleteFunc([]string{pgdef.CatalogSchema, pgdef.InformationSchema}, func(name string) bool { return !s.searches(name) })
}

func (s *Scope) functionsNamed(schema, name string) []*pgdef.Function {
	var all []*pgdef.Function
	for _, schema := range s.builtinPath(schema) {
		all = append(all, pgdef.FunctionsNamed(schema, name)...)
	}
	return all
}

func onlyFunction(candidates []*pgdef.Function, text string) (uint32, error) {
	switch len(candidates) {
	case 0:
		return found(0, pgerrcode.UndefinedFunction, "function", text)
	case 1:
		return candidates[0].OID, nil
	}
	return 0, types.Errorf(pgerrcode.AmbiguousFunction, `more than one function named "%s"`, text)
}

// maxSignatureLength keeps deeply nested text, which the parser cannot survive, away from it.
const maxSignatureLength = 1000

// parseDropped reads text as the one object of a DROP statement, where the grammar
// takes just a type's name or a function's signature. It returns nil for other text.
func parseDropped(kind, text string) *pg_query.Node {
	if len(text) > maxSignatureLength {
		return nil
	}
	tree, err := pg_query.Parse("DROP " + kind + " " + text + "\nRESTRICT")
	if err != nil || len(tree.Stmts) != 1 {
		return nil
	}
	drop := tree.Stmts[0].Stmt.GetDropStmt()
	if len(drop.GetObjects()) != 1 || drop.MissingOk {
		return nil
	}
	return drop.Objects[0]
}

// Strings gives the parts of a parsed name.
func Strings(nodes []*pg_query.Node) []string {
	return mapped(nodes, func(n *pg_query.Node) string { return n.GetString_().GetSval() })
}

func (s *Scope) typeNamed(text string) (types.OID, error) {
	name := parseDropped("TYPE", text).GetTypeName()
	if name == nil || name.Setof {
		return 0, types.Errorf(pgerrcode.SyntaxError, `invalid type name "%s"`, text)
	}
	return s.resolveType(name)
}

func (s *Scope) resolveType(parsed *pg_query.TypeName) (types.OID, error) {
	schema, name, err := s.Qualified(Strings(parsed.Names))
	if err != nil {
		return 0, err
	}
	if schema != "" && !s.HasSchema(schema) {
		_, err := found(0, pgerrcode.InvalidSchemaName, "schema", schema)
		return 0, err
	}
	for _, schema := range s.builtinPath(schema) {
		switch t := pgdef.TypeByName(schema, name); {
		case t != nil && len(parsed.ArrayBounds) == 0:
			return t.OID, nil
		case t != nil && t.Array != 0:
			return t.Array, nil
		}
	}
	_, err = found(0, pgerrcode.UndefinedObject, "type", strings.Join(Strings(parsed.Names), "."))
	return 0, err
}

func (s *Scope) procedureNamed(text string) (uint32, error) {
	parsed := parseDropped("FUNCTION", text).GetObjectWithArgs()
	if parsed == nil || parsed.ArgsUnspecified {
		return 0, types.Errorf(pgerrcode.InvalidTextRepresentation, `invalid function signature "%s"`, text)
	}
	schema, name, err := s.Qualified(Strings(parsed.Objname))
	if err != nil {
		return 0, err
	}
	args := make([]types.OID, len(parsed.Objargs))
	for i, arg := range parsed.Objargs {
		if args[i], err = s.resolveType(arg.GetTypeName()); err != nil {
			return 0, err
		}
	}
	differs := func(f *pgdef.Function) bool { return !slices.Equal(argumentTypes(f.Args), args) }
	return onlyFunction(slices.DeleteFunc(s.functionsNamed(schema, name), differs), text)
}
