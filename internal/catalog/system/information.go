package system

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// informationContents fills information_schema, but for its part on foreign data.
func informationContents() map[string]contents {
	all := map[string]contents{}
	for name, c := range map[string]contents{
		"information_schema_catalog_name": fixedRows(Row{"catalog_name": thisDatabase}),
		"character_sets": fixedRows(Row{
			"character_set_name": "UTF8", "character_repertoire": "UCS", "form_of_use": "UTF8", "default_collate_catalog": thisDatabase,
		}),
		"collations": {fixed: func(add emit) {
			for _, c := range collations {
				add(named("collation", pgdef.CatalogSchema, c.name), Row{"pad_attribute": "NO PAD"})
			}
		}},
		"schemata": perSchema(func(state *model.State, schema *model.Schema) Row {
			return Row{"catalog_name": thisDatabase, "schema_name": schema.Name, "schema_owner": state.RoleName(schema.Owner)}
		}),
		"tables":  perRelation(inStandard, tableRow),
		"columns": perColumn(columnRow),
		"column_udt_usage": perColumn(func(_ relation, c plan.TableColumn) Row {
			t := pgdef.TypeByOID(baseType(c.Type).OID)
			return named("udt", t.Schema, t.Name)
		}),
		"element_types": {ofRelation: elementRows},
		"views": perRelation(isKind(viewKind), func(r relation) Row {
			return merged(r.named("table"), Row{
				"view_definition": r.viewDefinition(), "check_option": "NONE", "is_updatable": "NO", "is_insertable_into": "NO",
				"is_trigger_updatable": "NO", "is_trigger_deletable": "NO", "is_trigger_insertable_into": "NO",
			})
		}),
		"view_table_usage":  perViewUse(func(view, table relation, add emit) { add(view.named("view"), table.named("table")) }),
		"view_column_usage": perViewUse(viewColumnRows),

		"table_constraints":       perConstraint(tableConstraintRow),
		"key_column_usage":        perConstraint(keyColumnRows),
		"referential_constraints": perConstraint(referentialRow),
		"constraint_table_usage": perConstraint(func(c constraint, add emit) {
			table, _ := c.referenced()
			add(c.named(), table.named("table"))
		}),
		"constraint_column_usage": perConstraint(func(c constraint, add emit) {
			table, columns := c.referenced()
			for _, name := range table.columnNames(columns) {
				add(c.named(), table.named("table"), Row{"column_name": name})
			}
		}),

		"routines":   each(pgdef.Functions, routineRow),
		"parameters": {fixed: parameterRows},
		"domains":    each(pgdef.Types, domainRow),
	} {
		all[pgdef.InformationSchema+"."+name] = c
	}
	return all
}

// named is the three columns that name an object.
func named(prefix, schema, name string) Row {
	return Row{prefix + "_catalog": thisDatabase, prefix + "_schema": schema, prefix + "_name": name}
}

func (r relation) named(prefix string) Row { return named(prefix, r.schema, r.Name) }

func (c constraint) named() Row { return named("constraint", c.table.schema, c.Name) }

// merged adds the other rows' columns to the first.
func merged(first Row, others ...Row) Row {
	for _, other := range others {
		maps.Copy(first, other)
	}
	return first
}

func yesOrNo(yes bool) string {
	if yes {
		return "YES"
	}
	return "NO"
}

// inStandard leaves out materialized views, which the SQL standard lacks.
func inStandard(r relation) bool { return r.kind != materializedKind }

func tableRow(r relation) Row {
	kind := "BASE TABLE"
	switch {
	case r.kind == viewKind:
		kind = "VIEW"
	case r.Schema == tempOID:
		kind = "LOCAL TEMPORARY"
	}
	return merged(r.named("table"), Row{"table_type": kind, "is_insertable_into": yesOrNo(r.Schema == tempOID), "is_typed": "NO"})
}

func perColumn(row func(relation, plan.TableColumn) Row) contents {
	return contents{ofRelation: func(_ *model.State, r relation, add emit) {
		if !inStandard(r) {
			return
		}
		table := r.named("table")
		for _, c := range r.visibleColumns() {
			add(table, Row{"column_name": c.Name}, row(r, c))
		}
	}}
}

func columnRow(r relation, c plan.TableColumn) Row {
	row := merged(typeFacts(baseType(c.Type)), Row{
		"ordinal_position": c.Number, "is_nullable": yesOrNo(!c.NotNull), "dtd_identifier": fmt.Sprint(c.Number),
		"is_self_referencing": "NO", "is_identity": "NO", "identity_cycle": "NO", "is_generated": "NEVER", "is_updatable": "NO",
	})
	if t := pgdef.TypeByOID(c.Type.OID); t.Base != 0 {
		merged(row, named("domain", t.Schema, t.Name))
	}
	if r.collation(c.Type) == cCollationOID {
		merged(row, named("collation", pgdef.CatalogSchema, "C"))
	}
	return row
}

func elementRows(_ *model.State, r relation, add emit) {
	for _, c := range r.visibleColumns() {
		if t := pgdef.TypeByOID(c.Type.OID); t.Elem != 0 && t.Length < 0 {
			id := fmt.Sprint(c.Number)
			add(r.named("object"), typeNamed("udt", t.Elem), Row{"object_type": "TABLE", "collection_type_identifier": id, "dtd_identifier": "a" + id})
		}
	}
}

// typeNamed is how information_schema names a type.
func typeNamed(prefix string, oid types.OID) Row {
	t := pgdef.TypeByOID(oid)
	row := named(prefix, t.Schema, t.Name)
	row["data_type"] = t.SQLName
	if t.Elem != 0 && t.Length < 0 {
		row["data_type"] = "ARRAY"
	}
	return row
}

func typeFacts(t types.Type) Row {
	row := typeNamed("udt", t.OID)
	for _, fact := range modifierFacts {
		if value := fact.of(t); value != nil {
			row[fact.column] = value
		}
	}
	return row
}

func perViewUse(rows func(view, table relation, add emit)) contents {
	return perObject(func(s *Scope, view *model.Relation, add emit) {
		if view.View == nil || view.Materialized != nil {
			return
		}
		used := mapped(view.View.Relations, func(r plan.ViewRelation) uint32 { return r.OID })
		slices.Sort(used)
		for _, oid := range slices.Compact(used) {
			if table := model.Get[*model.Relation](s.State, oid); table != nil {
				rows(stored(s.State, view), stored(s.State, table), add)
			}
		}
	})
}

func viewColumnRows(view, table relation, add emit) {
	for _, c := range table.Columns {
		if view.UsesColumn(table.OID, c.Number) {
			add(view.named("view"), table.named("table"), Row{"column_name": c.Name})
		}
	}
}

// referenced is the side of a constraint that is unique.
func (c constraint) referenced() (relation, []int16) {
	if c.target != nil {
		return *c.target, c.References
	}
	return c.table, c.Columns
}

func tableConstraintRow(c constraint, add emit) {
	kind := "PRIMARY KEY"
	if c.target != nil {
		kind = "FOREIGN KEY"
	}
	add(c.named(), c.table.named("table"), Row{"constraint_type": kind, "is_deferrable": "NO", "initially_deferred": "NO", "enforced": "YES"})
}

func keyColumnRows(c constraint, add emit) {
	for i, name := range c.table.columnNames(c.Columns) {
		row := Row{"column_name": name, "ordinal_position": i + 1}
		if key := c.uniqueKey(); c.target != nil && key != nil {
			row["position_in_unique_constraint"] = slices.Index(key.Columns, c.References[i]) + 1
		}
		add(c.named(), c.table.named("table"), row)
	}
}

func referentialRow(c constraint, add emit) {
	if c.target == nil {
		return
	}
	row := Row{"match_option": "NONE", "update_rule": "NO ACTION", "delete_rule": "NO ACTION"}
	if key := c.uniqueKey(); key != nil {
		merged(row, named("unique_constraint", c.target.schema, key.Name))
	}
	add(c.named(), row)
}

func specificName(f *pgdef.Function) Row {
	return named("specific", f.Schema, fmt.Sprint(f.Name, "_", f.OID))
}

func routineRow(f *pgdef.Function) Row {
	row := merged(specificName(f), named("routine", f.Schema, f.Name), typeNamed("type_udt", f.Result), Row{
		"routine_body": "EXTERNAL", "external_language": "INTERNAL", "parameter_style": "GENERAL", "security_type": "INVOKER",
		"is_deterministic": yesOrNo(f.Volatility == plan.Immutable), "is_null_call": yesOrNo(f.Strict),
	})
	if f.Kind == pgdef.PlainFunction {
		row["routine_type"] = "FUNCTION"
	}
	return row
}

func parameterRows(add emit) {
	for _, f := range pgdef.Functions() {
		for i, arg := range slices.Concat(f.Args, f.Out) {
			mode := "IN"
			if i >= len(f.Args) {
				mode = "OUT"
			}
			add(specificName(f), typeNamed("udt", arg.Type), Row{
				"ordinal_position": i + 1, "parameter_mode": mode, "is_result": "NO", "as_locator": "NO", "parameter_name": orNull(arg.Name),
			})
		}
	}
}

func domainRow(t *pgdef.Type) Row {
	if t.Base == 0 {
		return nil
	}
	return merged(named("domain", t.Schema, t.Name), typeFacts(baseType(t.OID.Type())))
}
