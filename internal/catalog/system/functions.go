package system

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// arguments are the values of one call.
type arguments []types.Value

func (a arguments) oid() uint32       { return uint32(a[0].(int64)) }
func (a arguments) text(i int) string { return a[i].(string) }

// function computes every overload of a name. Like a Row, it may return more than a types.Value.
type function func(*Scope, arguments) (any, error)

// Kernel finds a catalog function by its signature, or returns nil.
func (s *Scope) Kernel(sig string) kernel.Kernel {
	name, _, _ := strings.Cut(sig, "(")
	f := functions()[name]
	if f == nil {
		return nil
	}
	if _, isCheck := privilegeChecks[name]; !isCheck {
		s = s.visible()
	}
	lift := kernel.Strict
	if name == "format_type" {
		lift = kernel.Lenient
	}
	return lift(func(_ *kernel.Site, args []types.Value) (types.Value, error) {
		result, err := f(s, args)
		return valueOf(result), err
	})
}

var functions = sync.OnceValue(func() map[string]function {
	all := map[string]function{
		"current_schema":  total(func(s *Scope, _ arguments) any { return orNull(s.CurrentSchema()) }),
		"current_schemas": total(currentSchemas),
		"pg_my_temp_schema": total(func(s *Scope, _ arguments) any {
			return min(len(s.Temp), 1) * tempOID
		}),
		"format_type": total(func(s *Scope, a arguments) any {
			if a[0] == nil {
				return nil
			}
			return s.formatType(types.OID(a.oid()), a[1])
		}),
		"oidvectortypes": total(func(s *Scope, a arguments) any {
			return s.typeList(mapped(a[0].([]types.Value), func(v types.Value) types.OID { return types.OID(v.(int64)) }), ", ")
		}),
		"regclass":        func(s *Scope, a arguments) (any, error) { return s.objectNamed(types.RegClass, a.text(0)) },
		"to_regclass":     toObject(types.RegClass),
		"to_regtype":      toObject(types.RegType),
		"to_regnamespace": toObject(types.RegNamespace),
		"to_regrole":      toObject(types.RegRole),
		"to_regproc":      toObject(types.RegProc),
		"to_regprocedure": toObject(types.RegProcedure),

		"obj_description":     total(objectDescription),
		"shobj_description":   total(objectDescription),
		"col_description":     ofRelation(columnDescription),
		"pg_get_userbyid":     total(func(s *Scope, a arguments) any { return s.State.RoleName(a.oid()) }),
		"pg_get_viewdef":      ofRelation(func(_ *Scope, r relation, _ arguments) any { return r.viewDefinition() }),
		"pg_get_indexdef":     total(indexDefinition),
		"pg_get_keywords":     total(keywordRows),
		"pg_size_pretty":      prettySize,
		"pg_options_to_table": total(func(_ *Scope, a arguments) any { return mapped(a[0].([]types.Value), optionRow) }),

		"pg_get_constraintdef":               total(constraintDefinition),
		"pg_get_serial_sequence":             serialSequence,
		"pg_get_function_result":             ofFunction(functionResult),
		"pg_get_function_arguments":          ofFunction(func(s *Scope, f *pgdef.Function) any { return s.functionArguments(f, true) }),
		"pg_get_function_identity_arguments": ofFunction(func(s *Scope, f *pgdef.Function) any { return s.functionArguments(f, false) }),

		"pg_table_is_visible":    ofRelation(func(s *Scope, r relation, _ arguments) any { return s.RelationOID("", r.Name) == r.OID }),
		"pg_function_is_visible": ofFunction(func(s *Scope, f *pgdef.Function) any { return s.searches(f.Schema) }),
		"pg_type_is_visible": total(func(s *Scope, a arguments) any {
			if t := pgdef.TypeByOID(types.OID(a.oid())); t != nil {
				return s.searches(t.Schema)
			}
			return nil
		}),

		"getdatabaseencoding": constant("UTF8"),
		"pg_encoding_to_char": total(encodingName),
		"pg_char_to_encoding": total(encodingNumber),

		"information_schema._pg_index_position": total(indexPosition),
		"information_schema._pg_truetypid":      throughDomain("atttypid", "typbasetype"),
		"information_schema._pg_truetypmod":     throughDomain("atttypmod", "typtypmod"),
	}
	// pgweave holds none of a table's data, and PostgreSQL too gives 0 for a foreign table.
	for _, name := range []string{"pg_relation_size", "pg_table_size", "pg_indexes_size", "pg_total_relation_size"} {
		all[name] = ofRelation(func(*Scope, relation, arguments) any { return 0 })
	}
	for names, result := range sameForAll {
		for name := range strings.FieldsSeq(names) {
			all[name] = constant(result)
		}
	}
	for _, fact := range modifierFacts {
		all[pgdef.InformationSchema+"."+fact.function] = total(func(_ *Scope, a arguments) any {
			return fact.of(types.Type{OID: types.OID(a.oid()), Mod: int32(a[1].(int64))})
		})
	}
	for name, check := range privilegeChecks {
		all[name] = check.call
	}
	return all
})

// sameForAll lists the functions about kinds of object that pgweave has none of, or
// that are all alike here, with PostgreSQL's answer in that case.
var sameForAll = map[string]any{
	`pg_get_expr pg_get_partkeydef pg_get_partition_constraintdef pg_get_ruledef pg_get_triggerdef pg_get_statisticsobjdef
	 pg_get_statisticsobjdef_columns pg_get_statisticsobjdef_expressions pg_get_function_sqlbody pg_partition_root
	 pg_get_replica_identity_index pg_relation_filenode pg_relation_filepath pg_opclass_is_visible
	 pg_opfamily_is_visible pg_conversion_is_visible pg_statistics_obj_is_visible pg_ts_config_is_visible
	 pg_ts_dict_is_visible pg_ts_parser_is_visible pg_ts_template_is_visible`: nil,
	"pg_partition_ancestors pg_partition_tree":                                                      []types.Value{},
	"pg_collation_is_visible pg_operator_is_visible":                                                true,
	"pg_relation_is_publishable pg_is_other_temp_schema pg_column_is_updatable row_security_active": false,
	"pg_stat_get_numscans pg_database_size pg_tablespace_size pg_relation_is_updatable":             0,
	"pg_tablespace_location": "",
}

// total is a function that cannot fail.
func total(f func(*Scope, arguments) any) function {
	return func(s *Scope, a arguments) (any, error) { return f(s, a), nil }
}

func constant(result any) function { return total(func(*Scope, arguments) any { return result }) }

// ofRelation takes a relation by its name, which must exist, or by its OID, for which it is NULL otherwise.
func ofRelation(f func(*Scope, relation, arguments) any) function {
	return func(s *Scope, a arguments) (any, error) {
		oid, err := s.objectArgument(types.RegClass, a[0])
		if r, ok := s.relation(oid); ok {
			return f(s, r, a), nil
		}
		return nil, err
	}
}

func (s *Scope) objectArgument(kind types.OID, arg types.Value) (uint32, error) {
	if name, ok := arg.(string); ok {
		return s.objectNamed(kind, name)
	}
	return uint32(arg.(int64)), nil
}

func ofFunction(f func(*Scope, *pgdef.Function) any) function {
	return total(func(s *Scope, a arguments) any {
		if found := pgdef.FunctionByOID(a.oid()); found != nil {
			return f(s, found)
		}
		return nil
	})
}

func toObject(kind types.OID) function {
	return func(s *Scope, a arguments) (any, error) {
		oid, err := s.ObjectID(kind, a.text(0))
		failure, failed := errors.AsType[*types.Error](err)
		switch {
		case !failed:
			return oid, err
		case failure.Code == pgerrcode.SyntaxError, failure.Code == pgerrcode.FeatureNotSupported:
			return nil, err
		}
		return nil, nil
	}
}

// throughDomain takes rows of pg_attribute and pg_type, and reads the second if it is a domain's.
func throughDomain(ofAttribute, ofDomain string) function {
	field := func(row types.Value, table, column string) types.Value {
		return row.([]types.Value)[builtins().byName[qualified{catalogOID, table}].position[column]]
	}
	return total(func(_ *Scope, a arguments) any {
		if field(a[1], "pg_type", "typtype") == "d" {
			return field(a[1], "pg_type", ofDomain)
		}
		return field(a[0], "pg_attribute", ofAttribute)
	})
}

func currentSchemas(s *Scope, a arguments) any {
	path := s.namedPath()
	if a[0].(bool) {
		path = s.Schemas("")
	}
	path = slices.DeleteFunc(path, func(oid uint32) bool { return oid == tempOID && len(s.Temp) == 0 })
	return mapped(path, func(oid uint32) string { return schemaName(s.State, oid) })
}

func objectDescription(s *Scope, a arguments) any {
	object, commented := model.Get[model.Object](s.State, a.oid()).(model.Named)
	if !commented || len(a) > 1 && a.text(1) != classOf(object) {
		return nil
	}
	return orNull(object.Head().Comment)
}

func columnDescription(_ *Scope, r relation, a arguments) any {
	if a[1] == int64(0) {
		return orNull(r.Comment)
	}
	for _, c := range r.Columns {
		if int64(c.Number) == a[1] {
			return orNull(c.Comment)
		}
	}
	return nil
}

func serialSequence(s *Scope, a arguments) (any, error) {
	oid, err := s.objectNamed(types.RegClass, a.text(0))
	if r, ok := s.relation(oid); ok {
		err = r.checkColumn(a.text(1))
	}
	return nil, err
}

func (r relation) checkColumn(name string) error {
	if r.ColumnNamed(name) < 0 {
		return types.Errorf(pgerrcode.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name, r.Name)
	}
	return nil
}

func optionRow(option types.Value) types.Value {
	text, _ := option.(string)
	if name, value, ok := strings.Cut(text, "="); ok {
		return []types.Value{name, value}
	}
	return []types.Value{option, nil}
}

var keywordCategories = map[byte]string{
	'U': "unreserved", 'C': "unreserved (cannot be function or type name)", 'T': "reserved (can be function or type name)", 'R': "reserved",
}

func keywordRows(*Scope, arguments) any {
	return mapped(pgdef.Keywords(), func(k pgdef.Keyword) types.Value {
		label := "requires AS"
		if k.BareLabel {
			label = "can be bare label"
		}
		return []types.Value{k.Word, string(k.Category), k.BareLabel, keywordCategories[k.Category], label}
	})
}

// encodings lists the character sets in the order of their numbers.
var encodings = strings.Fields(`SQL_ASCII EUC_JP EUC_CN EUC_KR EUC_TW EUC_JIS_2004 UTF8 MULE_INTERNAL LATIN1 LATIN2 LATIN3 LATIN4
	LATIN5 LATIN6 LATIN7 LATIN8 LATIN9 LATIN10 WIN1256 WIN1258 WIN866 WIN874 KOI8R WIN1251 WIN1252 ISO_8859_5 ISO_8859_6 ISO_8859_7
	ISO_8859_8 WIN1250 WIN1253 WIN1254 WIN1255 WIN1257 KOI8U SJIS BIG5 GBK UHC GB18030 JOHAB SHIFT_JIS_2004`)

func encodingName(_ *Scope, a arguments) any {
	if number := a[0].(int64); number >= 0 && number < int64(len(encodings)) {
		return encodings[number]
	}
	return ""
}

func encodingNumber(_ *Scope, a arguments) any {
	plain := strings.NewReplacer("-", "", "_", "").Replace
	return slices.IndexFunc(encodings, func(name string) bool { return strings.EqualFold(plain(name), plain(a.text(0))) })
}
